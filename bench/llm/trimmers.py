"""The peers that are Python functions. It runs in their environment, controlled by lines of JSON."""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from bench.llm.history import MODELS, Json
from bench.llm.inspection import MESSAGE_OVERHEAD_TOKENS
from bench.llm.provider import count

# From the messages and the window to the seconds that the peer's own function took, and what it left.
Trimmer = Callable[[list[Json], int], tuple[float, list[Json]]]


def litellm_trim(messages: list[Json], window: int) -> tuple[float, list[Json]]:
    trim = import_module("litellm.utils").trim_messages
    started = time.perf_counter()
    trimmed = trim(messages, model=MODELS["chat"], max_tokens=window)
    return time.perf_counter() - started, trimmed


def in_langchain(edit: Callable[[list[Any], int], list[Any]]) -> Trimmer:
    def trim(messages: list[Json], window: int) -> tuple[float, list[Json]]:
        library = import_module("langchain_core.messages")
        converted = library.convert_to_messages(messages)
        started = time.perf_counter()
        edited = edit(converted, window)
        return time.perf_counter() - started, library.convert_to_openai_messages(edited)

    return trim


def keep_last(messages: list[Any], window: int, **options: object) -> list[Any]:
    trim = import_module("langchain_core.messages").trim_messages
    return list(trim(messages, max_tokens=window, strategy="last", include_system=True, **options))


def clear_tool_uses(messages: list[Any], window: int) -> list[Any]:
    edit = import_module("langchain.agents.middleware").ClearToolUsesEdit(trigger=window)
    edit.apply(
        messages, count_tokens=import_module("langchain_core.messages.utils").count_tokens_approximately
    )
    return messages


def count_exactly(messages: list[Any]) -> int:
    calls = [call for message in messages for call in getattr(message, "tool_calls", [])]
    in_calls = sum(count(call["name"]) + count(json.dumps(call["args"])) for call in calls)
    return in_calls + sum(MESSAGE_OVERHEAD_TOKENS + count(message.content) for message in messages)


TRIMMERS: dict[str, Trimmer] = {
    "LiteLLM `trim_messages`": litellm_trim,
    "LangChain `trim_messages`, approximate counter": in_langchain(
        partial(keep_last, token_counter="approximate")
    ),
    'same, exact counter, `start_on=("human", "ai")`': in_langchain(
        partial(keep_last, token_counter=count_exactly, start_on=("human", "ai"))
    ),
    'same, exact counter, `start_on="human"`': in_langchain(
        partial(keep_last, token_counter=count_exactly, start_on="human")
    ),
    "LangChain `ClearToolUsesEdit`": in_langchain(clear_tool_uses),
}


def main() -> None:
    for line in sys.stdin.buffer:
        name, *arguments = json.loads(line)
        print(json.dumps(TRIMMERS[name](*arguments)), flush=True)
