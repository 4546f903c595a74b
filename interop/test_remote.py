"""The official Python client, through freeboard, at that SDK's HTTP servers."""

import sys

import pytest
from mcp import Client

from support.programs import INTEROP, behind_freeboard
from testkit.mcp.protocol import SESSION_REVISION, STATELESS_REVISION
from testkit.mcp.sdk_client import connect, read, view_of
from testkit.processes import run_server


def run_sdk_server(application, scratch):
    command = [sys.executable, "-m", "uvicorn", "--app-dir", str(INTEROP / "servers"), "--host", "127.0.0.1"]
    factory = ["--factory", f"orders:server.{application}"]
    return run_server(lambda port: [*command, *factory, "--port", str(port)], scratch.env)


def stdio_proxy_command(url):
    return [*behind_freeboard([]), "--url", url]


def run_gateway(url, scratch):
    return run_server(
        lambda port: [*stdio_proxy_command(url), "--listen", f"127.0.0.1:{port}"], scratch.env, "/healthz"
    )


@pytest.fixture(scope="module")
def streamable(scratch):
    with run_sdk_server("streamable_http_app", scratch) as server:
        yield f"{server.url}/mcp"


@pytest.fixture(scope="module")
def legacy_sse(scratch):
    with run_sdk_server("sse_app", scratch) as server:
        yield f"{server.url}/sse"


async def assert_caps_orders(client, revision):
    assert client.protocol_version == revision
    small = await client.call_tool("list_orders", {"count": 3})
    assert small.structured_content["orders"][2] == {"id": 2, "cents": 14}
    view = view_of((await client.call_tool("list_orders", {"count": 5000})).content)
    assert await read(client, handle=view.handle, jq=".orders[1234].cents") == "8638"


@pytest.mark.parametrize(
    ("server", "revision"), [("streamable", STATELESS_REVISION), ("legacy_sse", SESSION_REVISION)]
)
async def test_caps_a_result_for_a_client_on_stdio(server, revision, scratch, request):
    async with connect(stdio_proxy_command(request.getfixturevalue(server)), scratch) as client:
        await assert_caps_orders(client, revision)


@pytest.mark.parametrize(
    ("server", "mode", "revision"),
    [
        ("streamable", "auto", STATELESS_REVISION),
        ("streamable", "legacy", SESSION_REVISION),
        ("legacy_sse", "legacy", SESSION_REVISION),
    ],
)
async def test_caps_a_result_for_a_client_of_the_gateway(server, mode, revision, scratch, request):
    with run_gateway(request.getfixturevalue(server), scratch) as gateway:
        async with Client(f"{gateway.url}/mcp", mode=mode, read_timeout_seconds=60) as client:
            await assert_caps_orders(client, revision)
