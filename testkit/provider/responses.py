"""OpenAI Responses, with the history in the request.

The items of one response share a serial in their ids, by which reasoning is tied to what follows it.
"""

import json
from collections.abc import Iterator

from testkit.provider.chat import KIND_BY_ROLE
from testkit.provider.conversation import (
    Call,
    Json,
    PartKind,
    Prompt,
    Turn,
    canonical,
    digest,
    reject_unless,
    split_in_two,
)
from testkit.provider.events import named_event

ROUTE = r"/v1/responses(?P<compacts>/compact)?"
KEY_HEADERS = ["authorization"]

MIN_OUTPUT_TOKENS = 16

Event = tuple[str, Json]


def parse(request: Json) -> Prompt:
    reject_unless(not request.get("previous_response_id"), "Previous response not found.")
    limit = request.get("max_output_tokens")
    reject_unless(
        limit is None or limit >= MIN_OUTPUT_TOKENS, "Invalid 'max_output_tokens': below minimum value."
    )
    unknown = {"max_output_tokens", "store", "stream"} & set(request)
    reject_unless(not (request.get("compacts") and unknown), f"Unknown parameters: {unknown}")
    items = request["input"]
    reject_unless(items, "Invalid 'input': it is empty.")
    history = [{"role": "user", "content": items}] if isinstance(items, str) else items
    _check_tool_pairs(history)
    _check_reasoning(history)

    wants_thinking = "reasoning.encrypted_content" in request.get("include", [])
    prompt = Prompt(request["model"], limit or 0, wants_thinking, history=history)
    for tool in request.get("tools", []):
        prompt.add("tool", canonical(tool), tool.get("name", tool["type"]))
    if request.get("instructions"):
        prompt.add("system", request["instructions"])
    for item in history:
        _add_item(prompt, item)
    return prompt


def response(turn: Turn) -> Json:
    output: list[Json] = []
    if turn.prompt.wants_thinking:
        item_id = f"rs_{turn.serial}"
        summary = [{"type": "summary_text", "text": turn.thought}]
        reasoning = {"id": item_id, "summary": summary, "encrypted_content": digest(item_id)}
        output.append({"type": "reasoning"} | reasoning)
    if turn.reply.text:
        content = [{"type": "output_text", "text": turn.reply.text, "annotations": []}]
        message = {"id": f"msg_{turn.serial}", "role": "assistant", "status": "completed", "content": content}
        output.append({"type": "message"} | message)
    for index, call in enumerate(turn.reply.calls):
        output.append(_call_item(call, f"{turn.serial}_{index}"))
    if turn.prompt.wants_thinking:
        # So that a later request shows which items came with reasoning.
        output = [output[0], *(item | {"id": f"{item['id']}_reasoned"} for item in output[1:])]
    usage = {
        "input_tokens": turn.usage.prompt_tokens,
        "input_tokens_details": {"cached_tokens": turn.usage.cache_read_tokens},
        "output_tokens": turn.usage.output_tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": turn.usage.total_tokens,
    }
    if turn.prompt.request.get("compacts"):
        item = {"type": "compaction", "id": f"cmp_{turn.serial}", "encrypted_content": digest(turn.serial)}
        return {
            "id": f"resp_{turn.serial}",
            "object": "response.compaction",
            "output": [item],
            "usage": usage,
        }
    final_fields = {"model": turn.prompt.model, "status": "completed", "output": output, "usage": usage}
    return _pending_response(f"resp_{turn.serial}") | final_fields


def stream(turn: Turn) -> Iterator[bytes]:
    completed = response(turn)
    events = _opening_events(completed["id"])
    for index, item in enumerate(completed["output"]):
        events += [(name, {"output_index": index} | data) for name, data in _item_events(item)]
    return _numbered([*events, ("response.completed", {"response": completed})])


def error(message: str) -> Json:
    return {"error": {"message": message, "type": "invalid_request_error", "param": "input", "code": None}}


def error_stream(error: Json) -> Iterator[bytes]:
    cause = {key: error["error"][key] for key in ("code", "message")}
    failed: Json = _pending_response("resp_failed") | {"status": "failed", "error": cause}
    return _numbered(
        [*_opening_events(failed["id"]), ("error", error), ("response.failed", {"response": failed})]
    )


def _call_item(call: Call, serial: str) -> Json:
    item = {"call_id": f"call_{serial}", "name": call.name, "status": "completed"}
    if call.namespace:
        item["namespace"] = call.namespace
    if call.input:
        return {"type": "custom_tool_call", "id": f"ctc_{serial}", "input": call.input} | item
    return {"type": "function_call", "id": f"fc_{serial}", "arguments": json.dumps(call.arguments)} | item


