"""A reverse proxy that records what is posted to a server, and the responses."""

import json
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from testkit.http import client
from testkit.http.messages import JSON_HEADERS, Request, Response
from testkit.http.server import serve_http


class Exchange(NamedTuple):
    path: str
    request: dict[str, Any]
    status: int
    response: bytes


def serve_recorder(upstream_port: int, exchanges: list[Exchange]) -> AbstractContextManager[str]:
    """Appends to `exchanges`, and yields the base URL. A stream is passed on only when it has ended."""

    def forward(request: Request) -> Response:
        method, path, _, body = request
        response = client.request(upstream_port, method, path, JSON_HEADERS, body, timeout=None)
        if method == "POST":
            exchanges.append(Exchange(path, json.loads(body), response.status, response.body))
        return response._replace(headers={"content-type": response.headers["content-type"]})

    return serve_http(forward)
