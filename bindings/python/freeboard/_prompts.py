"""Renders a tree of parts with priorities to the most of it that fits."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, TypedDict

from . import _native
from ._errors import PromptError, TooLargeError, call_native
from ._json import Json, write_value
from ._threads import off_loop

if TYPE_CHECKING:
    from typing_extensions import Unpack

Tree = Sequence[Mapping[str, object] | str]


class RenderOptions(TypedDict, total=False):
    tokenizer: Literal["o200k", "cl100k", "words", "chars"]
    overhead: int
    reply: int
    tools: Sequence[Mapping[str, object]]
    output: Literal["openai", "anthropic"]
    model: str


class Rendered(NamedTuple):
    messages: list[Json]
    tokens: int
    # The `path`, `tokens` and `reason` of each node that went, and its `label` if it has one.
    dropped: list[Json]
    # The body to send, if `output` was given.
    request: Json | None


def render(tree: Tree, budget: int, **options: Unpack[RenderOptions]) -> Rendered:
    """Counts with o200k unless told otherwise. Raises `TooLargeError` or `PromptError`."""
    case = write_value({"tree": tree, "budget": budget, "tokenizer": "o200k", **options})
    answer = json.loads(call_native(_native.render, case.decode()))
    if answer["ok"]:
        return Rendered(answer["messages"], answer["tokenCount"], answer["dropped"], answer.get("request"))
    if answer["error"] == "budget_exceeded":
        raise TooLargeError(answer["message"], answer.get("tokens"), budget)
    raise PromptError(answer["message"], answer.get("path"))


async def arender(tree: Tree, budget: int, **options: Unpack[RenderOptions]) -> Rendered:
    return await off_loop(render, tree, budget, **options)
