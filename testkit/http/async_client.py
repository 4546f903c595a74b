"""A minimal asyncio HTTP client that can stop reading or disconnect in the middle of a response."""

import asyncio
from collections.abc import AsyncIterator, Mapping

from testkit.http.messages import JSON_HEADERS, Request, Response
from testkit.loopback import HOST

DISCONNECT_ERRORS = (OSError, asyncio.IncompleteReadError)


async def read_head(reader: asyncio.StreamReader) -> tuple[str, dict[str, str]]:
    """Returns the start line and the headers of a request or a response."""
    head = await reader.readuntil(b"\r\n\r\n")
    start_line, *fields = head[:-4].decode("latin-1").split("\r\n")
    headers = {}
    for field in fields:
        name, _, value = field.partition(":")
        headers[name.lower()] = value.strip()
    return start_line, headers


async def read_chunks(reader: asyncio.StreamReader) -> AsyncIterator[bytes]:
    while size := int(await reader.readuntil(b"\r\n"), 16):
        chunk = await reader.readexactly(size + 2)
        yield chunk[:-2]
    await reader.readexactly(2)


async def read_body(reader: asyncio.StreamReader, headers: Mapping[str, str]) -> bytes:
    if headers.get("transfer-encoding") == "chunked":
        return b"".join([chunk async for chunk in read_chunks(reader)])
    return await reader.readexactly(int(headers.get("content-length", 0)))


class Connection:
    """Sends JSON to one path, and reconnects whenever it has to."""

    def __init__(self, port: int, path: str) -> None:
        self._port = port
        self._path = path
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def send(self, method: str, headers: Mapping[str, str], body: bytes = b"") -> asyncio.StreamReader:
        """Sends a request, and leaves its response to the caller."""
        if self._streams and self._streams[0].at_eof():
            self.close()
        if not self._streams:
            self._streams = await asyncio.open_connection(HOST, self._port)
        reader, writer = self._streams
        writer.write(Request(method, self._path, {"host": HOST, **JSON_HEADERS, **headers}, body).encode())
        return reader

    async def request(
        self, method: str, headers: Mapping[str, str], body: bytes = b"", read_delay: float = 0
    ) -> Response:
        """Sends a request, and reads its response after `read_delay` seconds."""
        try:
            reader = await self.send(method, headers, body)
            if read_delay:
                await asyncio.sleep(read_delay)
            status_line, response_headers = await read_head(reader)
            status = int(status_line.split()[1])
            return Response(status, await read_body(reader, response_headers), response_headers)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if self._streams:
            _, writer = self._streams
            writer.transport.abort()
        self._streams = None
