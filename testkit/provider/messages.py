"""Anthropic Messages."""

import json
from collections.abc import Iterator

from testkit.provider import thinking
from testkit.provider.conversation import Json, PartKind, Prompt, Turn, canonical, reject_unless, split_in_two
from testkit.provider.events import named_event

ROUTE = r"/v1/messages"
KEY_HEADERS = ["authorization", "x-api-key"]

MAX_CACHE_MARKERS = 4


def parse(request: Json) -> Prompt:
    wants_thinking = request.get("thinking", {"type": "disabled"})["type"] != "disabled"
    prompt = Prompt(request["model"], request["max_tokens"], wants_thinking)
    reject_unless(prompt.max_output_tokens >= 1, "max_tokens: must be at least 1")
    system = _blocks(request.get("system", []))
    tools = request.get("tools", [])
    messages = _merge_same_roles(request["messages"])
    _check_roles(messages)
    _check_tool_pairs(messages)
    _check_cache_control(
        [request, *tools, *system, *(block for message in messages for block in message["content"])]
    )

    _add_tools(prompt, [tool for tool in tools if not tool.get("defer_loading")])
    for block in system:
        _add_block(prompt, "system", block)
    for message in messages:
        for block in message["content"]:
            _add_block(prompt, message["role"], block)
        prompt.history.append(
            message | {"content": [_without_cache_control(block) for block in message["content"]]}
        )
    # These come after the start that signatures are bound to, so a client may add one as it goes.
    _add_tools(prompt, [tool for tool in tools if tool.get("defer_loading")])
    thinking.check(prompt)
    return prompt


def response(turn: Turn) -> Json:
    content = [thinking.signed_block(turn.thought, turn.prompt)] if turn.prompt.wants_thinking else []
    if turn.reply.text:
        content.append({"type": "text", "text": turn.reply.text})
    for index, call in enumerate(turn.reply.calls):
        call_id = f"toolu_{turn.serial}_{index}"
        content.append({"type": "tool_use", "id": call_id, "name": call.name, "input": call.arguments})
    prompt_tokens, cache_read_tokens, cache_write_tokens, output_tokens = turn.usage
    usage = {
        "input_tokens": prompt_tokens - cache_read_tokens - cache_write_tokens,
        "cache_creation_input_tokens": cache_write_tokens,
        "cache_read_input_tokens": cache_read_tokens,
        "output_tokens": output_tokens,
    }
    return {
        "id": f"msg_{turn.serial}",
        "type": "message",
        "role": "assistant",
        "model": turn.prompt.model,
        "content": content,
        "stop_reason": "tool_use" if turn.reply.calls else "end_turn",
        "stop_sequence": None,
        "usage": usage,
    }


def stream(turn: Turn) -> Iterator[bytes]:
    message = response(turn)
    usage = message["usage"] | {"output_tokens": 1}
    yield named_event("message_start", message=message | {"content": [], "stop_reason": None, "usage": usage})
    yield named_event("ping")
    for index, block in enumerate(message["content"]):
        blank, deltas = _split_into_deltas(block)
        yield named_event("content_block_start", index=index, content_block=block | blank)
        for delta in deltas:
            yield named_event("content_block_delta", index=index, delta=delta)
        yield named_event("content_block_stop", index=index)
    final_fields = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield named_event("message_delta", delta=final_fields, usage={"output_tokens": turn.usage.output_tokens})
    yield named_event("message_stop")


def error(message: str) -> Json:
    return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}


def error_stream(error: Json) -> Iterator[bytes]:
    yield named_event("error", error=error["error"])


def _blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _without_cache_control(block: Json) -> Json:
    return {key: value for key, value in block.items() if key != "cache_control"}


def _merge_same_roles(messages: list[Json]) -> list[Json]:
    merged: list[Json] = []
    for index, message in enumerate(messages):
        reject_unless(message["content"], f"messages.{index}: all messages must have non-empty content")
        if not merged or merged[-1]["role"] != message["role"]:
            merged.append({"role": message["role"], "content": []})
        merged[-1]["content"] += _blocks(message["content"])
    return merged


def _check_roles(messages: list[Json]) -> None:
    roles = [message["role"] for message in messages]
    reject_unless(set(roles) <= {"user", "assistant", "system"}, "messages: unexpected role")
    reject_unless(roles[:1] == ["user"], 'messages: the first message must use the "user" role')
    reject_unless(roles[-1] != "assistant", "This model does not support assistant message prefill.")
    for index, role in enumerate(roles):
        is_placed = roles[index - 1] == "user" and roles[index + 1 : index + 2] in ([], ["assistant"])
        reject_unless(
            role != "system" or is_placed, f"messages.{index}: a system message must end a user turn"
        )


def _check_tool_pairs(messages: list[Json]) -> None:
    pending_calls: list[str] = []
    for index, message in enumerate(messages):
        blocks = message["content"]
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        leading = [block.get("tool_use_id") for block in blocks[: len(pending_calls)]]
        reject_unless(
            set(leading) == set(pending_calls) and (not pending_calls or message["role"] == "user"),
            f"messages.{index - 1}: `tool_use` ids were found without `tool_result` blocks immediately after",
        )
        reject_unless(
            len(answered) == len(pending_calls),
            f"messages.{index}: unexpected `tool_use_id` found in `tool_result` blocks",
        )
        pending_calls = [block["id"] for block in blocks if block["type"] == "tool_use"]


def _check_cache_control(blocks: list[Json]) -> None:
    marked = [block for block in blocks if block.get("cache_control")]
    reject_unless(
        len(marked) <= MAX_CACHE_MARKERS, "A maximum of 4 blocks with cache_control may be provided."
    )
    reject_unless(
        not any(map(thinking.is_thinking, marked)), "cache_control cannot be set for thinking blocks"
    )


def _add_tools(prompt: Prompt, tools: list[Json]) -> None:
    for tool in tools:
        prompt.add("tool", canonical(_without_cache_control(tool)), tool["name"])


def _add_block(prompt: Prompt, kind: PartKind, block: Json) -> None:
    match block["type"]:
        case "text":
            reject_unless(
                block["text"].strip(), "messages: text content blocks must contain non-whitespace text"
            )
            prompt.add(kind, block["text"])
        case "thinking":
            prompt.add("thinking", block["thinking"])
        case "tool_use":
            prompt.add("call", canonical(block["input"]), block["name"])
        case "tool_result":
            for inner in _blocks(block.get("content") or []):
                _add_block(prompt, "result", inner)


def _split_into_deltas(block: Json) -> tuple[Json, list[Json]]:
    """The fields that a block starts without, and the deltas that fill them."""
    if block["type"] == "text":
        return {"text": ""}, [
            {"type": "text_delta", "text": delta_text} for delta_text in split_in_two(block["text"])
        ]
    if block["type"] == "tool_use":
        pieces = split_in_two(json.dumps(block["input"]))
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
    return {"thinking": "", "signature": ""}, [
        {"type": "thinking_delta", "thinking": block["thinking"]},
        {"type": "signature_delta", "signature": block["signature"]},
    ]
