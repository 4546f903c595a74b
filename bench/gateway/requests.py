"""The MCP messages that the gateway benchmarks send and expect, in the stateless revision."""

import json

from testkit.http.messages import JSON_HEADERS, Request
from testkit.mcp import protocol
from testkit.mcp.protocol import Json

TOKEN = "dummy-token-of-the-benchmark"


def tool_call(request_id: int, tool: str, arguments: Json, **extra_meta: object) -> Request:
    client_info = {"io.modelcontextprotocol/clientInfo": protocol.CLIENT_INFO}
    params = {
        "name": tool,
        "arguments": arguments,
        "_meta": protocol.STATELESS_META | client_info | extra_meta,
    }
    headers = (
        JSON_HEADERS | protocol.stateless_headers("tools/call", params) | {"authorization": f"Bearer {TOKEN}"}
    )
    body = protocol.request(request_id, "tools/call", params)
    return Request("POST", "/mcp", headers, json.dumps(body).encode())


def tool_result(request_id: int, text: str) -> Json:
    result = {"resultType": "complete", **protocol.text_result(text)}
    return {"jsonrpc": "2.0", "id": request_id, "result": result}
