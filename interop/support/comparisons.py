"""Compares what a client gets through freeboard with what it gets directly."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from mcp import Client
from pydantic import BaseModel

from support.programs import INTEROP, behind_freeboard
from testkit.mcp.sdk_client import Scratch, connect


class ClientPair(NamedTuple):
    direct: Client
    proxied: Client


@asynccontextmanager
async def connect_pair(server: Sequence[str], scratch: Scratch) -> AsyncIterator[ClientPair]:
    """Connects one client straight to `server`, and one through freeboard."""
    async with connect(server, scratch) as direct, connect(behind_freeboard(server), scratch) as proxied:
        yield ClientPair(direct, proxied)


def load_cases(name: str) -> dict[str, Any]:
    """Loads a file of cases that the JavaScript tests use too."""
    return dict(json.loads((INTEROP / f"cases/{name}.json").read_bytes()))


async def assert_same_answer(
    pair: ClientPair, request: Callable[[Client], Awaitable[BaseModel]], expected_text: str
) -> None:
    """`expected_text` must be in the answer, or two equal failures would pass."""
    expected = await request(pair.direct)
    actual = await request(pair.proxied)
    assert actual == expected
    assert expected_text in actual.model_dump_json(by_alias=True, exclude_unset=True)


async def assert_same_tools(pair: ClientPair) -> None:
    """The lists must be equal, except for freeboard_read and the content of output schemas."""

    async def listed(client: Client) -> list[dict[str, object]]:
        tools = (await client.list_tools()).tools
        return [tool.model_dump() | {"output_schema": bool(tool.output_schema)} for tool in tools]

    expected = await listed(pair.direct)
    actual = await listed(pair.proxied)
    assert actual.pop()["name"] == "freeboard_read"
    assert expected
    assert actual == expected
