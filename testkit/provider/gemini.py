"""Gemini's generateContent and streamGenerateContent."""

import re
from collections.abc import Iterator

from testkit.provider.conversation import Json, Prompt, Turn, canonical, digest, reject_unless, split_in_two
from testkit.provider.events import data_event

# Vertex AI has the second form.
ROUTE = (
    r"/(?:v1|v1beta|v1beta1/publishers/google)/models/(?P<model>[^/:]+)"
    r":(?:generateContent|(?P<stream>streamGenerateContent))"
)
KEY_HEADERS = ["x-goog-api-key"]

MODELS_THAT_NEED_SIGNATURES = re.compile(r"gemini-[3-9]")
SKIP_VALIDATION_SIGNATURE = "skip_thought_signature_validator"


def parse(request: Json) -> Prompt:
    limit = request.get("generationConfig", {}).get("maxOutputTokens")
    reject_unless(limit is None or limit >= 1, "max_output_tokens must be positive.")
    prompt = Prompt(request["model"], limit or 0, history=request["contents"])
    reject_unless(prompt.history, "contents is not specified")
    _check_turns(prompt.history)
    _check_signatures(prompt)
    for tool in request.get("tools", []):
        for declaration in tool.get("functionDeclarations", []):
            prompt.add("tool", canonical(declaration), declaration["name"])
    for part in request.get("systemInstruction", {}).get("parts", []):
        prompt.add("system", part["text"])
    for content in prompt.history:
        for part in content["parts"]:
            _add_part(prompt, content["role"], part)
    return prompt


def response(turn: Turn) -> Json:
    texts = [{"text": turn.reply.text}] if turn.reply.text else []
    return _chunk(turn, [*texts, *_calls(turn)], is_last=True)


def stream(turn: Turn) -> Iterator[bytes]:
    for delta_text in split_in_two(turn.reply.text):
        yield data_event(_chunk(turn, [{"text": delta_text}], is_last=False))
    yield data_event(_chunk(turn, _calls(turn) or [{"text": ""}], is_last=True))


def error(message: str) -> Json:
    return {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}


def error_stream(error: Json) -> Iterator[bytes]:
    yield data_event(error)


def _members(content: Json, kind: str) -> list[Json]:
    return [part[kind] for part in content["parts"] if kind in part]


def _check_turns(contents: list[Json]) -> None:
    before: Json = {"role": None, "parts": []}
    for content in contents:
        reject_unless(content["role"] in ("user", "model"), "Please use a valid role: user, model.")
        reject_unless(content["parts"], "contents.parts must not be empty.")
        reject_unless(
            not _members(content, "functionCall") or (before["role"], content["role"]) == ("user", "model"),
            "Please ensure that function call turn comes immediately after a user turn or after a function "
            "response turn.",
        )
        asked = [(call["name"], call.get("id")) for call in _members(before, "functionCall")]
        answered = [(result["name"], result.get("id")) for result in _members(content, "functionResponse")]
        reject_unless(
            asked == answered,
            "Please ensure that the number of function response parts is equal to the number of function "
            "call parts of the function call turn.",
        )
        before = content
    reject_unless(before["role"] == "user", "Please ensure that multiturn requests end with a user role.")


def _check_signatures(prompt: Prompt) -> None:
    """The current turn starts at the user's last text that comes without a function response."""
    is_needed = bool(MODELS_THAT_NEED_SIGNATURES.match(prompt.model))
    for content in reversed(prompt.history):
        if content["role"] == "user" and not _members(content, "functionResponse"):
            is_needed = False
        if first := next((part for part in content["parts"] if "functionCall" in part), None):
            signature = first.get("thoughtSignature")
            reject_unless(signature or not is_needed, "Function call is missing a thought_signature.")
            valid = (None, SKIP_VALIDATION_SIGNATURE, digest(first["functionCall"]))
            reject_unless(signature in valid, "Corrupted thought signature.")


def _add_part(prompt: Prompt, role: str, part: Json) -> None:
    if "functionCall" in part:
        prompt.add("call", canonical(part["functionCall"].get("args", {})), part["functionCall"]["name"])
    elif "functionResponse" in part:
        result = part["functionResponse"]["response"]
        reject_unless(
            isinstance(result, dict), "Invalid value at 'function_response.response': not an object."
        )
        values = list(result.values())
        is_one_text = len(values) == 1 and isinstance(values[0], str)
        prompt.add("result", values[0] if is_one_text else canonical(result))
    elif "text" in part:
        reject_unless(part["text"], "Unable to submit request because it must have a text parameter.")
        prompt.add("user" if role == "user" else "assistant", part["text"])


def _calls(turn: Turn) -> list[Json]:
    parts: list[Json] = [
        {"functionCall": {"id": f"call_{turn.serial}_{index}", "name": call.name, "args": call.arguments}}
        for index, call in enumerate(turn.reply.calls)
    ]
    # Of parallel calls only the first is signed. A digest happens to be valid base64.
    if parts:
        parts[0]["thoughtSignature"] = digest(parts[0]["functionCall"])
    return parts


def _chunk(turn: Turn, parts: list[Json], is_last: bool) -> Json:
    candidate: Json = {"index": 0, "content": {"role": "model", "parts": parts}}
    chunk: Json = {"candidates": [candidate], "modelVersion": turn.prompt.model}
    if is_last:
        candidate["finishReason"] = "STOP"
        chunk["usageMetadata"] = {
            "promptTokenCount": turn.usage.prompt_tokens,
            "cachedContentTokenCount": turn.usage.cache_read_tokens,
            "candidatesTokenCount": turn.usage.output_tokens,
            "totalTokenCount": turn.usage.total_tokens,
        }
    return chunk
