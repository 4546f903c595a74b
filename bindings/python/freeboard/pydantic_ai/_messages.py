"""Pydantic AI's messages. Each part of a request is a message of its own in Chat Completions."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from pydantic_ai import messages as ai
from pydantic_core import to_jsonable_python

from .._json import Json
from .._projection import fixed_part, media_part, opaque_part, text_part, tool_call

URL_MEDIA_TYPES = {"image-url": "image/", "audio-url": "audio/", "video-url": "video/"}


class Unit(NamedTuple):
    """A whole response, or one part of a request."""

    value: Any
    request: ai.ModelRequest | None = None


def split(messages: Sequence[ai.ModelMessage]) -> list[Unit]:
    units = []
    for message in messages:
        if isinstance(message, ai.ModelRequest):
            units += [Unit(part, message) for part in message.parts]
        else:
            units.append(Unit(message))
    return units


def gather(units: list[Unit]) -> list[ai.ModelMessage]:
    """A request whose parts all stay is the very object that came."""
    messages: list[ai.ModelMessage] = []
    for _, group in itertools.groupby(units, lambda unit: id(unit.request or unit.value)):
        first, *others = group
        parts = [unit.value for unit in (first, *others)]
        if isinstance(first.value, ai.ModelResponse):
            messages += parts
        elif first.request is None:
            messages.append(ai.ModelRequest(parts))
        elif list(map(id, parts)) == list(map(id, first.request.parts)):
            messages.append(first.request)
        else:
            messages.append(replace(first.request, parts=parts))
    return messages


class Units:
    def head(self, unit: Unit) -> Json:
        match unit.value:
            case ai.ModelResponse(parts=parts):
                calls = [part for part in parts if isinstance(part, ai.ToolCallPart)]
                members = {
                    "tool_calls": [
                        tool_call(call.tool_call_id, call.tool_name, call.args or {}) for call in calls
                    ],
                    # Never empty, so that thinking whose text is hidden is still known to be there.
                    "reasoning_content": "\n".join(
                        part.content or " " for part in parts if isinstance(part, ai.ThinkingPart)
                    ),
                }
                return {"role": "assistant"} | {key: value for key, value in members.items() if value}
            case ai.ToolReturnPart(tool_call_id=call_id):
                return {"role": "tool", "tool_call_id": call_id}
            case ai.UserPromptPart():
                return {"role": "user"}
            case ai.SystemPromptPart():
                return {"role": "system"}
            case _:
                return {"role": "other"}

    def entries(self, unit: Unit) -> Sequence[Any]:
        match unit.value:
            case ai.ModelResponse(parts=parts):
                return parts
            case ai.ToolSearchReturnPart() | ai.LoadCapabilityReturnPart():
                # The framework reads these to know which tools are loaded.
                return [unit.value]
            case ai.ToolReturnPart() as result:
                return [result.model_response_str(wrap_if_error=False), *result.files]
            case ai.UserPromptPart(content=content) | ai.SystemPromptPart(content=content):
                return [content] if isinstance(content, str) else content
            case other:
                return [other]

    def part(self, unit: Unit, entry: Any) -> Json | None:
        match entry:
            case str(text) | ai.TextPart(content=text) | ai.TextContent(content=text):
                return text_part(text) if text else None
            case ai.ThinkingPart() | ai.ToolCallPart() | ai.CachePoint():
                return None
            case (ai.BinaryContent() as file) | ai.FilePart(content=file):
                detail = (file.vendor_metadata or {}).get("detail")
                return media_part(file.media_type, base64=file.base64, detail=detail)
            case ai.FileUrl(url=url):
                return media_part(URL_MEDIA_TYPES.get(getattr(entry, "kind", ""), ""), url=url)
            case ai.UploadedFile():
                return media_part(entry.media_type, url=entry.file_id)
            case ai.NativeToolSearchCallPart() | ai.NativeToolSearchReturnPart():
                return fixed_part(_content(entry))
            case ai.NativeToolCallPart() | ai.NativeToolReturnPart():
                return opaque_part(_content(entry))
            case _:
                return fixed_part(_content(entry))

    def text_entry(self, text: str, replaced: Any) -> Any:
        if isinstance(replaced, ai.TextPart):
            return replace(replaced, content=text)
        return ai.TextPart(text) if isinstance(replaced, ai.FilePart) else text

    def with_entries(self, unit: Unit, entries: list[Any]) -> Unit:
        if isinstance(unit.value, ai.ModelResponse):
            return Unit(replace(unit.value, parts=entries))
        entries = [entry for entry in entries if entry != ""]
        content = "\n\n".join(entries) if all(isinstance(entry, str) for entry in entries) else entries
        return Unit(replace(unit.value, content=content), unit.request)

    def without_thinking(self, unit: Unit) -> Unit:
        return self.with_entries(
            unit, [part for part in self.entries(unit) if not isinstance(part, ai.ThinkingPart)]
        )

    def new_message(self, role: str | None, text: str) -> Unit:
        if role == "assistant":
            return Unit(ai.ModelResponse([ai.TextPart(text)]))
        return Unit(ai.SystemPromptPart(text) if role == "system" else ai.UserPromptPart(text))


def _content(part: object) -> object:
    """What is sent of a part. Its time and the like would make the history look new."""
    content = getattr(part, "content", None) or getattr(part, "args", None) or type(part).__name__
    return to_jsonable_python(content, serialize_unknown=True, bytes_mode="base64")
