"""How servers say that a prompt is too long. The wordings are those that their users have reported."""

from typing import NamedTuple

from testkit.provider import chat, gemini, messages, responses
from testkit.provider.api import Api
from testkit.provider.conversation import Json


class OverflowFormat(NamedTuple):
    api: Api
    template: str
    # Replaces members of the API's error object.
    fields: Json
    counts_output_limit: bool = False

    def tokens_needed(self, used: int, max_output_tokens: int) -> int:
        return used + max_output_tokens if self.counts_output_limit else used

    def error(self, used: int, max_output_tokens: int, window: int) -> Json:
        message = self.template.format(
            used=used,
            reply=max_output_tokens,
            total=used + max_output_tokens,
            window=window,
            min_used=window - max_output_tokens + 1,
            min_total=window + 1,
        )
        error = self.api.error(message)
        return error | {"error": error["error"] | self.fields}


_EXCEEDED = {"code": "context_length_exceeded"}

# The first of each API is its default.
OVERFLOW_FORMATS = {
    "anthropic": OverflowFormat(messages, "prompt is too long: {used} tokens > {window} maximum", {}),
    "anthropic with the reply": OverflowFormat(
        messages,
        "input length and `max_tokens` exceed context limit: {used} + {reply} > {window}, decrease input "
        "length or `max_tokens` and try again",
        {},
        counts_output_limit=True,
    ),
    "chat": OverflowFormat(
        chat,
        "This model's maximum context length is {window} tokens. However, your messages resulted in {used} "
        "tokens. Please reduce the length of the messages.",
        _EXCEEDED,
    ),
    "chat with an input cap": OverflowFormat(
        chat,
        "Input tokens exceed the configured limit of {window} tokens. Your messages resulted in {used} "
        "tokens. Please reduce the length of the messages.",
        _EXCEEDED,
    ),
    # Its "at least" is the smallest size that overflows, and says nothing of the real one.
    "vllm": OverflowFormat(
        chat,
        "This model's maximum context length is {window} tokens. However, you requested {reply} output "
        "tokens and your prompt contains at least {min_used} input tokens, for a total of at least "
        "{min_total} tokens.",
        {"type": "BadRequestError", "param": "input_tokens", "code": 400},
        counts_output_limit=True,
    ),
    "openrouter": OverflowFormat(
        chat,
        "This endpoint's maximum context length is {window} tokens. However, you requested about {total} "
        "tokens ({used} of text input, {reply} in the output). Please reduce the length of either one.",
        {"code": 400},
        counts_output_limit=True,
    ),
    "responses": OverflowFormat(
        responses,
        "Your input exceeds the context window of this model. Please adjust your input and try again.",
        _EXCEEDED,
    ),
    "gemini": OverflowFormat(
        gemini, "The input token count ({used}) exceeds the maximum number of tokens allowed ({window}).", {}
    ),
    "gemini without the count": OverflowFormat(
        gemini, "The input token count exceeds the maximum number of tokens allowed {window}.", {}
    ),
}


def default_overflow_format(api: Api) -> OverflowFormat:
    return next(overflow for overflow in OVERFLOW_FORMATS.values() if overflow.api is api)
