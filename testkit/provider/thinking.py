"""Anthropic's signed thinking.

A signature has three fields: a digest of the thought, one of all that came before it apart from thinking,
and the first field of the thinking before it. Every model checks the first, and some check all three.
"""

from itertools import takewhile

from testkit.provider.conversation import Json, Prompt, digest, reject_unless

MODELS_THAT_CHECK_PREFIX = ("claude-fable-5", "claude-mythos-5", "claude-opus-5-", "claude-sonnet-5-")


def is_thinking(block: Json) -> bool:
    return block.get("type") == "thinking"


def signed_block(thought: str, prompt: Prompt) -> Json:
    earlier = [block for message in prompt.history for block in message["content"] if is_thinking(block)]
    follows = digest(earlier[-1]["thinking"]) if earlier else ""
    signature = f"{digest(thought)}.{_prefix_digests(prompt)[-1]}.{follows}"
    return {"type": "thinking", "thinking": thought, "signature": signature}


def check(prompt: Prompt) -> None:
    checks_prefix = prompt.model.startswith(MODELS_THAT_CHECK_PREFIX)
    previous = None
    for index, (message, prefix) in enumerate(zip(prompt.history, _prefix_digests(prompt), strict=False)):
        for block in filter(is_thinking, message["content"]):
            invalid = f"messages.{index}.content.0: Invalid `signature` in `thinking` block."
            own, bound_to, follows = block["signature"].split(".")
            reject_unless(own == digest(block["thinking"]), invalid)
            # The first may follow any: thinking can be left out from the start, never from the middle.
            is_in_place = bound_to == prefix and previous in (None, follows)
            reject_unless(
                is_in_place or not checks_prefix, f"{invalid} The block is bound to a different conversation."
            )
            previous = own
    if prompt.wants_thinking and not checks_prefix:
        _check_call_being_answered(prompt.history)


def _check_call_being_answered(history: list[Json]) -> None:
    replies = [message["content"] for message in history if message["role"] == "assistant"]
    if replies and any(block["type"] == "tool_use" for block in replies[-1]):
        reject_unless(
            is_thinking(replies[-1][0]), "a final `assistant` message must start with a thinking block"
        )


def _prefix_digests(prompt: Prompt) -> list[str]:
    """A digest of what comes before each message, and last one of the whole prompt."""
    prefixes = [digest(*takewhile(lambda part: part.kind in ("tool", "system"), prompt.parts))]
    for message in prompt.history:
        content_blocks = [block for block in message["content"] if not is_thinking(block)]
        prefixes.append(digest(prefixes[-1], message["role"], content_blocks))
    return prefixes
