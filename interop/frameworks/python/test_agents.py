"""The same runs in every framework, against the strict provider."""

import itertools
import json

import anthropic
import freeboard.http
import pytest

from drivers import with_langchain, with_openai_agents, with_pydantic_ai, with_sdks
from ledger import (
    MAX_REPLY,
    MODELS,
    ORDERS,
    PHOTO,
    SCAN,
    SYSTEM,
    TASK,
    TOTAL,
    WINDOW,
    Accountant,
    encoded,
    get_page,
)
from testkit.provider.conversation import Reply
from testkit.provider.mock import count_o200k
from testkit.provider.overflows import OVERFLOW_FORMATS

DRIVERS = {
    "langchain": with_langchain,
    "pydantic_ai": with_pydantic_ai,
    "openai_agents": with_openai_agents,
    "sdks": with_sdks,
}
SMALL_WINDOW = 6_000
SHORT = 14


def runs(*cases):
    return pytest.mark.parametrize(("framework", "api", "mode"), [case.split() for case in cases])


def run(provider, framework, api, mode, **options):
    text, results = DRIVERS[framework].run(api, mode, **options)
    script = provider.script
    assert text == f"The total is {TOTAL}."
    assert len(provider.accepted) == script.n_steps
    assert script.view.startswith("[freeboard]")
    pages = [result for result in results if isinstance(result, str) and result.startswith('{"page"')]
    assert pages == list(map(get_page, script.pages)), "the application keeps the whole history"
    orders = results[
        results.index(pages[-1]) - len([page for page in script.pages if page > 2 * script.orders_step]) - 1
    ]
    assert orders is ORDERS or json.loads(orders) == ORDERS, "the application keeps the whole value"


# Each framework meets each of its APIs, and each way to call it. All pairs of those would take too long.
@runs(
    "langchain anthropic sync",
    "langchain anthropic async-stream",
    "langchain chat async",
    "langchain responses sync-stream",
    "pydantic_ai anthropic async",
    "pydantic_ai anthropic sync-stream",
    "pydantic_ai chat async-stream",
    "pydantic_ai responses sync",
    "openai_agents responses sync",
    "openai_agents responses async-stream",
    "openai_agents chat async",
    "sdks anthropic sync",
    "sdks anthropic async-stream",
    "sdks chat sync-stream",
    "sdks responses async",
)
def test_sixty_steps_in_a_small_window(provider, framework, api, mode):
    # Chat Completions has no images in results.
    provider.script = Accountant(60, scans=api != "chat")
    run(provider, framework, api, mode, window=WINDOW, max_tokens=2000)
    assert provider.overflowed == []
    assert count_o200k(provider.script.view) <= 2000

    prompts = [turn.prompt for turn in provider.accepted]
    assert all(bool(prompt.request.get("stream")) == ("stream" in mode) for prompt in prompts)
    assert b"[freeboard]" not in json.dumps(prompts[8].history).encode(), "what fits is untouched"
    assert provider.accepted[0].reply.text not in prompts[-1].texts("assistant"), "no whole turn went"
    for prompt, last_turn in zip(prompts[1:], provider.accepted, strict=False):
        assert SYSTEM in prompt.texts("system")
        assert any(TASK in text for text in prompt.texts("user"))
        assert prompt.texts("assistant")[-1] == last_turn.reply.text
        assert encoded(PHOTO).encode() in prompt.body
        if api == "anthropic":
            assert any("cache_control" in block for block in prompt.request["messages"][0]["content"])

    cuts = [later for earlier, later in itertools.pairwise(prompts) if not extends(later, earlier)]
    assert 0 < len(cuts) <= 12, "between cuts, the provider's cache has to hold"
    if api != "chat":
        assert encoded(SCAN).encode() in prompts[2].body
        assert encoded(SCAN).encode() not in prompts[-1].body
        # Claude's thinking from before a cut has to go, but no other.
        for prompt, last_turn in zip(prompts[1:], provider.accepted, strict=False):
            is_exempt = api == "anthropic" and any(prompt is cut for cut in cuts)
            assert is_exempt or prompt.texts("thinking")[-1] == last_turn.thought


