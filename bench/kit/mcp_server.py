"""An MCP server that costs next to nothing, so that what is measured is the proxy in front of it.

Its one tool returns `size` bytes of JSON records that carry the caller's `serial`. Each size is encoded once;
the serial is spliced in, which makes every result new to a store that goes by content.
Given a file with a JSON array of tools, it lists those instead. A call with a `path` gets that file's text.
"""

import functools
import json
import sys
from typing import Any

from testkit.mcp.protocol import Json, text_result
from testkit.mcp.server import McpServer, Message, result_message

TOOL = {
    "name": "records",
    "description": "Made-up shipments",
    "inputSchema": {
        "type": "object",
        "properties": {"size": {"type": "integer"}, "serial": {"type": "string"}},
        "required": ["size", "serial"],
    },
}
SERIAL_SLOT = "#" * 12
PORTS = ["Bergen", "Callao", "Durban", "Gdansk", "Kobe", "Mombasa", "Valparaiso"]


def shipment(number: int) -> dict[str, Any]:
    scrambled = number * 2654435761 % 2**32
    return {
        "id": number,
        "container": f"{scrambled:08X}",
        "state": ["booked", "at sea", "in customs", "delivered"][scrambled % 4],
        "tonnes": scrambled % 30_000 / 1000,
        "route": {"from": PORTS[scrambled % 7], "to": PORTS[scrambled // 7 % 7]},
        "remark": f"Seal {scrambled % 9973} was checked at berth {scrambled % 41}.",
    }


def document(size: int) -> str:
    """JSON of exactly `size` bytes, with a slot for the serial in its first record.

    A bare array is ctxtual's best case: it takes about three times as long over one inside an object.
    """
    records = [compact(shipment(0) | {"container": SERIAL_SLOT})]
    bytes_left = size - len(records[0]) - len("[]")
    while len(record := compact(shipment(len(records)))) < bytes_left:
        records.append(record)
        bytes_left -= len(record) + 1
    return f"[{','.join(records)}]".ljust(size)


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


@functools.cache
def encoded_around_serial(size: int) -> list[bytes]:
    return json.dumps(text_result(document(size))).encode().split(SERIAL_SLOT.encode())


def call_tool(request: Json) -> list[Message]:
    arguments = request["params"]["arguments"]
    if "path" in arguments:
        with open(arguments["path"], "rb") as file:
            text = file.read().decode(errors="replace")
        return [result_message(request, json.dumps(text_result(text)).encode())]
    before, after = encoded_around_serial(arguments["size"])
    return [result_message(request, before, arguments["serial"].encode(), after)]


def new_server(tools: list[Json] | None = None) -> McpServer:
    return McpServer("bench", [TOOL] if tools is None else tools, call_tool)


def main() -> None:
    tools = None
    if len(sys.argv) > 1:
        with open(sys.argv[1], "rb") as file:
            tools = json.load(file)
    new_server(tools).serve_stdio()
