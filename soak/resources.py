"""Samples the resources of a process, to find leaks."""

from typing import NamedTuple

from testkit import procfs


class ResourceUsage(NamedTuple):
    memory_kib: int
    descriptors: int
    threads: int
    children: int


# How far the late sample may be above the early one. An allocator keeps some of its peak.
TOLERANCE = ResourceUsage(memory_kib=4096, descriptors=2, threads=2, children=0)


def sample(pid: int) -> ResourceUsage:
    """All zeros for a process that has ended."""
    try:
        return ResourceUsage(
            memory_kib=procfs.private_bytes(pid) // 1024,
            descriptors=procfs.descriptor_count(pid),
            threads=procfs.thread_count(pid),
            children=len(procfs.descendants(pid)),
        )
    except OSError:
        return ResourceUsage(0, 0, 0, 0)
