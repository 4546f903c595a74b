"""The soak's MCP server: on stdio, or over HTTP if it is given a port. A call's `action` names its fault."""

import json
import sys
import threading
import time

from soak import content
from testkit import faults
from testkit.http.messages import Request
from testkit.mcp import protocol
from testkit.mcp.protocol import Json
from testkit.mcp.server import McpServer, Message, result_message, stdin_requests, write_to_stdout
from testkit.mcp.streamable_http import StreamableHttpHandler

TOOL = {"name": "work", "inputSchema": {"type": "object"}}
LINGER_SECONDS = 600


def arguments_of(request: Json) -> Json:
    return dict(request.get("params", {}).get("arguments", {}))


def action_of(request: Json) -> str:
    return str(arguments_of(request).get("action", ""))


def call_tool(request: Json) -> list[Message]:
    arguments = arguments_of(request)
    text = content.document(arguments["shape"], arguments["key"], arguments["size"])
    answer = result_message(request, json.dumps(protocol.text_result(text)).encode())
    match arguments["action"]:
        case "hang" | "hang in stream":
            return []
        case "truncated":
            return [[b"".join(answer)[:-9]]]
        case "noise":
            return [*([line] for line in faults.NOISE), answer]
        case "flood":
            token = request["params"]["_meta"]["progressToken"]
            reports = [protocol.progress(token, step, filler) for step, filler in enumerate(faults.FLOOD)]
            return [*([json.dumps(report).encode()] for report in reports), answer]
    return [answer]


def serve_http(server: McpServer, port: int) -> None:
    def fault_of(request: Request) -> str:
        return action_of(json.loads(request.body or b"{}"))

    def wants_stream(request: Json) -> bool:
        return bool(arguments_of(request).get("key", 0) % 2 == 0)

    faults.serve_with_faults(port, StreamableHttpHandler(server, wants_stream), fault_of)


def serve_stdio(server: McpServer) -> None:
    stdout_lock = threading.Lock()

    def respond(request: Json) -> None:
        faults.inject_process_fault(action_of(request))
        with stdout_lock:
            write_to_stdout(server.respond(request))

    for request in stdin_requests():
        action = action_of(request)
        if action == "linger":
            # This thread keeps the process alive after the end of its input, so the proxy has to kill it.
            threading.Thread(target=time.sleep, args=[LINGER_SECONDS]).start()
        if action == "stall":
            # Later requests overtake this one.
            threading.Thread(target=respond, args=[request]).start()
        else:
            respond(request)


def main() -> None:
    server = McpServer("soak", [TOOL], call_tool)
    if len(sys.argv) > 1:
        serve_http(server, port=int(sys.argv[1]))
    else:
        serve_stdio(server)
