"""LangChain's messages, whose content is in its standard blocks or in any provider's own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from .._json import Json, write_request
from .._projection import fixed_part, media_part, opaque_part, text_part, tool_call

Entry = str | Json

THINKING_BLOCKS = {"thinking", "redacted_thinking", "reasoning", "reasoning_content"}
THINKING_FIELDS = {"reasoning", "reasoning_content", "reasoning_details", "thinking_blocks"}
# These repeat what is in `tool_calls`.
CALL_BLOCKS = {"tool_use", "tool_call", "invalid_tool_call", "function_call", "custom_tool_call"}
# Later turns depend on these.
LASTING_BLOCKS = {
    "compaction",
    "tool_reference",
    "tool_search_tool_result",
    "tool_search_output",
    "mcp_list_tools",
}
MEDIA_TYPES = {
    "image": "image/png",
    "image_url": "image/png",
    "input_image": "image/png",
    "audio": "audio/wav",
    "video": "video/mp4",
    "file": "application/pdf",
    "input_file": "application/pdf",
    "document": "application/pdf",
    "media": "application/pdf",
}


class Messages:
    def head(self, message: BaseMessage) -> Json:
        if isinstance(message, ToolMessage):
            return {"role": "tool", "tool_call_id": message.tool_call_id}
        if isinstance(message, AIMessage):
            calls: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
            members = {
                "tool_calls": [tool_call(call["id"], call["name"], call["args"]) for call in calls],
                "reasoning_content": _thinking(message),
            }
            return {"role": "assistant"} | {key: value for key, value in members.items() if value}
        if isinstance(message, HumanMessage):
            return {"role": "user"} | ({"name": message.name} if message.name else {})
        return {"role": "system" if isinstance(message, SystemMessage) else getattr(message, "role", "other")}

    def entries(self, message: BaseMessage) -> Sequence[Entry]:
        return [message.content] if isinstance(message.content, str) else message.content

    def part(self, message: BaseMessage, entry: Entry) -> Json | None:
        if isinstance(entry, str):
            return text_part(entry) if entry else None
        kind = _kind(entry)
        if kind in THINKING_BLOCKS or kind in CALL_BLOCKS:
            return None
        if kind in ("text", "input_text", "output_text"):
            return text_part(entry["text"])
        if kind in LASTING_BLOCKS:
            return fixed_part(entry)
        if media := _media(entry):
            return media
        # The index is a trace of streaming, and is not sent.
        block = {key: value for key, value in entry.items() if key != "index"}
        if isinstance(message, AIMessage):
            return opaque_part(block)
        return (
            text_part(write_request(block).decode())
            if isinstance(message, ToolMessage)
            else fixed_part(block)
        )

    def text_entry(self, text: str, replaced: Entry) -> Entry:
        if isinstance(replaced, str):
            return text
        is_text = replaced.get("type") == "text"
        kept = {key: value for key, value in replaced.items() if is_text or key == "cache_control"}
        return kept | text_part(text)

    def with_entries(self, message: BaseMessage, entries: list[Entry]) -> BaseMessage:
        texts = [entry for entry in entries if isinstance(entry, str)]
        content: str | list[Json]
        if len(texts) == len(entries):
            content = "\n\n".join(texts)
        else:
            content = [text_part(entry) if isinstance(entry, str) else entry for entry in entries]
        return message.model_copy(update={"content": content})

    def without_thinking(self, message: BaseMessage) -> BaseMessage:
        entries = [entry for entry in self.entries(message) if _kind(entry) not in THINKING_BLOCKS]
        fields = {
            key: value for key, value in message.additional_kwargs.items() if key not in THINKING_FIELDS
        }
        return self.with_entries(message, entries).model_copy(update={"additional_kwargs": fields})

    def new_message(self, role: str | None, text: str) -> BaseMessage:
        if role == "assistant":
            return AIMessage(text)
        return SystemMessage(text) if role == "system" else HumanMessage(text)


def _kind(entry: Entry) -> object:
    if isinstance(entry, str):
        return "text"
    return _kind(entry["value"]) if entry.get("type") == "non_standard" else entry.get("type")


def _thinking(message: AIMessage) -> str:
    blocks = [] if isinstance(message.content, str) else message.content
    thoughts: list[Any] = [block for block in blocks if _kind(block) in THINKING_BLOCKS]
    thoughts += [
        value for key, value in message.additional_kwargs.items() if key in THINKING_FIELDS and value
    ]
    return "\n".join(map(_thought_text, thoughts))


def _thought_text(thought: object) -> str:
    """Never empty, so that thinking whose text is hidden is still known to be there."""
    if isinstance(thought, dict):
        for key in ("thinking", "reasoning", "summary", "data"):
            if key in thought:
                thought = thought[key]
                break
    return (thought if isinstance(thought, str) else write_request(thought).decode()) or " "


def _media(block: Json) -> Json | None:
    kind = block.get("type")
    if kind == "input_audio" or (kind == "file" and "file" in block):
        return {"type": kind, kind: block[kind]}
    if kind not in MEDIA_TYPES:
        return None
    source = block.get("source") or block.get("image_url") or block
    if isinstance(source, str):
        source = {"url": source}
    if source.get("type") in ("text", "content") or source.get("source_type") == "text":
        return None
    data = source.get("base64") or source.get("data")
    return media_part(
        source.get("mime_type") or source.get("media_type") or MEDIA_TYPES[kind],
        base64=data if isinstance(data, str) else None,
        url=source.get("url") or source.get("file_data") or source.get("file_id") or "",
        detail=source.get("detail") or block.get("detail"),
    )