def extends(later, earlier):
    return later.history[: len(earlier.history)] == earlier.history


@runs(
    "langchain anthropic async",
    "langchain chat sync",
    "langchain responses async-stream",
    "pydantic_ai anthropic async-stream",
    "pydantic_ai chat async",
    "pydantic_ai responses async-stream",
    "openai_agents chat async-stream",
    "openai_agents responses async",
    "openai_agents responses async-stream",
    "sdks anthropic sync-stream",
    "sdks chat async",
    "sdks responses async-stream",
)
def test_retries_an_overflow_and_learns_the_window(provider, framework, api, mode):
    provider.script, provider.window = Accountant(SHORT + 6), SMALL_WINDOW
    # That is where OpenAI puts it.
    provider.overflows_inside_streams = api == "responses"
    run(provider, framework, api, mode, window=4 * SMALL_WINDOW, max_tokens=1000)
    # The error of Responses has no numbers, so one may not be enough to tell the window.
    assert 0 < len(provider.overflowed) <= (3 if api == "responses" else 1)


@runs(
    "langchain anthropic sync",
    "langchain chat async-stream",
    "pydantic_ai chat async",
    "pydantic_ai anthropic async-stream",
    "openai_agents chat async",
    "openai_agents responses async-stream",
    "sdks responses sync",
    "sdks anthropic async-stream",
)
def test_learns_from_usage_that_the_provider_counts_more(provider, framework, api, mode):
    provider.script, provider.token_ratio = Accountant(SHORT), 2.5
    run(provider, framework, api, mode, window=WINDOW, max_tokens=1000)
    assert provider.overflowed == []


@runs("langchain chat sync", "pydantic_ai chat async", "openai_agents chat async", "sdks chat sync")
def test_lowers_the_limit_on_the_reply_where_that_counts(provider, framework, api, mode, monkeypatch):
    monkeypatch.setitem(with_sdks.MODELS, "chat", "house-model")
    provider.script, provider.window = Accountant(SHORT), 5_000
    provider.overflow_format = OVERFLOW_FORMATS["vllm"]
    run(provider, framework, api, mode, window=5_000, reserve=500, max_tokens=1000)
    assert provider.overflowed == []
    assert min(turn.prompt.max_output_tokens for turn in provider.accepted) < with_sdks.MAX_REPLY


@runs(
    "langchain chat sync", "pydantic_ai chat async", "openai_agents responses async-stream", "sdks chat sync"
)
def test_an_overflow_that_no_cut_cures_reaches_the_application(provider, framework, api, mode):
    provider.window = 10
    provider.overflows_inside_streams = True
    with pytest.raises(Exception, match=r"maximum context length|exceeds the context window") as raised:
        DRIVERS[framework].run(api, mode, window=WINDOW)
    assert not type(raised.value).__module__.startswith("freeboard")
    assert len(provider.overflowed) == 1


@runs("langchain chat sync", "pydantic_ai chat async", "openai_agents chat async-stream", "sdks chat async")
def test_the_request_goes_although_it_cannot_be_fitted(provider, warnings, framework, api, mode):
    provider.script = lambda _: Reply("Done.")
    assert DRIVERS[framework].run(api, mode, window=300, reserve=290) == ("Done.", [])
    assert "left a request as it is" in warnings()[0]


def test_anthropics_tool_runner_is_brought_to_send_its_history(provider):
    def tool(name):
        def call(page: int = 0):
            return with_sdks.call_tool(name, {"page": page})

        return anthropic.beta_tool(call, name=name, description=name)

    provider.script = Accountant(60, scans=False)
    client = anthropic.Anthropic(http_client=freeboard.http.Client(window=WINDOW, max_tokens=2000))
    runner = client.beta.messages.tool_runner(
        model=MODELS["anthropic"],
        max_tokens=MAX_REPLY,
        tools=[tool("get_page"), tool("list_orders")],
        messages=[{"role": "user", "content": TASK}],
    )
    assert runner.until_done().content[-1].text == f"The total is {TOTAL}."
    assert provider.overflowed == []
