"""Bounded waits, so that a hang fails a run."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from testkit.errors import HarnessError, require

POLL_INTERVAL = 0.01


def wait_until(condition: Callable[[], object], awaited: str, timeout: float = 20) -> None:
    """Polls until `condition` is true. `awaited` completes the error message "waited 20 s for …"."""
    deadline = time.monotonic() + timeout
    while not condition():
        require(time.monotonic() < deadline, f"waited {timeout} s for {awaited}")
        time.sleep(POLL_INTERVAL)


@contextmanager
def alarm_timeout(seconds: int, awaited: str) -> Iterator[None]:
    """Interrupts a block on the main thread. A timeout on each read would add system calls to a timing."""

    def on_alarm(*_: object) -> None:
        raise HarnessError(f"waited {seconds} s for {awaited}")

    signal.signal(signal.SIGALRM, on_alarm)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
