"""Inspects a request that reaches the provider, in either API."""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from bench.llm.history import TASK, Json

MESSAGE_OVERHEAD_TOKENS = 3


class Inspection(NamedTuple):
    message_tokens: int
    tool_tokens: int
    # The tokens of the messages that it shares with the start of the request before it.
    cached_tokens: int
    keeps_prefix: bool
    has_task: bool
    has_paired_calls: bool
    ends_in_a_result: bool
    ends_in_a_marker: bool

    @property
    def tokens(self) -> int:
        return self.message_tokens + self.tool_tokens


class Inspector:
    """Follows one conversation."""

    def __init__(self, count: Callable[[str], int]) -> None:
        self._count = count
        self._previous: list[list[str]] = []

    def inspect(self, request: Json) -> Inspection:
        messages = request["messages"]
        texts = [list(_texts(message)) for message in [request.get("system"), *messages]]
        sizes = [MESSAGE_OVERHEAD_TOKENS + sum(map(self._count, message_texts)) for message_texts in texts]
        n_shared = 0
        for current, previous in zip(texts, self._previous, strict=False):
            if current != previous:
                break
            n_shared += 1
        keeps_prefix = n_shared == len(self._previous)
        self._previous = texts

        blocks = [block for message in messages for block in _blocks(message)]
        calls = [block["id"] for block in blocks if block.get("type") in ("function", "tool_use")]
        results = [call_id for block in blocks if (call_id := _result_call_id(block))]
        return Inspection(
            message_tokens=sum(sizes),
            tool_tokens=self._count(json.dumps(request.get("tools", []), separators=(",", ":"))),
            cached_tokens=sum(sizes[:n_shared]),
            keeps_prefix=keeps_prefix,
            has_task=any(TASK in text for message_texts in texts for text in message_texts),
            has_paired_calls=calls == results,
            ends_in_a_result=bool(_result_call_id(blocks[-1])),
            ends_in_a_marker="cache_control" in blocks[-1],
        )


def _blocks(message: Json) -> list[Json]:
    is_in_blocks = isinstance(message.get("content"), list) and message["role"] != "tool"
    return [*(message["content"] if is_in_blocks else [message]), *(message.get("tool_calls") or [])]


def _result_call_id(block: Json) -> str | None:
    return block.get("tool_call_id") or block.get("tool_use_id")


def _texts(value: Any) -> Iterator[str]:
    """What the model reads, whatever blocks and markers it comes in."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict):
        for key in ("content", "text", "tool_calls", "function", "name", "arguments"):
            yield from _texts(value.get(key))
        if "input" in value:
            yield json.dumps(value["input"])
