"""Checks of the requests that reach a provider through the proxy."""

import json
from collections.abc import Iterator, Sequence
from itertools import pairwise

from support.conversation import TASK, Conversation
from support.freeboard import Freeboard
from support.sdk_agents import SYSTEM, TOOL
from testkit.freeboard import NOTICE_PREFIX
from testkit.provider.conversation import Prompt, Turn


def is_cut(prompt: Prompt) -> bool:
    return any(NOTICE_PREFIX in part.text for part in prompt.parts)


def n_prefix_changes(turns: Sequence[Turn]) -> int:
    """How often a request did not start with the one before it, which is what a prompt cache needs."""
    histories = [turn.prompt.history for turn in turns]
    return sum(later[: len(earlier)] != earlier for earlier, later in pairwise(histories))


def assert_essentials_kept(prompt: Prompt, conversation: Conversation, n_answers: int) -> None:
    """`prompt` is the request that followed the conversation's first `n_answers` answers."""
    answers = conversation.answers[:n_answers]
    assert prompt.texts("system")[0] == SYSTEM
    assert [part.name for part in prompt.parts if part.kind == "tool"] == [TOOL["name"]]

    n_user_messages = 1 + sum(not answer.calls for answer in answers)
    user_text = "\n".join(prompt.texts("user"))
    assert user_text.startswith(TASK)
    assert [text for text in conversation.user_messages[:n_user_messages] if text not in user_text] == []

    made = [arguments for answer in answers for arguments in answer.calls.values()]
    kept = [json.loads(text) for text in prompt.texts("call")]
    assert kept == made[len(made) - len(kept) :], "calls are dropped whole and oldest first"
    if answers:
        latest = answers[-1]
        assert prompt.texts("assistant")[-1] == latest.text
        assert len(kept) >= len(latest.calls)


def assert_nothing_lost(
    prompt: Prompt, conversation: Conversation, n_answers: int, freeboard: Freeboard
) -> None:
    """Every result and every answer is in the prompt, or can be read back exactly by a handle in it."""
    answers = conversation.answers[:n_answers]
    n_results = sum(len(answer.calls) for answer in answers)
    sent = [part.text for part in prompt.parts]
    found = "\n".join(text for whole in [*sent, *freeboard.read_back(sent)] for text in _texts_in(whole))
    expected = [*conversation.results[:n_results], *(answer.text for answer in answers)]
    assert [text[:40] for text in expected if text not in found] == []


def _texts_in(value: object) -> Iterator[str]:
    """A text and, if it is JSON, the strings in it: whole turns are stored as they were sent."""
    if isinstance(value, str):
        yield value
        try:
            value = json.loads(value)
        except ValueError:
            return
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for member in value:
            yield from _texts_in(member)
