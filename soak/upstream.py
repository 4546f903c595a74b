"""A mock server on a fixed port, which is restarted after a crash."""

import asyncio
import signal
import socket
from collections.abc import Awaitable, Callable

from soak.context import Context, mock_command
from soak.expected_faults import ExpectedFault
from testkit.errors import HarnessError
from testkit.loopback import HOST, base_url


class Upstream:
    _process: asyncio.subprocess.Process

    def __init__(self, context: Context, name: str) -> None:
        self._context = context
        self._name = name
        self._restart_lock = asyncio.Lock()
        self.down = ExpectedFault()
        # Bound but not listening: while the server is down its port refuses, and no other program gets it.
        self._port_reservation = socket.socket()
        self._port_reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self._port_reservation.bind((HOST, 0))
        self.port: int = self._port_reservation.getsockname()[1]
        self.url = base_url(self.port)

    async def start(self) -> "Upstream":
        self._process = await asyncio.create_subprocess_exec(
            *mock_command(self._name),
            str(self.port),
            stdout=asyncio.subprocess.PIPE,
            env=self._context.environment(),
        )
        if not (self._process.stdout and await self._process.stdout.readline()):
            raise HarnessError(f"the soak's {self._name} did not start")
        return self

    async def crash_and_restart(self, call: Callable[[], Awaitable[object]]) -> None:
        """`call` makes the request that crashes the server."""
        async with self._restart_lock:
            with self.down:
                await call()
                await self.stop()
                await self.start()

    def close_idle_connections(self) -> None:
        """Empties the proxy's pool, whose size is a matter of chance."""
        self._process.send_signal(signal.SIGUSR1)

    async def stop(self) -> None:
        try:
            await asyncio.wait_for(self._process.wait(), 0.1)
        except TimeoutError:
            self._process.kill()
            await self._process.wait()
