"""The HTTP server under every mock. A mock is a function from a request to a response."""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from testkit.http.messages import (
    LAST_CHUNK,
    EventStream,
    RawResponse,
    Request,
    Response,
    encode_chunk,
    sse_head,
)
from testkit.loopback import HOST, base_url, serve_in_thread

Handler = Callable[[Request], Response | EventStream | RawResponse]


class HttpServer(ThreadingHTTPServer):
    """Serves each connection on its own thread, so a handler may block."""

    request_queue_size = 128

    def __init__(self, handler: Handler, reserved_port: int | None = None) -> None:
        """`reserved_port` is one that another process has bound with SO_REUSEPORT. The default is any."""
        self.handler = handler
        self.idle_connections: set[socket.socket] = set()
        self.allow_reuse_port = reserved_port is not None
        super().__init__((HOST, reserved_port or 0), _Connection)

    def close_idle_connections(self) -> None:
        for connection in self.idle_connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


@contextmanager
def serve_http(handler: Handler, poll_interval: float = 0.01) -> Iterator[str]:
    """Serves `handler` on a free port for the length of the block, and yields the base URL."""
    server = HttpServer(handler)
    with serve_in_thread(server, poll_interval):
        yield base_url(server.server_port)


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    # Buffered, so that a small response is one write.
    wbufsize = -1
    server: HttpServer

    def handle(self) -> None:
        self.server.idle_connections.add(self.connection)
        # Clients hang up mid-response, as a proxy does on a stream that it retries.
        with suppress(ConnectionError):
            super().handle()

    def finish(self) -> None:
        self.server.idle_connections.discard(self.connection)
        with suppress(ConnectionError):
            super().finish()

    def log_message(self, format: str, *arguments: object) -> None:
        pass

    def _respond(self) -> None:
        self.server.idle_connections.discard(self.connection)
        headers = {name.lower(): value for name, value in self.headers.items()}
        length = int(headers.get("content-length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionAbortedError
        response = self.server.handler(Request(self.command, self.path, headers, body))
        if isinstance(response, RawResponse):
            self._send_raw(response)
            return
        if isinstance(response, EventStream):
            self._send_stream(response)
        else:
            self.wfile.writelines([response.encode_head(), response.body])
        self.wfile.flush()
        self.server.idle_connections.add(self.connection)

    do_GET = do_POST = do_DELETE = _respond

    def _send_stream(self, stream: EventStream) -> None:
        self.wfile.write(sse_head())
        for index, chunk in enumerate(stream.chunks):
            if index > 0:
                self.wfile.flush()
            self.wfile.write(encode_chunk(chunk))
        self.wfile.write(LAST_CHUNK)

    def _send_raw(self, response: RawResponse) -> None:
        self.close_connection = True
        self.wfile.write(response.data)
        self.wfile.flush()
        if response.hangs:
            self.rfile.read()
