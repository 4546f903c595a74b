"""MCP clients for both transports, which check that each request gets exactly one answer."""

import asyncio
import contextlib
import itertools
import json
import time
from abc import ABC, abstractmethod

from soak.context import RESPONSE_TIMEOUT, SESSION_TIMEOUT
from soak.expected_faults import ExpectedFault
from soak.proxy import Proxy
from soak.stats import Check
from testkit.http.async_client import DISCONNECT_ERRORS, Connection
from testkit.mcp import protocol
from testkit.mcp.protocol import Json

INITIALIZED = json.dumps(protocol.INITIALIZED).encode()
# Long enough for a request to reach its server, as a rule.
DELIVERY_DELAY = 0.02
_ids = itertools.count(1)


def cancellation(request_id: int) -> bytes:
    return json.dumps(protocol.notification("notifications/cancelled", {"requestId": request_id})).encode()


class Client(ABC):
    def __init__(self, proxy: Proxy, server_down: ExpectedFault) -> None:
        self.name = proxy.name
        self.stats = proxy.context.stats
        self.server_down = server_down

    def _encode_request(self, method: str, params: Json, meta: Json) -> tuple[int, bytes]:
        request_id = next(_ids)
        self.stats.requests[self.name] += 1
        params = {**params, "_meta": {"progressToken": request_id, **meta}}
        return request_id, json.dumps(protocol.request(request_id, method, params)).encode()

    def _answers_in(self, payloads: list[bytes]) -> list[Json]:
        answers = []
        for payload in filter(None, payloads):
            try:
                message = json.loads(payload)
                if message["jsonrpc"] and "method" not in message:
                    answers.append(message)
            except (ValueError, TypeError, KeyError, RecursionError):
                self.stats.check(Check.CORRECT, False, self.name, f"not a message: {payload[:80]!r}")
        return answers

    @abstractmethod
    async def request(self, method: str, params: Json, read_delay: float = 0) -> Json | None:
        """Returns the answer, or records a failure and returns `None`. Reads only after `read_delay`."""

    @abstractmethod
    async def cancel(self, params: Json) -> None:
        """Makes a call and cancels it."""


class StdioClient(Client):
    def __init__(self, proxy: Proxy, server_down: ExpectedFault) -> None:
        super().__init__(proxy, server_down)
        assert proxy.process.stdin and proxy.process.stdout
        self._input = proxy.process.stdin
        self._waiting: dict[int, asyncio.Future[Json | None]] = {}
        self._paused_until = 0.0
        self._reading = asyncio.create_task(self._read(proxy.process.stdout))

    async def _read(self, output: asyncio.StreamReader) -> None:
        rest = b""
        while chunk := await output.read(1 << 16):
            if (read_delay := self._paused_until - time.monotonic()) > 0:
                await asyncio.sleep(read_delay)
            *lines, rest = (rest + chunk).split(b"\n")
            for answer in self._answers_in(lines):
                if waiter := self._waiting.pop(answer.get("id", 0), None):
                    waiter.set_result(answer)
                else:
                    self.stats.check(Check.ANSWERED, False, self.name, f"an answer too many: {answer}")
        for waiter in self._waiting.values():
            waiter.set_result(None)

    def _send(self, method: str, params: Json) -> tuple[int, asyncio.Future[Json | None]]:
        request_id, request = self._encode_request(method, params, {})
        waiter: asyncio.Future[Json | None] = asyncio.Future()
        self._waiting[request_id] = waiter
        if self._reading.done():
            waiter.set_result(None)
        else:
            self._input.write(request + b"\n")
        return request_id, waiter

    async def open(self) -> "StdioClient":
        await self.request("initialize", protocol.initialize_params())
        self._input.write(INITIALIZED + b"\n")
        return self

    async def request(self, method: str, params: Json, read_delay: float = 0) -> Json | None:
        self._paused_until = max(self._paused_until, time.monotonic() + read_delay)
        _, waiter = self._send(method, params)
        await asyncio.wait([waiter], timeout=RESPONSE_TIMEOUT)
        answer = waiter.result() if waiter.done() else None
        self.stats.check(Check.ANSWERED, answer is not None, self.name, params)
        return answer

    async def cancel(self, params: Json) -> None:
        # Its waiter stays, since one answer may cross the cancellation.
        request_id, _ = self._send("tools/call", params)
        await asyncio.sleep(DELIVERY_DELAY)
        self._input.write(cancellation(request_id) + b"\n")


