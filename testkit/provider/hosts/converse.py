"""Bedrock's Converse, to and from Anthropic's Messages."""

import json
from collections.abc import Iterator

from testkit.provider.conversation import InvalidRequest, Json, canonical, reject_unless


def to_messages(request: Json) -> Json:
    unknown = set(request) - {"messages", "system", "inferenceConfig", "toolConfig"}
    reject_unless(not unknown, f"extraneous keys: {unknown}")
    roles = [message["role"] for message in request["messages"]]
    reject_unless(
        all(role == ("user", "assistant")[index % 2] for index, role in enumerate(roles)),
        "A conversation must alternate between user and assistant roles.",
    )
    messages = [message | {"content": _blocks(message["content"])} for message in request["messages"]]
    tools = [tool["toolSpec"] for tool in request.get("toolConfig", {}).get("tools", [])]
    has_calls = any(block["type"] == "tool_use" for message in messages for block in message["content"])
    reject_unless(tools or not has_calls, "The toolConfig field must be defined when using toolUse blocks.")
    return {
        "max_tokens": request.get("inferenceConfig", {}).get("maxTokens", 4096),
        "system": _blocks(request.get("system", [])),
        "tools": tools,
        "messages": messages,
    }


def from_message(message: Json) -> Json:
    content = [
        {"text": block["text"]}
        if block["type"] == "text"
        else {"toolUse": {"toolUseId": block["id"], "name": block["name"], "input": block["input"]}}
        for block in message["content"]
    ]
    counts = message["usage"]
    usage = {
        "inputTokens": counts["input_tokens"],
        "cacheReadInputTokens": counts["cache_read_input_tokens"],
        "cacheWriteInputTokens": counts["cache_creation_input_tokens"],
        "outputTokens": counts["output_tokens"],
    }
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": message["stop_reason"],
        "usage": usage | {"totalTokens": sum(usage.values())},
        "metrics": {"latencyMs": 1},
    }


def events(response: Json) -> Iterator[tuple[str, Json]]:
    yield "messageStart", {"role": "assistant"}
    for index, block in enumerate(response["output"]["message"]["content"]):
        place = {"contentBlockIndex": index}
        delta = block
        if call := block.get("toolUse"):
            start = {"toolUse": {"toolUseId": call["toolUseId"], "name": call["name"]}}
            yield "contentBlockStart", {"start": start, **place}
            delta = {"toolUse": {"input": json.dumps(call["input"])}}
        yield "contentBlockDelta", {"delta": delta, **place}
        yield "contentBlockStop", place
    yield "messageStop", {"stopReason": response["stopReason"]}
    yield "metadata", {"usage": response["usage"], "metrics": response["metrics"]}


def _blocks(content: list[Json]) -> list[Json]:
    reject_unless(isinstance(content, list), "content must be a list of blocks")
    return [_block(block) for block in content if set(block) != {"cachePoint"}]


def _block(block: Json) -> Json:
    match list(block.items()):
        case [("text", str(text))]:
            return {"type": "text", "text": text}
        case [("json", dict(value))]:
            return {"type": "text", "text": canonical(value)}
        case [("toolUse", call)]:
            return {"type": "tool_use", "id": call["toolUseId"], "name": call["name"], "input": call["input"]}
        case [("toolResult", result)]:
            content = _blocks(result["content"])
            return {"type": "tool_result", "tool_use_id": result["toolUseId"], "content": content}
    raise InvalidRequest(f"A block must set exactly one known key, and this has {list(block)}.")
