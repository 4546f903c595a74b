"""`Fitter`."""

import asyncio
import copy
import json

import freeboard
import openai
import pytest

from ledger import TASK, WINDOW, get_page
from testkit.provider.conversation import Reply


def request(n_turns, model="gpt-4o", remark=""):
    messages = [{"role": "user", "content": TASK}]
    for n in range(n_turns):
        call = {"id": f"call_{n}", "type": "function", "function": {"name": "get_page", "arguments": "{}"}}
        messages.append({"role": "assistant", "content": f"Page {n}. {remark}", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": get_page(n)})
    return {"model": model, "messages": messages, "tools": [freeboard.read_tool("chat")]}


def wordy():
    return request(60, remark="That adds up. " * 80)


@pytest.fixture
def send(provider):
    provider.script = lambda _: Reply("Done.")
    with openai.OpenAI() as client:
        yield lambda body: client.chat.completions.create(**body)


@pytest.mark.parametrize("write", [dict, json.dumps, lambda body: json.dumps(body).encode()])
def test_gives_the_kind_that_it_got_and_the_very_object_if_it_fits(write):
    fitter = freeboard.Fitter(window=WINDOW)
    small, large = write(request(2)), write(request(60))
    assert fitter.fit(small).request is small and not fitter.fit(small).is_changed
    fit = fitter.fit(large)
    assert fit.is_changed and type(fit.request) is type(large) and fit.request != large


def test_reports_the_cut_by_position(send):
    given = request(30)
    before = copy.deepcopy(given)
    fitter = freeboard.Fitter(window=WINDOW)
    fit = fitter.fit(given)
    assert given == before
    assert send(fit.request).usage.prompt_tokens <= fit.report.budget < fit.report.window == WINDOW
    assert fit.report.is_new and not fitter.fit(given).report.is_new

    n_edits = 0
    for message, sent in zip(fit.messages, fit.request["messages"], strict=True):
        [source] = message.sources
        if message.same_as is not None:
            assert sent is given["messages"][message.same_as]
        else:
            [(path, text)] = source.edits
            assert path == () and sent == given["messages"][source.position] | {"content": text}
            n_edits += 1
    assert 0 < n_edits == fit.report.stubs


def test_retries_an_overflow_and_keeps_the_limit(send):
    fit = freeboard.Fitter(window=10 * WINDOW).fit(request(60))
    with pytest.raises(openai.BadRequestError) as refused:
        send(fit.request)
    assert fit.retry(401, {"error": {"message": "The API key is not valid."}}) is None
    smaller = asyncio.run(fit.aretry(400, refused.value.body))
    smaller.record_usage(send(smaller.request).usage.prompt_tokens)
    assert freeboard.Fitter(window=10 * WINDOW).fit(request(61)).report.window == WINDOW


def test_usage_corrects_the_count():
    fitter = freeboard.Fitter(window=10 * WINDOW)
    first = fitter.fit(request(10, "house-model"))
    asyncio.run(first.arecord_usage(2 * first.report.tokens))
    assert fitter.fit(request(11, "house-model")).report.tokens > 2 * first.report.tokens


def test_errors_have_their_types_and_numbers():
    with pytest.raises(freeboard.TooLargeError) as raised:
        freeboard.Fitter(window=2000, reserve=500).fit(
            {
                "model": "gpt-4o",
                "messages": [{"role": "system", "content": "word " * 3000}, *request(0)["messages"]],
            }
        )
    assert raised.value.tokens > 3000 and raised.value.budget == 1500
    with pytest.raises(freeboard.NotARequestError):
        freeboard.Fitter(window=WINDOW).fit({"prompt": 1})
    with pytest.raises(freeboard.UnknownWindowError):
        freeboard.Fitter().fit(request(1, "house-model"))
    assert not freeboard.Fitter(strict=False).fit(request(60, "house-model")).is_changed
    with pytest.raises(freeboard.SettingError):
        freeboard.Fitter(summarizer="gpt-4o")


def test_a_summarizer_may_give_the_sdks_response(provider, send):
    provider.script = lambda _: Reply("Pages 0 to 40 add up.")
    fit = freeboard.Fitter(window=WINDOW, summarizer=send).fit(wordy())
    assert fit.report.summarized > 0 and "Pages 0 to 40 add up." in json.dumps(fit.request)


@pytest.mark.parametrize("is_async", [False, True])
def test_an_async_summarizer_runs_on_the_callers_loop_if_that_is_free(is_async):
    loops = []

    async def summarize(body):
        loops.append(asyncio.get_running_loop())
        return f"A summary for {body['model']}."

    async def use():
        fitter = freeboard.Fitter(window=WINDOW, summarizer=summarize)
        fit = await fitter.afit(wordy()) if is_async else fitter.fit(wordy())
        assert "A summary for gpt-4o." in json.dumps(fit.request)
        assert (loops[0] is asyncio.get_running_loop()) == is_async

    asyncio.run(use())


def test_the_turns_go_without_a_summary_if_the_summarizer_raises():
    report = freeboard.Fitter(window=WINDOW, summarizer=lambda _: 1 / 0).fit(wordy()).report
    assert report.turns > 0 and report.summarized == 0