def _check_tool_pairs(items: list[Json]) -> None:
    pending_calls: set[str] = set()
    for item in items:
        kind = item.get("type", "message")
        call_id = item.get("call_id", "")
        if call_id and kind.endswith("_call"):
            pending_calls.add(call_id)
        elif kind.endswith("_call_output"):
            reject_unless(
                call_id in pending_calls,
                f"No tool call found for function call output with call_id {call_id}.",
            )
            pending_calls.remove(call_id)
    reject_unless(
        not pending_calls, f"No tool output found for function call {min(pending_calls, default='')}."
    )


def _check_reasoning(items: list[Json]) -> None:
    ids = [item.get("id") or "" for item in items]
    for index, (item, item_id) in enumerate(zip(items, ids, strict=True)):
        provided = f"Item '{item_id}' of type '{item.get('type')}' was provided without its required"
        if item.get("type") == "reasoning":
            reject_unless(item["encrypted_content"] == digest(item_id), "The encrypted content is not valid.")
            following = ids[index + 1] if index + 1 < len(ids) else ""
            reject_unless(_reasoning_of(following) == item_id, f"{provided} following item.")
        elif reasoning := _reasoning_of(item_id):
            reject_unless(reasoning in ids[:index], f"{provided} 'reasoning' item: '{reasoning}'.")


def _reasoning_of(item_id: str) -> str | None:
    return f"rs_{item_id.split('_')[1]}" if item_id.endswith("_reasoned") else None


def _add_item(prompt: Prompt, item: Json) -> None:
    match item.get("type", "message"):
        case "message":
            reject_unless(item["content"], "Invalid 'content': a message must have content.")
            reject_unless(item["role"] != "tool", "Invalid value: 'tool'.")
            _add_content(prompt, KIND_BY_ROLE[item["role"]], item["content"])
        case "reasoning":
            prompt.add("thinking", "".join(part["text"] for part in item["summary"]))
        case "function_call":
            prompt.add("call", item["arguments"], item["name"])
        case "custom_tool_call":
            prompt.add("call", item["input"], item["name"])
        case "function_call_output" | "custom_tool_call_output":
            _add_content(prompt, "result", item["output"])
        case _:
            prompt.add("system", canonical(item))


def _add_content(prompt: Prompt, kind: PartKind, content: str | list[Json]) -> None:
    text_type = "output_text" if kind == "assistant" else "input_text"
    if isinstance(content, str):
        content = [{"type": text_type, "text": content}]
    for part in content:
        if "text" in part:
            reject_unless(
                part["type"] == text_type, f"Invalid value: '{part['type']}'. Expected '{text_type}'."
            )
            prompt.add(kind, part["text"])


def _pending_response(response_id: str) -> Json:
    pending: Json = {"status": "in_progress", "error": None, "output": [], "usage": None}
    return {"id": response_id, "object": "response", "created_at": 0, "model": "mock"} | pending


def _opening_events(response_id: str) -> list[Event]:
    return [
        (f"response.{status}", {"response": _pending_response(response_id)})
        for status in ("created", "in_progress")
    ]


def _item_events(item: Json) -> Iterator[Event]:
    blanks: dict[str, Json] = {"message": {"content": []}, "function_call": {"arguments": ""}}
    yield "response.output_item.added", {"item": item | blanks.get(item["type"], {})}
    item_fields = {"item_id": item["id"]}
    for index, part in enumerate(item.get("content", [])):
        part_fields = item_fields | {"content_index": index}
        yield "response.content_part.added", part_fields | {"part": part | {"text": ""}}
        for delta_text in split_in_two(part["text"]):
            yield "response.output_text.delta", part_fields | {"delta": delta_text, "logprobs": []}
        yield "response.output_text.done", part_fields | {"text": part["text"], "logprobs": []}
        yield "response.content_part.done", part_fields | {"part": part}
    if item["type"] == "function_call":
        for delta_text in split_in_two(item["arguments"]):
            yield "response.function_call_arguments.delta", item_fields | {"delta": delta_text}
        yield "response.function_call_arguments.done", item_fields | {"arguments": item["arguments"]}
    yield "response.output_item.done", {"item": item}


def _numbered(events: list[Event]) -> Iterator[bytes]:
    for number, (name, data) in enumerate(events):
        yield named_event(name, sequence_number=number, **data)
