"""The kinds of blocks, items and tools that the providers' SDKs let a request have."""

import importlib
import typing
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from google.genai import types as gemini

# For each API, the modules and names of the types of a message and of a tool.
ROOTS = {
    "anthropic": {
        "history": ["anthropic.types:MessageParam", "anthropic.types.beta:BetaMessageParam"],
        "tools": ["anthropic.types:ToolUnionParam", "anthropic.types.beta:BetaToolUnionParam"],
    },
    "chat": {
        "history": ["openai.types.chat:ChatCompletionMessageParam"],
        "tools": ["openai.types.chat:ChatCompletionToolUnionParam"],
    },
    "responses": {
        "history": [
            "openai.types.responses:ResponseInputItemParam",
            "openai.types.beta:BetaResponseInputItemParam",
        ],
        "tools": ["openai.types.responses:ToolParam", "openai.types.beta:BetaToolParam"],
    },
}
# The fields that hold a message's blocks, or a result's. Any other is a part of its block.
CONTAINERS = {
    "anthropic": {"": "content", "tool_result": "content"},
    "chat": {"": "content tool_calls"},
    "responses": {
        "": "content",
        "message": "content",
        "function_call_output": "output",
        "custom_tool_call_output": "output",
        "computer_call_output": "output",
    },
}


def alternatives(annotation: Any) -> Iterator[Any]:
    """The types in a union, or in a list of one."""
    if get_origin(annotation) is Literal or not get_args(annotation):
        yield annotation
        return
    arguments = get_args(annotation)
    for argument in arguments[:1] if get_origin(annotation) is typing.Annotated else arguments:
        yield from alternatives(argument)


def kinds(annotation: Any, containers: dict[str, str]) -> Iterator[str]:
    for alternative in alternatives(annotation):
        # A reply's own objects may be sent back, and are the same kinds.
        if not isinstance(alternative, type) or not issubclass(alternative, dict):
            continue
        fields = typing.get_type_hints(alternative)
        names = [name for literal in alternatives(fields.get("type")) for name in get_args(literal)]
        yield from names
        for name in names or [""]:
            for key in containers.get(name, "").split():
                yield from kinds(fields.get(key), containers)


def sdk_kinds() -> dict[str, dict[str, set[str]]]:
    """By API, the kinds in a history and those of tools."""
    found: dict[str, dict[str, set[str]]] = {}
    for api, parts in ROOTS.items():
        for part, roots in parts.items():
            types = [
                getattr(importlib.import_module(root.split(":")[0]), root.split(":")[1]) for root in roots
            ]
            containers = CONTAINERS[api] if part == "history" else {}
            found.setdefault(api, {})[part] = {kind for root in types for kind in kinds(root, containers)}
    found["gemini"] = {
        "history": {field.alias or name for name, field in gemini.Part.model_fields.items()},
        "tools": {field.alias or name for name, field in gemini.Tool.model_fields.items()},
    }
    return found
