"""The official Anthropic, OpenAI and Gemini SDKs, through `freeboard llm`, against the strict provider."""

from contextlib import suppress

import pytest

from support.conversation import Conversation, ScriptedModel
from support.freeboard import Freeboard
from support.prompt_checks import assert_essentials_kept, assert_nothing_lost, is_cut, n_prefix_changes
from support.sdk_agents import AGENTS, API_ERRORS
from testkit.provider.mock import API_KEY, APIS, MockProvider
from testkit.provider.overflows import OVERFLOW_FORMATS

WINDOW = 16_000
# Enough to fill the window nearly twice, and enough to fill it three times.
LONG = 40
VERY_LONG = 64
MAX_RETRIES = 3
OVERFLOW_PATTERN = r"prompt is too long|maximum context length|exceeds the (maximum number|context window)"

MODELS = {
    "anthropic": "claude-fable-5-2",
    "chat": "gpt-4o",
    "responses": "gpt-5",
    "gemini": "gemini-3.8-flash",
}
UNKNOWN_MODEL = "house-model"

each_api = pytest.mark.parametrize("api", MODELS)
streaming_and_not = pytest.mark.parametrize("streams", [False, True], ids=["whole", "streamed"])


@pytest.fixture
def provider():
    return MockProvider(ScriptedModel(), WINDOW)


@pytest.fixture
def upstream(provider):
    with provider.serve() as url:
        yield url
    assert provider.validation_errors == []


@pytest.fixture
def freeboard(tmp_path):
    return Freeboard(tmp_path)


@pytest.fixture
def oversized_conversation(provider, upstream):
    """Makes a conversation that is too long for the window before the proxy has seen any of it."""

    def make(api, model, streams):
        conversation = Conversation(AGENTS[api](model, streams))
        provider.window = 10 * WINDOW
        conversation.run(upstream, LONG)
        provider.window = WINDOW
        return conversation

    return make


def assert_conversation_intact(provider, conversation, freeboard):
    assert provider.validation_errors == []
    assert len(provider.accepted) == len(conversation.answers)
    for n_answers, (turn, answer) in enumerate(zip(provider.accepted, conversation.answers, strict=True)):
        assert_essentials_kept(turn.prompt, conversation, n_answers)
        assert (answer.text, answer.prompt_tokens) == (turn.reply.text, turn.usage.prompt_tokens)
    last = provider.accepted[-1].prompt
    assert is_cut(last)
    assert_nothing_lost(last, conversation, len(conversation.answers) - 1, freeboard)


@each_api
@streaming_and_not
def test_is_rejected_directly(provider, upstream, api, streams):
    conversation = Conversation(AGENTS[api](MODELS[api], streams))
    with pytest.raises(API_ERRORS, match=OVERFLOW_PATTERN):
        conversation.run(upstream, LONG)
    assert len(provider.overflowed) == 1
    assert n_prefix_changes(provider.accepted) == 0


@each_api
def test_is_rejected_directly_inside_a_stream(provider, upstream, api):
    provider.overflows_inside_streams = True
    with pytest.raises(API_ERRORS, match=OVERFLOW_PATTERN):
        Conversation(AGENTS[api](MODELS[api], streams=True)).run(upstream, LONG)


