import base64
import json

import pytest

from support.comparisons import assert_same_answer, assert_same_tools, connect_pair, load_cases
from support.programs import SERVERS
from testkit.mcp.sdk_client import assert_suggestions_give_data, read, view_of


@pytest.fixture(scope="module")
async def pair(scratch_with_inputs):
    async with connect_pair(SERVERS["filesystem"], scratch_with_inputs) as pair:
        yield pair


async def test_lists_the_same_tools(pair):
    await assert_same_tools(pair)


@pytest.mark.parametrize("call", load_cases("small_calls")["filesystem"], ids=lambda call: call["tool"])
async def test_answers_a_small_call_the_same(pair, call):
    await assert_same_answer(
        pair, lambda client: client.call_tool(call["tool"], call["arguments"]), call["shows"]
    )


def six_megabyte_file(path):
    assert path.stat().st_size >= 6e6
    return path.read_text(encoding="utf-8")


async def test_gives_facts_out_of_6_mb_of_json(pair, scratch):
    orders = json.loads(six_megabyte_file(scratch.workspace / "orders.json"))["orders"]
    result = await pair.proxied.call_tool("read_text_file", {"path": "orders.json"})
    view = view_of(result.content)
    assert result.structured_content == {"freeboard": view.notice}

    assert json.loads(await read(pair.proxied, handle=view.handle, jq=".orders[54321]")) == orders[54321]
    paid = await read(
        pair.proxied, handle=view.handle, jq='[.orders[] | select(.state == "paid").cents] | add'
    )
    assert int(paid) == sum(order["cents"] for order in orders if order["state"] == "paid")
    await assert_suggestions_give_data(pair.proxied, view)


async def test_gives_facts_out_of_6_mb_of_text(pair, scratch):
    lines = six_megabyte_file(scratch.workspace / "server.log").splitlines(keepends=True)
    view = view_of((await pair.proxied.call_tool("read_text_file", {"path": "server.log"})).content)
    assert "61803: FATAL" in view.notice

    assert "code 4417" in await read(pair.proxied, handle=view.handle, grep="FATAL")
    assert await read(pair.proxied, handle=view.handle, lines="61802-61804") == "".join(lines[61801:61804])
    await assert_suggestions_give_data(pair.proxied, view)


async def test_passes_a_large_image_whole(pair, scratch):
    image = base64.b64encode((scratch.workspace / "noise.png").read_bytes()).decode()
    await assert_same_answer(
        pair, lambda client: client.call_tool("read_media_file", {"path": "noise.png"}), image
    )
