"""One freeboard process: its log, its port and its exit."""

import asyncio
import re
from asyncio.subprocess import PIPE, Process
from collections import deque
from pathlib import Path

from soak.context import RESPONSE_TIMEOUT, Context
from soak.stats import Check
from testkit.errors import HarnessError

LISTEN_ON_ANY_PORT = ("--listen", "127.0.0.1:0")
LISTENING = re.compile(rb"listening on http://127\.0\.0\.1:(\d+)")
PANIC = re.compile(rb"panicked at|internal error in freeboard|overflowed its stack|memory allocation of")


class Proxy:
    def __init__(self, context: Context, name: str, process: Process) -> None:
        self.context = context
        self.name = name
        self.process = process
        self._log: deque[bytes] = deque(maxlen=5)
        self._panics: list[bytes] = []
        self._port: asyncio.Future[int] = asyncio.Future()
        self._reading = asyncio.create_task(self._read_log())

    @classmethod
    async def start(cls, context: Context, name: str, *arguments: str | Path) -> "Proxy":
        process = await asyncio.create_subprocess_exec(
            context.freeboard, *arguments, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=context.environment()
        )
        return cls(context, name, process)

    async def _read_log(self) -> None:
        assert self.process.stderr
        rest = b""
        while chunk := await self.process.stderr.read(1 << 16):
            *lines, rest = (rest + chunk).split(b"\n")
            self._log.extend(line[:200] for line in lines)
            self._panics.extend(filter(PANIC.search, lines))
            announcement = LISTENING.search(b" ".join(lines))
            if announcement and not self._port.done():
                self._port.set_result(int(announcement[1]))

    async def port(self) -> int:
        try:
            return await asyncio.wait_for(self._port, RESPONSE_TIMEOUT)
        except TimeoutError:
            raise HarnessError(f"{self.name} does not listen: {list(self._log)}") from None

    async def stop(self, *, by_signal: bool) -> None:
        assert self.process.stdin
        is_running = self.process.returncode is None
        self.context.stats.check(Check.EXITS, is_running, self.name, f"it ended early: {list(self._log)}")
        if is_running and by_signal:
            self.process.terminate()
        self.process.stdin.close()
        await self.expect_exit(0)

    async def expect_exit(self, *statuses: int) -> None:
        await asyncio.wait(
            [self._reading, asyncio.create_task(self.process.wait())], timeout=RESPONSE_TIMEOUT
        )
        status = self.process.returncode
        self.context.stats.check(
            Check.EXITS, status in statuses, self.name, f"status {status}: {list(self._log)}"
        )
        self.context.stats.check(Check.NO_PANIC, not self._panics, self.name, self._panics)