@pytest.mark.parametrize(("api", "model"), [*MODELS.items(), ("anthropic", "claude-sonnet-4-5")])
@streaming_and_not
def test_never_overflows_a_given_window(provider, upstream, freeboard, api, model, streams):
    conversation = Conversation(AGENTS[api](model, streams))
    # Twice, because a cut must outlast the process that made it.
    for _ in range(2):
        with freeboard.run_llm_proxy(upstream, "--window", WINDOW) as url:
            conversation.run(url, VERY_LONG // 2)
    assert provider.overflowed == []
    assert_conversation_intact(provider, conversation, freeboard)
    assert not is_cut(provider.accepted[10].prompt)
    assert 0 < n_prefix_changes(provider.accepted) <= VERY_LONG // 5
    assert conversation.answers[0].text not in provider.accepted[-1].prompt.texts("assistant"), (
        "no whole turn was dropped"
    )


@each_api
@streaming_and_not
@pytest.mark.parametrize("window", ["too large", "from the table", "unknown"])
def test_learns_the_window_as_the_conversation_grows(provider, upstream, freeboard, api, streams, window):
    conversation = Conversation(AGENTS[api](UNKNOWN_MODEL if window == "unknown" else MODELS[api], streams))
    with freeboard.run_llm_proxy(
        upstream, *(["--window", 4 * WINDOW] if window == "too large" else [])
    ) as url:
        conversation.run(url, LONG)
    assert 0 < len(provider.overflowed) <= MAX_RETRIES
    assert_conversation_intact(provider, conversation, freeboard)
    assert n_prefix_changes(provider.accepted) <= LONG // 5


@pytest.mark.parametrize("wording", OVERFLOW_FORMATS)
def test_learns_from_each_wording_of_an_overflow(
    provider, upstream, freeboard, oversized_conversation, wording
):
    provider.overflow_format = OVERFLOW_FORMATS[wording]
    api = dict(zip(APIS, AGENTS, strict=True))[provider.overflow_format.api]
    conversation = oversized_conversation(api, UNKNOWN_MODEL, streams=False)
    with freeboard.run_llm_proxy(upstream) as url:
        conversation.run(url, n_turns=3)
    assert 0 < len(provider.overflowed) <= MAX_RETRIES
    assert_conversation_intact(provider, conversation, freeboard)


@each_api
def test_learns_that_the_provider_counts_more(provider, upstream, freeboard, api):
    provider.token_ratio = 1.8
    conversation = Conversation(AGENTS[api](MODELS[api], streams=True))
    with freeboard.run_llm_proxy(upstream, "--window", WINDOW) as url:
        conversation.run(url, LONG)
    assert provider.overflowed == [], "the usage in the streams tells the count before any overflow does"
    assert_conversation_intact(provider, conversation, freeboard)


@pytest.mark.parametrize("model", [MODELS["responses"], UNKNOWN_MODEL])
def test_retries_an_overflow_inside_a_responses_stream(
    provider, upstream, freeboard, oversized_conversation, model
):
    provider.overflows_inside_streams = True
    conversation = oversized_conversation("responses", model, streams=True)
    with freeboard.run_llm_proxy(upstream) as url:
        conversation.run(url, n_turns=3)
    assert 0 < len(provider.overflowed) <= MAX_RETRIES
    assert_conversation_intact(provider, conversation, freeboard)


@pytest.mark.parametrize("api", ["anthropic", "chat", "gemini"])
def test_learns_from_an_overflow_inside_another_stream(
    provider, upstream, freeboard, oversized_conversation, api
):
    provider.overflows_inside_streams = True
    conversation = oversized_conversation(api, MODELS[api], streams=True)
    with freeboard.run_llm_proxy(upstream) as url:
        # These streams are not held back, so the client may see the first overflow. It must see no other.
        with suppress(*API_ERRORS):
            conversation.run(url)
        conversation.run(url, n_turns=3)
    assert len(provider.overflowed) == 1
    assert_conversation_intact(provider, conversation, freeboard)


# The overflow error of Responses has no numbers, so a single one does not reveal the window.
@pytest.mark.parametrize("api", ["anthropic", "chat", "gemini"])
def test_keeps_what_it_learned_but_not_the_key(provider, upstream, freeboard, oversized_conversation, api):
    conversation = oversized_conversation(api, UNKNOWN_MODEL, streams=False)
    with freeboard.run_llm_proxy(upstream) as url:
        conversation.run(url)
    provider.overflowed.clear()
    with freeboard.run_llm_proxy(upstream) as url:
        conversation.run(url, LONG // 2)
    assert provider.overflowed == []
    assert_conversation_intact(provider, conversation, freeboard)
    files = [path for path in freeboard.store.rglob("*") if path.is_file()]
    assert files and not any(API_KEY.encode() in path.read_bytes() for path in files)


@streaming_and_not
def test_thinking_recovers_from_a_lost_record(provider, upstream, freeboard, tmp_path_factory, streams):
    conversation = Conversation(AGENTS["anthropic"](MODELS["anthropic"], streams))
    with freeboard.run_llm_proxy(upstream, "--window", WINDOW) as url:
        conversation.run(url, LONG)
    turns_with_thinking = [
        turn for turn in provider.accepted if is_cut(turn.prompt) and turn.prompt.texts("thinking")
    ]
    assert turns_with_thinking, "thinking from after a cut stays"

    # The whole history fits, but some of its thinking was signed over a cut that nothing records.
    provider.window = 10 * WINDOW
    with Freeboard(tmp_path_factory.mktemp("home")).run_llm_proxy(
        upstream, "--window", provider.window
    ) as url:
        conversation.run(url, n_turns=4)
    assert len(provider.validation_errors) == 1
    assert "bound to a different conversation" in provider.validation_errors.pop()
    assert provider.accepted[-1].prompt.texts("thinking")


@each_api
@streaming_and_not
def test_a_giant_result_becomes_a_view(provider, upstream, freeboard, api, streams):
    conversation = Conversation(AGENTS[api](MODELS[api], streams))
    with freeboard.run_llm_proxy(upstream, "--window", WINDOW) as url:
        conversation.run(url, n_turns=4)
        small_results = list(conversation.results)
        conversation.entries_per_page = 3000
        conversation.run(url, n_turns=2)
    assert provider.overflowed == []
    assert_conversation_intact(provider, conversation, freeboard)
    assert provider.accepted[-1].prompt.texts("result")[:-1] == small_results, (
        "one giant result evicted the history"
    )


@each_api
@streaming_and_not
def test_what_cannot_fit_is_an_error_that_the_sdk_knows(provider, upstream, freeboard, api, streams):
    provider.script = ScriptedModel(n_sentences=WINDOW // 4)
    conversation = Conversation(AGENTS[api](MODELS[api], streams))
    with freeboard.run_llm_proxy(upstream, "--window", WINDOW) as url:
        conversation.run(url)
        with pytest.raises(API_ERRORS, match=OVERFLOW_PATTERN) as raised:
            conversation.run(url)
    assert (raised.value.code if api == "gemini" else raised.value.status_code) == 400
    if api in ("chat", "responses"):
        assert raised.value.code == "context_length_exceeded"
    assert len(provider.overflowed) <= 1, "there was nothing left to cut for a retry"
