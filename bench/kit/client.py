"""An MCP client with the calls that the benchmarks' own server answers."""

import itertools

from bench.kit import mcp_server
from testkit.errors import require
from testkit.mcp import protocol
from testkit.mcp.stdio_client import StdioClient, ToolResult

SMALL_RESULT_BYTES = 200

_serials = itertools.count(1)


class Client(StdioClient):
    def fetch_records(self, size: int) -> ToolResult:
        """Fetches a result that no store has seen before."""
        return self.call_tool("records", size=size, serial=_new_serial())

    def time_small_call(self) -> float:
        """Times a result that must arrive untouched."""
        serial = _new_serial()
        reply = self.call_tool("records", size=SMALL_RESULT_BYTES, serial=serial)
        sent = mcp_server.document(SMALL_RESULT_BYTES).replace(mcp_server.SERIAL_SLOT, serial)
        require(reply.text == sent, f"a small result was changed: {reply.text[:500]}")
        return reply.seconds

    def time_copy(self, size: int) -> float:
        """Times a result that only crosses the pipe, and is not parsed."""
        params = {"name": "records", "arguments": {"size": size, "serial": _new_serial()}}
        seconds, length = self.exchange_unparsed(protocol.request(0, "tools/call", params))
        require(length > size, f"the server sent {length:,} bytes for a result of {size:,}")
        return seconds


def _new_serial() -> str:
    return str(next(_serials)).zfill(len(mcp_server.SERIAL_SLOT))
