import pytest

from support.comparisons import assert_same_answer, assert_same_tools, connect_pair
from support.programs import SERVERS, behind_freeboard
from testkit.mcp.protocol import STATELESS_REVISION
from testkit.mcp.sdk_client import assert_suggestions_give_data, connect, read, view_of


@pytest.fixture(scope="module")
async def pair(scratch):
    async with connect_pair(SERVERS["orders"], scratch) as pair:
        yield pair


async def test_discovers_the_same_server(pair):
    assert pair.proxied.protocol_version == STATELESS_REVISION
    assert pair.proxied.server_info.name == "orders"
    assert pair.proxied.server_capabilities == pair.direct.server_capabilities


async def test_lists_the_same_tools(pair):
    await assert_same_tools(pair)


async def test_answers_a_small_call_the_same(pair):
    await assert_same_answer(pair, lambda client: client.call_tool("list_orders", {"count": 3}), '"cents":14')


async def test_gives_a_fact_out_of_a_large_structured_result(pair):
    view = view_of((await pair.proxied.call_tool("list_orders", {"count": 20_000})).content)
    assert await read(pair.proxied, handle=view.handle, jq=".orders[12345].cents") == "86415"
    await assert_suggestions_give_data(pair.proxied, view)


async def test_gives_a_fact_out_of_a_large_resource(pair):
    view = view_of((await pair.proxied.read_resource("orders://receipts")).contents)
    assert "86415 cents" in await read(pair.proxied, handle=view.handle, grep="^receipt 12345:")


async def test_a_wrong_query_is_a_tool_error_that_names_the_right_key(pair):
    view = view_of((await pair.proxied.call_tool("list_orders", {"count": 10_000})).content)
    result = await pair.proxied.call_tool("freeboard_read", {"handle": view.handle, "jq": ".ordres"})
    assert result.is_error
    assert "orders" in result.content[0].text


async def test_a_freeboard_that_wraps_no_server_reads_what_another_stored(pair, scratch):
    view = view_of((await pair.proxied.call_tool("list_orders", {"count": 10_000})).content)
    async with connect(behind_freeboard([]), scratch) as standalone:
        assert standalone.protocol_version == STATELESS_REVISION
        assert [tool.name for tool in (await standalone.list_tools()).tools] == ["freeboard_read"]
        assert await read(standalone, handle=view.handle, jq=".orders | length") == "10000"