class HttpClient(Client):
    """Has one request open at a time."""

    def __init__(self, proxy: Proxy, server_down: ExpectedFault, port: int, *, is_stateless: bool) -> None:
        super().__init__(proxy, server_down)
        self._connection = Connection(port, "/mcp")
        self._side_connection = Connection(port, "/mcp")
        self._is_stateless = is_stateless
        self._session: str | None = None
        self._has_been_down = server_down.watch()
        self._last_used = 0.0

    def _headers(self) -> dict[str, str]:
        return protocol.session_headers(self._session)

    def _build_post(self, method: str, params: Json) -> tuple[int, dict[str, str], bytes]:
        """Builds the POST of a request: its id, headers and body."""
        if self._is_stateless:
            request_id, body = self._encode_request(method, params, protocol.STATELESS_META)
            return request_id, protocol.stateless_headers(method, params), body
        request_id, body = self._encode_request(method, params, {})
        return request_id, self._headers(), body

    async def _exchange(self, method: str, params: Json, read_delay: float) -> Json | None:
        request_id, headers, body = self._build_post(method, params)
        last_used = self._last_used
        self._last_used = time.monotonic()
        try:
            async with asyncio.timeout(RESPONSE_TIMEOUT):
                response = await self._connection.request("POST", headers, body, read_delay)
        except DISCONNECT_ERRORS as error:
            self.stats.check(Check.ANSWERED, False, self.name, f"{error!r} for {params}")
            return None
        if response.status >= 400:
            self.stats.checked[Check.ANSWERED] += 1
            if response.status == 404 and self._session:
                had_cause = self._has_been_down() or time.monotonic() - last_used >= SESSION_TIMEOUT
                self.stats.check(Check.CORRECT, had_cause, self.name, "a session ended without a cause")
                self._session = None
                return await self.request(method, params, read_delay)
            return {"error": {"message": f"{response.status} {response.body.decode(errors='replace')}"}}
        if method == "initialize":
            self._session = response.headers.get("mcp-session-id")
        answers = self._answers_in(response.payloads())
        is_one = [answer.get("id") for answer in answers] == [request_id]
        return answers[0] if self.stats.check(Check.ANSWERED, is_one, self.name, (params, answers)) else None

    async def _send_unchecked(self, method: str, body: bytes = b"") -> None:
        with contextlib.suppress(*DISCONNECT_ERRORS):
            await asyncio.wait_for(
                self._side_connection.request(method, self._headers(), body), RESPONSE_TIMEOUT
            )

    async def request(self, method: str, params: Json, read_delay: float = 0) -> Json | None:
        if not (self._session or self._is_stateless):
            self._has_been_down = self.server_down.watch()
            answer = await self._exchange("initialize", protocol.initialize_params(), 0)
            if not self._session:
                return answer
            await self._send_unchecked("POST", INITIALIZED)
        return await self._exchange(method, params, read_delay)

    async def _start_call(self, params: Json) -> int:
        await self.request("tools/list", {})
        request_id, headers, body = self._build_post("tools/call", params)
        with contextlib.suppress(*DISCONNECT_ERRORS):
            await self._connection.send("POST", headers, body)
        await asyncio.sleep(DELIVERY_DELAY)
        return request_id

    async def cancel(self, params: Json) -> None:
        request_id = await self._start_call(params)
        if self._session:
            await self._send_unchecked("POST", cancellation(request_id))
        self._connection.close()

    async def abandon(self, params: Json) -> None:
        """Makes a call, and drops it and the session without telling the proxy."""
        await self._start_call(params)
        self._session = None
        self._connection.close()

    async def close(self) -> None:
        if self._session:
            await self._send_unchecked("DELETE")
        self._connection.close()
        self._side_connection.close()
