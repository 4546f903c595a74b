"""Tasks are tried from JavaScript alone: this client rejects the answer that starts one."""

import anyio
import pytest

from support.comparisons import assert_same_answer, assert_same_tools, connect_pair, load_cases
from support.programs import SERVERS
from testkit.mcp.sdk_client import assert_suggestions_give_data, read, view_of

DOCUMENT = "demo://resource/static/document/architecture.md"
LONG_TEXT = "\n".join(f"entry {n} weighs {3 * n}" for n in range(20_000))
OTHER_REQUESTS = {
    "resources/list": (lambda client: client.list_resources(), DOCUMENT),
    "resources/templates/list": (lambda client: client.list_resource_templates(), "uriTemplate"),
    "resources/read": (lambda client: client.read_resource(DOCUMENT), "text/markdown"),
    "prompts/list": (lambda client: client.list_prompts(), "args-prompt"),
    "prompts/get": (lambda client: client.get_prompt("args-prompt", {"city": "Oslo"}), "Oslo"),
}


@pytest.fixture(scope="module")
async def pair(scratch):
    async with connect_pair(SERVERS["everything"], scratch) as pair:
        yield pair


async def test_lists_the_same_tools(pair):
    await assert_same_tools(pair)


@pytest.mark.parametrize("call", load_cases("small_calls")["everything"], ids=lambda call: call["tool"])
async def test_answers_a_small_call_the_same(pair, call):
    await assert_same_answer(
        pair, lambda client: client.call_tool(call["tool"], call["arguments"]), call["shows"]
    )


@pytest.mark.parametrize("method", OTHER_REQUESTS)
async def test_answers_another_method_the_same(pair, method):
    await assert_same_answer(pair, *OTHER_REQUESTS[method])


@pytest.mark.parametrize("route", ["direct", "proxied"])
async def test_reports_every_step_of_progress(pair, route):
    reports = []
    finished = anyio.Event()

    async def record(progress, total, _message):
        reports.append((progress, total))
        if progress == total:
            finished.set()

    arguments = {"duration": 0.3, "steps": 3}
    await getattr(pair, route).call_tool(
        "trigger-long-running-operation", arguments, progress_callback=record
    )
    # Callbacks run beside the call, so the last one may come after its result.
    with anyio.fail_after(10):
        await finished.wait()
    assert reports == [(1, 3), (2, 3), (3, 3)]


async def test_caps_a_large_prompt(pair):
    prompt = await pair.proxied.get_prompt("args-prompt", {"city": LONG_TEXT})
    view = view_of([message.content for message in prompt.messages])
    assert "weighs 37035" in await read(pair.proxied, handle=view.handle, grep="^entry 12345 ")
    await assert_suggestions_give_data(pair.proxied, view)
