"""The resident memory of a group of processes."""

from collections.abc import Sequence
from typing import NamedTuple

from bench.kit.report import MB, format_number, megabytes
from testkit import procfs
from testkit.processes import Command


class Memory(NamedTuple):
    total: int
    private: int

    def __str__(self) -> str:
        return f"{megabytes(self.total)} ({format_number(self.private / MB)})"


def resident_memory(pids: Sequence[int]) -> Memory:
    """Pages that the processes share count once for each, so this errs upwards."""
    return Memory(sum(map(procfs.resident_bytes, pids)), sum(map(procfs.private_bytes, pids)))


def process_tree(pid: int, exclude: Command) -> list[int]:
    """A process and its descendants, without the subtree that runs `exclude`."""
    if procfs.command_line(pid) == list(map(str, exclude)):
        return []
    pids = [pid]
    for child in procfs.children(pid):
        pids += process_tree(child, exclude)
    return pids
