"""Requests and responses, and their bytes on the wire. Header names are in lower case."""

import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple

JSON_HEADERS = {"content-type": "application/json"}
SSE_HEADERS = {"content-type": "text/event-stream"}
LAST_CHUNK = b"0\r\n\r\n"


class Request(NamedTuple):
    method: str
    path: str
    headers: Mapping[str, str]
    body: bytes = b""

    def encode(self) -> bytes:
        headers = {**self.headers, "content-length": str(len(self.body))}
        return _encode_head(f"{self.method} {self.path} HTTP/1.1", headers) + self.body


class Response(NamedTuple):
    status: int
    body: bytes = b""
    headers: Mapping[str, str] = JSON_HEADERS

    def encode(self) -> bytes:
        return self.encode_head() + self.body

    def encode_head(self) -> bytes:
        headers = {**self.headers, "content-length": str(len(self.body))}
        return _encode_head(f"HTTP/1.1 {self.status} Status", headers)

    def payloads(self) -> list[bytes]:
        """The data of each event if this is an event stream, or else the body."""
        if "event-stream" in self.headers.get("content-type", ""):
            return sse_payloads(self.body)
        return [self.body]


class EventStream(NamedTuple):
    """A response of server-sent events, with status 200. Each chunk is sent in a write of its own."""

    chunks: Iterable[bytes]


class RawResponse(NamedTuple):
    """Bytes that need not be HTTP. The server then closes the connection, or waits for the client to."""

    data: bytes
    hangs: bool = False


def json_response(status: int, value: object) -> Response:
    return Response(status, json.dumps(value).encode())


def sse_head(**extra_headers: str) -> bytes:
    return _encode_head("HTTP/1.1 200 OK", SSE_HEADERS | {"transfer-encoding": "chunked"} | extra_headers)


def sse_event(data: bytes, name: str | None = None) -> bytes:
    name_line = f"event: {name}\n".encode() if name else b""
    return b"%bdata: %b\n\n" % (name_line, data)


def sse_payloads(events: bytes) -> list[bytes]:
    return [line.removeprefix(b"data:").strip() for line in events.split(b"\n") if line.startswith(b"data:")]


def encode_chunk(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data)


def _encode_head(start_line: str, headers: Mapping[str, str]) -> bytes:
    fields = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"{start_line}\r\n{fields}\r\n".encode()
