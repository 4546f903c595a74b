"""Passes a provider's response on, and shows it to the fit as it goes by."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator

import httpx2

from .. import _native
from .._errors import Error, call_native
from .._exchange import Refusal, log
from .._threads import run_now

END_OF_EVENT = re.compile(rb"\r?\n\r?\n")


class Reply(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    def __init__(
        self,
        response: httpx2.Response,
        fitted: _native.Fitted,
        finish: Callable[[], Awaitable[None]],
        *,
        is_async: bool,
    ) -> None:
        self._response = response
        self._fitted = fitted
        self._finish: Callable[[], Awaitable[None]] | None = finish
        self._is_async = is_async
        self._chunks = response.aiter_bytes() if is_async else response.iter_bytes()
        self._is_stream = response.headers.get("content-type", "").startswith("text/event-stream")
        self._held: deque[bytes] = deque()
        self._unread = bytearray()
        self._verdict = "undecided"
        self._deciding_data = b""

    async def hold(self) -> None:
        """Reads until it is clear whether the request was taken. Raises `Refusal` for an overflow."""
        is_readable = self._is_stream or "json" in self._response.headers.get("content-type", "")
        if self._response.is_success and not is_readable:
            # A stream of another kind must not wait for its end.
            self._finish = None
            return
        while self._verdict == "undecided" and (chunk := await self._pull()) is not None:
            self._held.append(chunk)
        if self._verdict == "overflow":
            # The retry learns from it.
            self._finish = None
            raise Refusal(self._response.status_code, self._deciding_data)

    def response(self) -> httpx2.Response:
        # The chunks are decoded already.
        gone = (
            (b"content-encoding", b"content-length") if "content-encoding" in self._response.headers else ()
        )
        headers = [(name, value) for name, value in self._response.headers.raw if name.lower() not in gone]
        return httpx2.Response(
            self._response.status_code, headers=headers, stream=self, extensions=self._response.extensions
        )

    def __iter__(self) -> Iterator[bytes]:
        while (chunk := run_now(self._next())) is not None:
            yield chunk

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while (chunk := await self._next()) is not None:
            yield chunk

    def close(self) -> None:
        run_now(self.aclose())

    async def aclose(self) -> None:
        await self.discard()
        finish, self._finish = self._finish, None
        if finish:
            await finish()

    async def discard(self) -> None:
        if self._is_async:
            await self._response.aclose()
        else:
            self._response.close()

    async def _next(self) -> bytes | None:
        return self._held.popleft() if self._held else await self._pull()

    async def _pull(self) -> bytes | None:
        chunks = self._chunks
        chunk = await anext(chunks, None) if isinstance(chunks, AsyncIterator) else next(chunks, None)
        if self._finish:
            self._take(chunk)
        return chunk

    def _take(self, chunk: bytes | None) -> None:
        """None is the end of the body."""
        # Only what is new is searched, with the bytes that may have begun an end.
        start = max(len(self._unread) - 3, 0)
        self._unread += chunk or b""
        if not self._is_stream:
            if chunk is None and self._unread:
                self._show(bytes(self._unread))
                self._unread.clear()
            return
        while end := END_OF_EVENT.search(self._unread, start):
            lines = bytes(self._unread[: end.start()]).splitlines()
            del self._unread[: end.end()]
            start = 0
            if data := [line[5:].removeprefix(b" ") for line in lines if line.startswith(b"data:")]:
                self._show(b"\n".join(data))

    def _show(self, data: bytes) -> None:
        try:
            verdict: str = call_native(self._fitted.read_response, self._response.status_code, data)
        except Error as error:
            log.warning("freeboard could not read a response: %s", error)
            verdict = "failed"
        if self._verdict == "undecided":
            self._verdict, self._deciding_data = verdict, data
