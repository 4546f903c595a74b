"""Builds MCP messages and headers."""

from typing import Any

Json = dict[str, Any]

SESSION_REVISION = "2025-11-25"
STATELESS_REVISION = "2026-07-28"
ACCEPT = "application/json, text/event-stream"
CLIENT_INFO = {"name": "testkit", "version": "1"}
INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}
# What a request carries in `_meta` in place of a handshake.
STATELESS_META = {
    "io.modelcontextprotocol/protocolVersion": STATELESS_REVISION,
    "io.modelcontextprotocol/clientCapabilities": {},
}


def request(request_id: int, method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}


def notification(method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "method": method, "params": params}


def progress(token: int, step: int, message: str) -> Json:
    params = {"progressToken": token, "progress": step, "message": message}
    return notification("notifications/progress", params)


def initialize_params(revision: str = SESSION_REVISION) -> Json:
    return {"protocolVersion": revision, "capabilities": {}, "clientInfo": CLIENT_INFO}


def text_result(text: str) -> Json:
    return {"content": [{"type": "text", "text": text}]}


def result_texts(result: Json) -> list[str]:
    return [block.get("text", "") for block in result["content"]]


def session_headers(session_id: str | None) -> dict[str, str]:
    headers = {"accept": ACCEPT, "mcp-protocol-version": SESSION_REVISION}
    if session_id:
        headers["mcp-session-id"] = session_id
    return headers


def stateless_headers(method: str, params: Json) -> dict[str, str]:
    headers = {"accept": ACCEPT, "mcp-protocol-version": STATELESS_REVISION, "mcp-method": method}
    if "name" in params:
        headers["mcp-name"] = params["name"]
    return headers
