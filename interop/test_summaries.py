"""A real model, in llama.cpp, writes the summary that `freeboard llm --summarize` puts in later requests."""

import json
import re

import pytest

from llama.server import MODEL, run_llama_server
from support.conversation import TASK, Conversation, ScriptedModel
from support.freeboard import Freeboard
from support.sdk_agents import AGENTS
from support.summaries import asks_for_summary, summaries_in
from testkit.http.recorder import serve_recorder
from testkit.provider import chat, messages, responses
from testkit.provider.mock import MockProvider

WINDOW = 1536
# A model this small goes on until it is cut off, which is no summary. So it is held to two lines of words,
# which are its own. The server applies this only to requests without tools.
GRAMMAR = r"""
root ::= line "\n" line
line ::= [A-Z] [a-z]{0,9} (" " [a-z]{1,10}){3,6} "."
"""

# The module that parses a request, and where the text of a response is.
APIS = {
    "chat": (chat, lambda response: response["choices"][0]["message"]["content"]),
    "responses": (responses, lambda response: response["output"][0]["content"][0]["text"]),
    "anthropic": (messages, lambda response: response["content"][0]["text"]),
}


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    with run_llama_server(WINDOW, tmp_path_factory.mktemp("llama") / "log", ["--grammar", GRAMMAR]) as server:
        yield server


@pytest.mark.parametrize("api", APIS)
def test_later_requests_carry_the_summary(llama, tmp_path, api):
    api_module, text_of = APIS[api]
    agent = AGENTS[api](MODEL, streams=True, thinks=False, max_output_tokens=100)
    # The model is too small to call tools, so the mock plays the earlier turns.
    with MockProvider(ScriptedModel(n_sentences=8)).serve() as mock:
        Conversation(agent, entries_per_page=2).run(mock, n_turns=7)

    exchanges = []
    with serve_recorder(llama.port, exchanges) as upstream:
        # Each question meets a new proxy, so the second can have the summary only from the store.
        for country in ["France", "Italy"]:
            with Freeboard(tmp_path).run_llm_proxy(upstream, "--summarize") as url:
                agent.connect(url)
                agent.add_user_message(f"What is the capital of {country}?")
                assert agent.ask().text

    assert {exchange.status for exchange in exchanges} == {200}
    *summary_prompts, first, second = [api_module.parse(exchange.request) for exchange in exchanges]
    assert summary_prompts and all(map(asks_for_summary, summary_prompts))
    summary = text_of(json.loads(exchanges[-3].response))
    print(f"The model wrote {summary!r}, after {len(summary_prompts)} requests.")
    assert re.fullmatch(r".+\.\n.+\.", summary)
    assert summaries_in(first) == summaries_in(second) == [summary]
    assert second.parts[: len(first.parts)] == first.parts
    # Where roles have to alternate, the notice is added to the task's message.
    assert first.texts("user")[0].partition("\n\n[freeboard]")[0] == TASK

    removed = "In step 1, berth 0 adds up."
    assert any(removed in part.text for part in summary_prompts[0].parts)
    assert not any(removed in part.text for part in first.parts)
