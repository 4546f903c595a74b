"""Serves an `McpServer` over Streamable HTTP, with sessions or statelessly."""

import json
import uuid
from collections.abc import Callable

from testkit.http.messages import JSON_HEADERS, EventStream, Request, Response, sse_event
from testkit.mcp.protocol import Json
from testkit.mcp.server import McpServer, error_message, is_request

SESSION_NOT_FOUND = -32001


class StreamableHttpHandler:
    """Responds with JSON, unless there are several messages or `wants_stream` is true of the request."""

    def __init__(self, server: McpServer, wants_stream: Callable[[Json], bool] = lambda _: False) -> None:
        self._server = server
        self._wants_stream = wants_stream
        self._sessions: set[str] = set()

    def __call__(self, http_request: Request) -> Response | EventStream:
        session = http_request.headers.get("mcp-session-id")
        if session and session not in self._sessions:
            return Response(404, b"".join(error_message(None, SESSION_NOT_FOUND, "No such session")))
        if http_request.method != "POST":
            return Response(405)
        request = json.loads(http_request.body)
        if not is_request(request):
            return Response(202)

        messages = [b"".join(message) for message in self._server.respond(request)]
        if request["method"] == "initialize":
            session = uuid.uuid4().hex
            self._sessions.add(session)
            return Response(200, messages[0], JSON_HEADERS | {"mcp-session-id": session})
        if len(messages) == 1 and not self._wants_stream(request):
            return Response(200, messages[0])
        return EventStream([b"".join(map(sse_event, messages))])
