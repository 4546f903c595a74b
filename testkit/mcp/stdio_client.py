"""A blocking MCP client over stdio, which times each request."""

import itertools
import time
from typing import Any, NamedTuple, Self

from testkit.errors import require
from testkit.json_lines import JsonLinesProcess
from testkit.mcp import protocol

REVISION = "2025-06-18"

_request_ids = itertools.count(1)


class ToolResult(NamedTuple):
    seconds: float
    text: str


class StdioClient(JsonLinesProcess):
    """Entering it opens the session. It has one request open at a time."""

    seconds_to_first_reply: float

    def __enter__(self) -> Self:
        try:
            self.request("initialize", **protocol.initialize_params(REVISION))
            self.seconds_to_first_reply = time.perf_counter() - self.started
            self.send(protocol.INITIALIZED)
            self.request("tools/list")
        except BaseException:
            self.__exit__()
            raise
        return self

    def request(self, method: str, **params: object) -> tuple[float, Any]:
        """Returns the seconds that it took, and the result."""
        request_id = next(_request_ids)
        seconds, response = self.exchange(protocol.request(request_id, method, params))
        require(response["id"] == request_id, f"{method} got the response to another request")
        require("result" in response, f"{method} failed: {response.get('error')}")
        return seconds, response["result"]

    def call_tool(self, tool: str, **arguments: object) -> ToolResult:
        seconds, result = self.request("tools/call", name=tool, arguments=arguments)
        text = "".join(protocol.result_texts(result))
        require(not result.get("isError"), f"{tool} failed: {text[:500]}")
        return ToolResult(seconds, text)

    def _is_response(self, message: Any) -> bool:
        return "method" not in message
