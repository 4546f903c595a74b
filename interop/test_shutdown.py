"""This client signals the process group of its child. The server has its own, which freeboard must end."""

import subprocess
import time

import anyio
import pytest

from support.programs import INTEROP, SERVERS, behind_freeboard
from testkit.mcp.sdk_client import connect

LINGER = f"--import={(INTEROP / 'servers/linger.mjs').as_uri()}"
NPX = ["npx", "--offline", "--no", f"--prefix={INTEROP}", f"--node-options={LINGER}"]
LAUNCHERS = {
    "npx": [*NPX, "mcp-server-filesystem", "."],
    # The command after the server keeps the shell from replacing itself with it.
    "sh -c": ["sh", "-c", '"$@"; exit', "sh", "node", LINGER, *SERVERS["filesystem"]],
}


def is_running(pid):
    """A zombie has ended. In a container, nothing may ever collect it."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


@pytest.mark.parametrize("launcher", LAUNCHERS)
async def test_a_lingering_server_is_gone_within_5_seconds_of_the_client(scratch, launcher):
    async with connect(behind_freeboard(LAUNCHERS[launcher]), scratch):
        pid = (scratch.workspace / "server.pid").read_text()
        assert is_running(pid)
        deadline = time.monotonic() + 5
    while is_running(pid) and time.monotonic() < deadline:
        await anyio.sleep(0.025)
    assert time.monotonic() < deadline
