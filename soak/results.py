"""Validates tool results: their size, and whether what was stored reads back."""

from collections.abc import Callable

from soak import content
from soak.clients import Client
from soak.context import MAX_CHARS, MAX_TOKENS
from soak.stats import Check
from testkit.mcp.protocol import Json


def texts_of(client: Client, answer: Json) -> list[str]:
    """Returns a result's texts or an error's message, and checks that they are within the budget."""
    if "error" in answer:
        texts = [answer["error"]["message"]]
    else:
        texts = [block["text"] for block in answer["result"].get("content", [])]
    chars = sum(map(len, texts))
    tokens = sum(map(content.min_tokens, texts)) if chars > MAX_TOKENS else 0
    fits = chars <= MAX_CHARS and tokens <= MAX_TOKENS
    client.stats.check(Check.BUDGET, fits, client.name, f"{chars} characters, {tokens} tokens or more")
    return texts


async def read_back(client: Client, query: Json, expected: str, is_deleted: Callable[[], bool]) -> None:
    has_been_down = client.server_down.watch()
    answer = await client.request("tools/call", {"name": "freeboard_read", "arguments": query})
    if answer is None:
        return
    texts = texts_of(client, answer)
    if is_deleted() or ("error" in answer and has_been_down()):
        client.stats.events["read excused"] += 1
        return
    client.stats.events[f"read by {list(query)[-1]}"] += 1
    is_result = "result" in answer and not answer["result"].get("isError")
    passed = is_result and bool(texts) and expected in texts[-1]
    client.stats.check(Check.READS_BACK, passed, client.name, (query, texts))
