"""The mock provider rejects what it claims to reject. Otherwise the tests against it would show nothing."""

from copy import deepcopy

import pytest

from support.conversation import Conversation, ScriptedModel
from support.sdk_agents import AGENTS
from testkit.provider import chat, gemini, messages, responses
from testkit.provider.conversation import InvalidRequest
from testkit.provider.mock import MockProvider

# Only the newer Claude checks that thinking still follows the history that it was signed with.
MODELS = {
    "claude": (messages, "anthropic", "claude-fable-5-2", "messages"),
    "older claude": (messages, "anthropic", "claude-sonnet-4-5", "messages"),
    "chat": (chat, "chat", "gpt-4o", "messages"),
    "responses": (responses, "responses", "gpt-5", "input"),
    "gemini": (gemini, "gemini", "gemini-3.8-flash", "contents"),
}
MARKER = {"cache_control": {"type": "ephemeral"}}


def without_thinking(*positions):
    def edit(history):
        for index in positions:
            history[index]["content"].pop(0)

    return edit


def mark_all(history):
    for message in history:
        message["content"][-1].update(MARKER)


def put_text_first(history):
    history[2]["content"].insert(0, {"type": "text", "text": "Here."})


def shorten_result(history):
    history[2]["content"][0]["content"] = "short"


INVALID_EDITS = [
    ("claude", shorten_result, "bound to a different conversation"),
    ("claude", without_thinking(3), "bound to a different conversation"),
    ("older claude", lambda history: history[1]["content"][0].update(thinking="Hm."), "Invalid `signature`"),
    ("older claude", without_thinking(-2), "must start with a thinking block"),
    ("older claude", lambda history: history.pop(2), "without `tool_result` blocks"),
    ("older claude", put_text_first, "without `tool_result` blocks"),
    ("older claude", lambda history: history.pop(1), "unexpected `tool_use_id`"),
    ("older claude", lambda history: history.pop(0), "first message"),
    ("older claude", lambda history: history.pop(), "prefill"),
    (
        "older claude",
        lambda history: history.insert(2, {"role": "system", "content": "Hm."}),
        "system message",
    ),
    ("older claude", lambda history: history[0].update(content=[]), "non-empty content"),
    ("older claude", lambda history: history[0].update(content=" "), "non-whitespace"),
    ("older claude", mark_all, "maximum of 4"),
    ("older claude", lambda history: history[1]["content"][0].update(MARKER), "thinking blocks"),
    ("chat", lambda history: history.pop(3), "must be followed by tool messages"),
    ("chat", lambda history: history.pop(), "must be followed by tool messages"),
    ("chat", lambda history: history.pop(2), "must be a response"),
    ("chat", lambda history: history[1].update(content=""), "must have content"),
    ("responses", lambda history: history.pop(4), "No tool output found"),
    ("responses", lambda history: history.pop(3), "No tool call found"),
    ("responses", lambda history: history.pop(1), "required 'reasoning' item"),
    ("responses", lambda history: history.insert(2, history[0]), "required following item"),
    ("responses", lambda history: history[1].update(encrypted_content="x"), "encrypted content"),
    ("responses", lambda history: history[2].update(role="user"), "Expected 'input_text'"),
    ("gemini", lambda history: history.pop(0), "function call turn comes immediately after"),
    ("gemini", lambda history: history[6]["parts"].pop(), "number of function response parts"),
    ("gemini", lambda history: history[1]["parts"][1].pop("thoughtSignature"), "missing a thought_signature"),
    ("gemini", lambda history: history[1]["parts"][1]["functionCall"].update(args={}), "Corrupted"),
    ("gemini", lambda history: history[2]["parts"][0]["functionResponse"].update(response=""), "an object"),
    ("gemini", lambda history: history[0]["parts"][0].update(text=""), "must have a text"),
]
ALLOWED_EDITS = {
    "thinking left out from the start": ("claude", without_thinking(1, 3)),
    "thinking left out from the end": ("claude", without_thinking(-2)),
    "a new cache marker": ("claude", lambda history: history[0]["content"][0].update(MARKER)),
    "a shorter result": ("older claude", shorten_result),
}


@pytest.fixture(scope="module")
def parse_edited():
    """Parses the fifth request of an SDK's conversation, after an edit of its history."""
    requests = {}
    for name, (_, agent, model, _) in MODELS.items():
        provider = MockProvider(ScriptedModel())
        with provider.serve() as url:
            Conversation(AGENTS[agent](model, streams=False)).run(url, n_turns=5)
        requests[name] = provider.accepted[-1].prompt.request

    def parse(name, edit):
        api, _, _, history = MODELS[name]
        request = deepcopy(requests[name])
        edit(request[history])
        return api.parse(request)

    return parse


@pytest.mark.parametrize(("name", "edit", "message"), INVALID_EDITS)
def test_rejects_a_broken_history(parse_edited, name, edit, message):
    with pytest.raises(InvalidRequest, match=message):
        parse_edited(name, edit)


@pytest.mark.parametrize("edit", ALLOWED_EDITS)
def test_accepts_an_edit_that_the_api_allows(parse_edited, edit):
    assert len(parse_edited(*ALLOWED_EDITS[edit]).texts("result")) == 5
