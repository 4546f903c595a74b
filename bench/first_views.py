"""The tokens of a first view, beside those of a preview of the same result."""

import statistics
from collections.abc import Iterator

from bench.kit.client import Client
from bench.kit.context import Context
from bench.kit.report import Table
from bench.kit.tokenizing import TokenCounter
from bench.questions import input_files, text_of
from testkit.errors import require

PREVIEW_BYTES = 2000


def run(context: Context) -> Iterator[Table]:
    tokens = TokenCounter(context)
    sizes: dict[str, list[tuple[int, int]]] = {}
    with Client(context.proxy(), context.new_environment()) as client:
        for file in input_files(context):
            view = text_of(client.request("tools/call", name="records", arguments={"path": str(file)})[1])
            if view.startswith("[freeboard]"):
                preview = file.read_bytes()[:PREVIEW_BYTES].decode(errors="ignore")
                for group in (kind_of(view), "all"):
                    sizes.setdefault(group, []).append((tokens(view), tokens(preview)))
    require(sizes, "no input is over the budget")
    table = Table(
        f"Tokens in o200k. The preview is the first {PREVIEW_BYTES:,} bytes.",
        ["first view", "files", "median", "largest", "preview's median"],
    )
    for group, pairs in sorted(sizes.items(), reverse=True):
        views, previews = zip(*pairs, strict=True)
        figures = [statistics.median(views), max(views), statistics.median(previews)]
        table.add(group, str(len(pairs)), *(f"{figure:,.0f}" for figure in figures))
    yield table


def kind_of(view: str) -> str:
    if "It fits as compact JSON" in view:
        return "compact JSON, whole"
    return "map or table" if "| path | contents |" in view or "It is a table" in view else "text"
