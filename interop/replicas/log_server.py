"""A test server on the Python SDK, over Streamable HTTP, whose calls a test can count and block."""

import asyncio
import socket
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field

import httpx2
import uvicorn
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.server.mcpserver import MCPServer

from replicas.cluster import TOKEN

N_LINES = 1500


def log_text(log_id: int) -> str:
    """About 50 KB, which is over the default budget."""
    return "".join(
        f"log {log_id:04} entry {n:04} has the sum {log_id * n % 997:03}\n" for n in range(N_LINES)
    )


@dataclass
class LogServer:
    url: str
    # The `log_id` of each call that has begun.
    calls: list[int] = field(default_factory=list)
    # A call blocks for as long as its `log_id` is in this set.
    blocked: set[int] = field(default_factory=set)


@contextmanager
def serve_log_server() -> Iterator[LogServer]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        log_server = LogServer(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp")
        tools = MCPServer("logs", log_level="WARNING")

        @tools.tool(structured_output=False)
        async def read_log(log_id: int) -> str:
            log_server.calls.append(log_id)
            while log_id in log_server.blocked:
                await asyncio.sleep(0.01)
            return log_text(log_id)

        config = uvicorn.Config(tools.streamable_http_app(), log_config=None, timeout_graceful_shutdown=1)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield log_server
        finally:
            server.should_exit = True
            thread.join()


@asynccontextmanager
async def connect(base_url: str, mode: str = "auto") -> AsyncIterator[Client]:
    """Connects the official client to a gateway."""
    headers = {"authorization": f"Bearer {TOKEN}"}
    async with httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http_client:
        transport = streamable_http_client(f"{base_url}/mcp", http_client=http_client)
        async with Client(transport, mode=mode, read_timeout_seconds=30) as client:
            yield client
