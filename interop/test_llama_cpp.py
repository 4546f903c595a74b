"""A real llama.cpp server with a small window, on each of its three APIs, with the official SDKs."""

import re
from urllib.parse import urlsplit

import pytest

from llama.server import MODEL, run_llama_server
from support.conversation import Conversation, ScriptedModel
from support.freeboard import Freeboard
from support.sdk_agents import AGENTS, API_ERRORS
from testkit.http.recorder import serve_recorder
from testkit.provider.mock import MockProvider

WINDOW = 1536
OVERFLOW = f"exceeds the available context size ({WINDOW} tokens)"
QUESTION = "What is the capital of France?"

each_api = pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
streaming_and_not = pytest.mark.parametrize("streams", [False, True], ids=["whole", "streamed"])


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("llama") / "log"


@pytest.fixture(scope="module")
def llama(log):
    with run_llama_server(WINDOW, log) as server:
        yield server.url


def agent_after(n_turns, api, streams):
    """The model is too small to call tools, so the mock plays the earlier turns."""
    agent = AGENTS[api](MODEL, streams, thinks=False, max_output_tokens=24)
    with MockProvider(ScriptedModel(n_sentences=1)).serve() as mock:
        Conversation(agent, entries_per_page=4).run(mock, n_turns)
    agent.add_user_message(QUESTION)
    return agent


def ask(agent, url):
    agent.connect(url)
    return agent.ask()


@each_api
def test_answers_a_short_conversation_directly(llama, api):
    assert "Paris" in ask(agent_after(1, api, streams=False), llama).text


@each_api
@streaming_and_not
def test_rejects_a_long_conversation_directly(llama, api, streams):
    with pytest.raises(API_ERRORS, match=re.escape(OVERFLOW)):
        ask(agent_after(29, api, streams), llama)


@each_api
@pytest.mark.parametrize(
    ("flags", "streams", "overflows"),
    [(["--window", WINDOW], False, False), ([], True, False), (["--window", 4 * WINDOW], True, True)],
    ids=["window given", "window asked for", "window too large"],
)
def test_answers_it_through_the_proxy(llama, log, tmp_path, api, flags, streams, overflows):
    logged_before = log.stat().st_size
    exchanges = []
    with (
        serve_recorder(urlsplit(llama).port, exchanges) as upstream,
        Freeboard(tmp_path).run_llm_proxy(upstream, *flags) as url,
    ):
        answer = ask(agent_after(29, api, streams), url)
    # What a model this small answers depends on the handles in the request, which are random.
    assert answer.text
    assert QUESTION in str(exchanges[-1].request)
    assert WINDOW / 4 < answer.prompt_tokens < WINDOW
    assert (OVERFLOW.encode() in log.read_bytes()[logged_before:]) == overflows


def test_a_template_that_demands_alternating_roles_takes_what_is_cut(tmp_path):
    def long_run():
        agent = AGENTS["chat"](MODEL, False, thinks=False, max_output_tokens=24)
        with MockProvider(ScriptedModel(n_sentences=6)).serve() as mock:
            Conversation(agent, entries_per_page=4).run(mock, 29)
        return agent

    with run_llama_server(WINDOW, tmp_path / "log", templates=["strict.jinja", "template.jinja"]) as server:
        with pytest.raises(API_ERRORS, match="roles must alternate"):
            ask(agent_after(1, "chat", streams=False), server.url)
        with pytest.raises(API_ERRORS, match=re.escape(OVERFLOW)):
            ask(long_run(), server.url)
        with Freeboard(tmp_path).run_llm_proxy(server.url) as url:
            assert WINDOW / 4 < ask(long_run(), url).prompt_tokens < WINDOW
