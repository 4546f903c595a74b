"""Finds the processes that outlive those that started them."""

import asyncio
import contextlib
import ctypes
import os
import signal

from testkit.errors import HarnessError
from testkit.procfs import command_line, descendants

PR_SET_CHILD_SUBREAPER = 36
# A server that lingers after its client has left is killed within 3.5 seconds.
EXIT_TIMEOUT = 6


def become_subreaper() -> None:
    """Makes orphans children of this process, so that they stay among its descendants."""
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0))):
        raise HarnessError("cannot adopt orphaned processes")


async def wait() -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(EXIT_TIMEOUT):
            while descendants(os.getpid(), zombies=False):
                await asyncio.sleep(0.1)


def kill() -> list[str]:
    """Kills all that this process started, and returns their command lines."""
    commands = []
    for pid in descendants(os.getpid(), zombies=False):
        with contextlib.suppress(OSError):
            commands.append(" ".join(command_line(pid)))
            os.kill(pid, signal.SIGKILL)
    return commands
