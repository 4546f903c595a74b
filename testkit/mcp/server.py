"""A scriptable MCP server. Its script writes raw bytes, so it can be very fast, or break the protocol.

Benchmarks time its start, so it imports little.
"""

import json
import sys
from collections.abc import Callable, Iterator

from testkit.mcp.protocol import Json

# One JSON-RPC message in pieces, which spares a copy of a large result.
Message = list[bytes]
# From a tools/call request to all that is sent for it.
ToolScript = Callable[[Json], list[Message]]

METHOD_NOT_FOUND = -32601


def result_message(request: Json, *encoded_result: bytes) -> Message:
    return [b'{"jsonrpc":"2.0","id":%b,"result":' % json.dumps(request["id"]).encode(), *encoded_result, b"}"]


def error_message(request_id: object, code: int, text: str) -> Message:
    error = {"code": code, "message": text}
    return [json.dumps({"jsonrpc": "2.0", "id": request_id, "error": error}).encode()]


def is_request(message: Json) -> bool:
    return "id" in message and "method" in message


def stdin_requests() -> Iterator[Json]:
    """Skips notifications and responses."""
    for line in sys.stdin.buffer:
        message = json.loads(line)
        if is_request(message):
            yield message


def write_to_stdout(messages: list[Message]) -> None:
    for message in messages:
        sys.stdout.buffer.writelines([*message, b"\n"])
    sys.stdout.buffer.flush()


class McpServer:
    def __init__(self, name: str, tools: list[Json], script: ToolScript) -> None:
        self._name = name
        self._tools = tools
        self._script = script

    def respond(self, request: Json) -> list[Message]:
        result: Json
        match request["method"]:
            case "tools/call":
                return self._script(request)
            case "initialize":
                result = {
                    "protocolVersion": request["params"]["protocolVersion"],
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": self._name, "version": "1"},
                }
            case "tools/list":
                result = {"tools": self._tools}
            case "ping":
                result = {}
            case _:
                return [error_message(request["id"], METHOD_NOT_FOUND, "Method not found")]
        return [result_message(request, json.dumps(result, ensure_ascii=False).encode())]

    def serve_stdio(self) -> None:
        for request in stdin_requests():
            write_to_stdout(self.respond(request))
