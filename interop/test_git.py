import pytest

from support.comparisons import assert_same_answer, assert_same_tools, connect_pair, load_cases
from support.programs import SERVERS
from testkit.mcp.sdk_client import assert_suggestions_give_data, read, view_of


@pytest.fixture(scope="module")
async def pair(scratch_with_inputs):
    async with connect_pair(SERVERS["git"], scratch_with_inputs) as pair:
        yield pair


async def test_lists_the_same_tools(pair):
    await assert_same_tools(pair)


@pytest.mark.parametrize("call", load_cases("small_calls")["git"], ids=lambda call: call["tool"])
async def test_answers_a_small_call_the_same(pair, call):
    await assert_same_answer(
        pair, lambda client: client.call_tool(call["tool"], call["arguments"]), call["shows"]
    )


async def test_gives_a_fact_out_of_a_6_mb_diff(pair):
    view = view_of((await pair.proxied.call_tool("git_diff_staged", {"repo_path": "."})).content)
    assert "FATAL" not in view.notice
    assert "code 4417" in await read(pair.proxied, handle=view.handle, grep=r"^\+FATAL")
    await assert_suggestions_give_data(pair.proxied, view)
