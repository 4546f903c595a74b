import pytest

from support.comparisons import connect_pair, load_cases
from support.programs import SERVERS
from testkit.mcp.sdk_client import view_of

CASES = load_cases("schemas")


@pytest.fixture(scope="module")
async def pair(scratch):
    async with connect_pair(SERVERS["echo"], scratch) as pair:
        yield pair


@pytest.mark.parametrize("tool", CASES)
async def test_a_widened_schema_accepts_and_rejects_what_it_did(pair, tool):
    for client in pair:
        for value in CASES[tool]["valid"]:
            assert (await client.call_tool(tool, value)).structured_content == value
        for value in CASES[tool]["invalid"]:
            with pytest.raises(RuntimeError, match="Invalid structured content"):
                await client.call_tool(tool, value)


@pytest.mark.parametrize("tool", CASES)
async def test_a_widened_schema_accepts_a_view(pair, tool):
    result = await pair.proxied.call_tool(tool, {"label": "long " * 20_000})
    assert result.structured_content["freeboard"] == view_of(result.content).notice
