"""The official Python MCP client, and checks of capped results by their text alone, as a model sees them."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mcp import Client, StdioServerParameters, types

from testkit.freeboard import DEFAULT_MAX_CHARS, NOTICE_PREFIX


class Scratch(NamedTuple):
    """A workspace, a home and a store for one test."""

    workspace: Path
    env: dict[str, str]


async def _sample(context: object, params: types.CreateMessageRequestParams) -> types.CreateMessageResult:
    text = f"Sampled: {getattr(params.messages[0].content, 'text', '')}"
    return types.CreateMessageResult(model="parrot", role="assistant", content=types.TextContent(text=text))


async def _elicit(context: object, params: object) -> types.ElicitResult:
    return types.ElicitResult(action="accept", content={"name": "Grace"})


def connect(command: Sequence[str], scratch: Scratch) -> Client:
    """Asks for the stateless revision first, and falls back to a session if the server does not know it."""

    async def list_roots(context: object) -> types.ListRootsResult:
        root = {"uri": scratch.workspace.as_uri(), "name": "the workspace"}
        return types.ListRootsResult.model_validate({"roots": [root]})

    # The client adds only PATH and a few such variables, so no key of the user's reaches a server.
    launch = StdioServerParameters(
        command=command[0], args=list(command[1:]), env=scratch.env, cwd=scratch.workspace
    )
    return Client(
        launch,
        read_timeout_seconds=60,
        validate_tool_results=True,
        list_roots_callback=list_roots,
        sampling_callback=_sample,
        elicitation_callback=_elicit,
    )


class View(NamedTuple):
    notice: str
    handle: object
    suggestions: list[dict[str, object]]


def texts_within_budget(blocks: Sequence[object]) -> list[str]:
    texts = [block.text for block in blocks if hasattr(block, "text")]
    assert sum(map(len, texts)) <= DEFAULT_MAX_CHARS
    return texts


def view_of(blocks: Sequence[object]) -> View:
    """Checks that `blocks` are those of a capped result, and returns the calls that its notice suggests."""
    notice = texts_within_budget(blocks)[0]
    assert notice.startswith(NOTICE_PREFIX)
    suggestions = [json.loads(call) for call in re.findall(r"freeboard_read (\{.*\})$", notice, re.MULTILINE)]
    assert suggestions
    return View(notice, suggestions[0]["handle"], suggestions)


async def read(client: Client, **query: object) -> str:
    """The last block of freeboard_read's answer, which has the data if there is any."""
    result = await client.call_tool("freeboard_read", query)
    assert not result.is_error, result.content
    return texts_within_budget(result.content)[-1]


async def assert_suggestions_give_data(client: Client, view: View) -> None:
    for query in view.suggestions:
        answer = await read(client, **query)
        assert answer and not answer.startswith(NOTICE_PREFIX), query
