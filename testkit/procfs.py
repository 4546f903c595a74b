"""The memory, CPU time and descendants of another process, from Linux's /proc."""

import os
import re
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from testkit.timeouts import alarm_timeout

IDLE_SAMPLE_SECONDS = 0.03
# An idle Node process still runs its timers.
IDLE_CPU_SHARE = 0.02


def resident_bytes(pid: int) -> int:
    return _field(pid, "VmRSS") * 1024


def peak_resident_bytes(pid: int) -> int:
    return _field(pid, "VmHWM") * 1024


def private_bytes(pid: int) -> int:
    """Resident memory without the pages of files, which come and go with the page cache."""
    return _field(pid, "RssAnon") * 1024


def shared_bytes(pid: int) -> int:
    """The resident pages of files, such as the binary."""
    return (_field(pid, "RssFile") + _field(pid, "RssShmem")) * 1024


def proportional_bytes(pid: int) -> int:
    """PSS: a page that several processes share is divided among them, so these can be summed."""
    return _field(pid, "Pss", "smaps_rollup") * 1024


def thread_count(pid: int) -> int:
    return _field(pid, "Threads")


def descriptor_count(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


def command_line(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/cmdline").read_text().split("\0")[:-1]


def cpu_seconds(pid: int) -> float:
    """User and system time of all threads, also those that have ended.

    /proc/PID/stat rounds this to ticks of 10 ms, which is too coarse. Python lacks clock_getcpuclockid(3), so
    the clock's id is computed here.
    """
    return time.clock_gettime(~pid << 3 | 2)


def wait_until_idle(pid: int) -> None:
    with alarm_timeout(120, "a process to go idle"):
        while True:
            before = cpu_seconds(pid)
            time.sleep(IDLE_SAMPLE_SECONDS)
            if cpu_seconds(pid) - before < IDLE_SAMPLE_SECONDS * IDLE_CPU_SHARE:
                return


def children(pid: int) -> list[int]:
    return _children_by_parent(zombies=True)[pid]


def descendants(pid: int, *, zombies: bool = True) -> list[int]:
    children_by_parent = _children_by_parent(zombies)
    found = []
    pending = [pid]
    while pending:
        generation = children_by_parent.pop(pending.pop(), [])
        found += generation
        pending += generation
    return found


def _children_by_parent(zombies: bool) -> dict[int, list[int]]:
    children_by_parent = defaultdict(list)
    for name in filter(str.isdigit, os.listdir("/proc")):
        # A process may end between the listing and the read.
        with suppress(OSError):
            state, parent = Path(f"/proc/{name}/stat").read_bytes().rpartition(b")")[2].split()[:2]
            if zombies or state != b"Z":
                children_by_parent[int(parent)].append(int(name))
    return children_by_parent


def _field(pid: int, name: str, file: str = "status") -> int:
    match = re.search(rf"^{name}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE)
    if not match:
        raise ProcessLookupError(f"process {pid} has ended")
    return int(match[1])
