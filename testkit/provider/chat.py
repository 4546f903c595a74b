"""OpenAI Chat Completions."""

import json
from collections.abc import Iterator

from testkit.provider.conversation import Json, PartKind, Prompt, Turn, canonical, reject_unless, split_in_two
from testkit.provider.events import data_event

ROUTE = r"/v1/chat/completions"
KEY_HEADERS = ["authorization"]

KIND_BY_ROLE: dict[str, PartKind] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "result",
}
MISSING_RESULT = (
    "An assistant message with 'tool_calls' must be followed by tool messages responding to each "
    "'tool_call_id'."
)
ORPHAN_RESULT = "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'."


def parse(request: Json) -> Prompt:
    limit = request.get("max_completion_tokens", request.get("max_tokens"))
    reject_unless(limit is None or limit >= 1, "Invalid 'max_tokens': integer below minimum value.")
    prompt = Prompt(request["model"], limit or 0, history=request["messages"])
    reject_unless(prompt.history, "Invalid 'messages': empty array.")
    for tool in request.get("tools", []):
        prompt.add("tool", canonical(tool["function"]), tool["function"]["name"])
    pending_calls: set[str] = set()
    for message in prompt.history:
        if message["role"] == "tool":
            reject_unless(message["tool_call_id"] in pending_calls, ORPHAN_RESULT)
            pending_calls.remove(message["tool_call_id"])
        else:
            reject_unless(not pending_calls, MISSING_RESULT)
            pending_calls = {call["id"] for call in message.get("tool_calls") or []}
        _add_message(prompt, message)
    reject_unless(not pending_calls, MISSING_RESULT)
    return prompt


def response(turn: Turn) -> Json:
    message: Json = {"role": "assistant", "content": turn.reply.text or None}
    if turn.reply.calls:
        message["tool_calls"] = _calls(turn)
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(turn)}
    return _envelope(turn, "chat.completion") | {"choices": [choice], "usage": _usage(turn)}


def stream(turn: Turn) -> Iterator[bytes]:
    envelope = _envelope(turn, "chat.completion.chunk")

    def chunk(delta: Json, finish_reason: str | None = None) -> bytes:
        return data_event(
            envelope | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}
        )

    yield chunk({"role": "assistant"})
    for delta_text in split_in_two(turn.reply.text):
        yield chunk({"content": delta_text})
    for index, call in enumerate(_calls(turn)):
        function = call["function"]
        yield chunk({"tool_calls": [call | {"index": index, "function": function | {"arguments": ""}}]})
        for delta_text in split_in_two(function["arguments"]):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": delta_text}}]})
    yield chunk({}, _finish_reason(turn))
    if turn.prompt.request.get("stream_options", {}).get("include_usage"):
        yield data_event(envelope | {"choices": [], "usage": _usage(turn)})
    yield b"data: [DONE]\n\n"


def error(message: str) -> Json:
    return {"error": {"message": message, "type": "invalid_request_error", "param": "messages", "code": None}}


def error_stream(error: Json) -> Iterator[bytes]:
    yield data_event(error)


def _add_message(prompt: Prompt, message: Json) -> None:
    content = message.get("content")
    calls = message.get("tool_calls")
    reject_unless(calls != [], "Invalid 'tool_calls': empty array.")
    reject_unless(
        content or calls or message["role"] == "tool", "Invalid 'content': a message must have content."
    )
    kind = KIND_BY_ROLE[message["role"]]
    if isinstance(content, str):
        content = [{"type": "text", "text": content}]
    for part in content or []:
        if part["type"] == "text":
            prompt.add(kind, part["text"])
    for call in calls or []:
        prompt.add("call", call["function"]["arguments"], call["function"]["name"])


def _calls(turn: Turn) -> list[Json]:
    return [
        {
            "id": f"call_{turn.serial}_{index}",
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
        }
        for index, call in enumerate(turn.reply.calls)
    ]


def _envelope(turn: Turn, kind: str) -> Json:
    return {"id": f"chatcmpl-{turn.serial}", "object": kind, "created": 0, "model": turn.prompt.model}


def _finish_reason(turn: Turn) -> str:
    return "tool_calls" if turn.reply.calls else "stop"


def _usage(turn: Turn) -> Json:
    return {
        "prompt_tokens": turn.usage.prompt_tokens,
        "prompt_tokens_details": {"cached_tokens": turn.usage.cache_read_tokens},
        "completion_tokens": turn.usage.output_tokens,
        "total_tokens": turn.usage.total_tokens,
    }
