"""Fits a framework's own messages: writes them as Chat Completions, and applies the cut by position."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Generic, Protocol, TypeVar

from . import _native
from ._fitter import Message, Source, messages_of
from ._json import Json, write_request

M = TypeVar("M")


class Dialect(Protocol[M]):
    """How to read and copy a framework's message. An entry is an item of its content, of any type."""

    def head(self, message: M) -> Json:
        """The message in Chat Completions, without its content."""

    def entries(self, message: M) -> Sequence[Any]: ...

    def part(self, message: M, entry: Any) -> Json | None:
        """The entry in Chat Completions. None if it is in the head, or is only a marker."""

    def text_entry(self, text: str, replaced: Any) -> Any: ...

    def with_entries(self, message: M, entries: list[Any]) -> M: ...

    def without_thinking(self, message: M) -> M: ...

    def new_message(self, role: str | None, text: str) -> M: ...


class Projection(Generic[M]):
    def __init__(self, dialect: Dialect[M], messages: Sequence[M]) -> None:
        self._dialect = dialect
        self._messages = messages
        # For each message, the place among its entries of each part.
        self._places: list[list[int]] = []
        self._written: list[Json] = []
        for message in messages:
            parts = [dialect.part(message, entry) for entry in dialect.entries(message)]
            self._places.append([place for place, part in enumerate(parts) if part])
            self._written.append(dialect.head(message) | {"content": list(filter(None, parts)) or ""})

    def body(self, model: str, reply_limit: int | None, tools: list[Json]) -> bytes:
        request = {"model": model, "max_tokens": reply_limit, "tools": tools, "messages": self._written}
        return write_request({key: value for key, value in request.items() if value or key == "messages"})

    def apply(self, fitted: _native.Fitted) -> list[M]:
        return [self._message(message) for message in messages_of(fitted)]

    def _message(self, message: Message) -> M:
        dialect = self._dialect
        first, *others = [self._source(message.role, source) for source in message.sources]
        if not others:
            return first
        return dialect.with_entries(
            first, [entry for each in (first, *others) for entry in dialect.entries(each)]
        )

    def _source(self, role: str | None, source: Source) -> M:
        dialect = self._dialect
        if source.position is None:
            return dialect.new_message(role, source.text or "")
        message = self._messages[source.position]
        if source.edits:
            places = self._places[source.position]
            texts = {places[edit.path[0]]: edit.text for edit in source.edits}
            entries = []
            for place, entry in enumerate(dialect.entries(message)):
                if place not in texts:
                    entries.append(entry)
                elif (text := texts[place]) is not None:
                    entries.append(dialect.text_entry(text, entry))
            message = dialect.with_entries(message, entries)
        return dialect.without_thinking(message) if source.drops_thinking else message


def text_part(text: str) -> Json:
    return {"type": "text", "text": text}


def media_part(media_type: str, *, base64: str | None = None, url: str = "", detail: object = None) -> Json:
    if base64 is not None:
        url = f"data:{media_type};base64,{base64}"
    match media_type.partition("/")[0]:
        case "image":
            return {"type": "image_url", "image_url": {"url": url, "detail": detail or "auto"}}
        case "audio" | "video" as kind:
            return {"type": f"{kind}_url", f"{kind}_url": {"url": url}}
        case _:
            return {"type": "file", "file": {"file_data": url} if base64 else {"file_id": url}}


def opaque_part(value: object) -> Json:
    """It is counted and never edited, and goes with its turn."""
    return {"type": "refusal", "refusal": write_request(value).decode()}


def fixed_part(value: object) -> Json:
    """It is counted, and keeps its turn from being cut."""
    return {"type": "other", "other": value}


def tool_call(call_id: str | None, name: str | None, arguments: object) -> Json:
    written = arguments if isinstance(arguments, str) else write_request(arguments).decode()
    return {"id": call_id or "", "type": "function", "function": {"name": name or "", "arguments": written}}


def function_tool(name: str, description: str | None, schema: object) -> Json:
    return {
        "type": "function",
        "function": {"name": name, "description": description or "", "parameters": schema},
    }
