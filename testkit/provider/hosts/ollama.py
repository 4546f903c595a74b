"""Ollama's `/api/chat`. Unlike the real server, it refuses what is too long or out of order."""

import json
from dataclasses import dataclass

from testkit.http.messages import Request, Response, json_response
from testkit.provider.conversation import InvalidRequest, Json, reject_unless
from testkit.provider.hosts.inner import ask, stream_of
from testkit.provider.mock import MockProvider


@dataclass
class Ollama:
    provider: MockProvider

    def __call__(self, request: Request) -> Response:
        if request.path != "/api/chat":
            return json_response(404, {"error": "There is no such route."})
        body = json.loads(request.body)
        try:
            status, [answer] = ask(self.provider, "/v1/chat/completions", _to_chat(body))
        except InvalidRequest as error:
            self.provider.validation_errors.append(str(error))
            return json_response(400, {"error": str(error)})
        streams = body.get("stream", True)
        if status != 200:
            lines = [{"error": answer["error"]["message"]}]
            if not (streams and self.provider.overflows_inside_streams):
                return json_response(status, lines[0])
        elif streams:
            last = _from_chat(answer)
            empty = {"role": "assistant", "content": ""}
            first: Json = {"message": last["message"], "done": False}
            lines = [first, last | {"message": empty}]
        else:
            return json_response(200, _from_chat(answer))
        return stream_of("application/x-ndjson", (f"{json.dumps(line)}\n".encode() for line in lines))


def _to_chat(request: Json) -> Json:
    """Calls have no ids here. Their results follow them in the same order."""
    messages = []
    unanswered: list[Json] = []
    for message in request["messages"]:
        content = message.get("content", "")
        reject_unless(isinstance(content, str), "json: cannot unmarshal into Go struct field content")
        converted = {"role": message["role"], "content": content}
        if message["role"] == "tool":
            reject_unless(unanswered, "A result answers no call.")
            converted["tool_call_id"] = unanswered.pop(0)["id"]
        elif calls := message.get("tool_calls"):
            converted["tool_calls"] = [_call(index, call["function"]) for index, call in enumerate(calls)]
            unanswered = list(converted["tool_calls"])
        messages.append(converted)
    limit = request.get("options", {}).get("num_predict")
    tools = request.get("tools") or []
    return {"model": request["model"], "messages": messages, "tools": tools, "max_tokens": limit}


def _call(index: int, function: Json) -> Json:
    reject_unless(isinstance(function["arguments"], dict), "arguments must be an object")
    return {"id": str(index), "function": function | {"arguments": json.dumps(function["arguments"])}}


def _from_chat(completion: Json) -> Json:
    message = completion["choices"][0]["message"]
    functions = [call["function"] for call in message.get("tool_calls") or []]
    calls = [{"function": each | {"arguments": json.loads(each["arguments"])}} for each in functions]
    return {
        "message": {"role": "assistant", "content": message["content"] or "", "tool_calls": calls},
        "done": True,
        "done_reason": "stop",
        "prompt_eval_count": completion["usage"]["prompt_tokens"],
        "eval_count": completion["usage"]["completion_tokens"],
    }
