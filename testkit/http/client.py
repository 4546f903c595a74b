"""A blocking HTTP client. It ignores any proxy that the environment names."""

import time
from collections.abc import Mapping
from contextlib import closing
from http.client import HTTPConnection

from testkit.http.messages import Request, Response
from testkit.loopback import HOST

DEFAULT_TIMEOUT = 60


def connect(port: int, timeout: float | None = DEFAULT_TIMEOUT) -> closing[HTTPConnection]:
    """Connects at once, so that the handshake is not timed with the first request."""
    connection = HTTPConnection(HOST, port, timeout=timeout)
    connection.connect()
    return closing(connection)


def timed_request(connection: HTTPConnection, request: Request) -> tuple[float, Response]:
    """Returns the seconds until the response's last byte, and the response."""
    started = time.perf_counter()
    connection.request(request.method, request.path, request.body or None, request.headers)
    response = connection.getresponse()
    body = response.read()
    seconds = time.perf_counter() - started
    headers = {name.lower(): value for name, value in response.getheaders()}
    return seconds, Response(response.status, body, headers)


def request(
    port: int,
    method: str,
    path: str,
    headers: Mapping[str, str] | None = None,
    body: bytes = b"",
    timeout: float | None = DEFAULT_TIMEOUT,
) -> Response:
    """Makes one request on a connection of its own."""
    with connect(port, timeout) as connection:
        _, response = timed_request(connection, Request(method, path, headers or {}, body))
    return response
