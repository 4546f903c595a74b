"""The command lines of freeboard and of the servers that go behind it."""

import sys
from collections.abc import Sequence
from pathlib import Path

from testkit.processes import path_from_env

INTEROP = Path(__file__).resolve().parents[1]

# Those that serve files serve the folder that they are started in.
SERVERS = {
    "filesystem": [str(INTEROP / "node_modules/.bin/mcp-server-filesystem"), "."],
    "everything": [str(INTEROP / "node_modules/.bin/mcp-server-everything"), "stdio"],
    "git": [sys.executable, "-m", "mcp_server_git", "--repository", "."],
    "orders": [sys.executable, str(INTEROP / "servers/orders.py")],
    "echo": [sys.executable, str(INTEROP / "servers/echo.py")],
}


def behind_freeboard(server: Sequence[str]) -> list[str]:
    """With an empty `server`, freeboard_read is served alone."""
    return [path_from_env("FREEBOARD_BIN"), "mcp", *(["--", *server] if server else [])]
