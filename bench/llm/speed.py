"""What a proxy adds to a turn of a long conversation, and the memory that it takes."""

import statistics
from collections.abc import Iterator

from bench.kit import tokenizing
from bench.kit.context import Context
from bench.kit.findings import Comparison, Finding
from bench.kit.report import Table, megabytes, milliseconds
from bench.llm.contenders import replay
from bench.llm.history import API_NAMES, Api
from bench.llm.testbed import WINDOW, Testbed
from testkit import procfs
from testkit.errors import require

TOKENS = 150_000
TURNS_EACH_SIDE = 10
SHORT_NAMES: dict[Api, str] = {"chat": "OpenAI", "anthropic": "Anthropic"}


def measure(context: Context, testbed: Testbed) -> Iterator[Finding]:
    history = testbed.history("timed", TOKENS)
    floor = tokenizing.floor(context, history.request("chat", len(history.turns)))
    each_side = context.rounds(TURNS_EACH_SIDE)
    history.extend(each_side)
    n_timed = 2 * each_side + 1
    end = len(history.turns) + 1
    lengths = range(end - n_timed - 1 if context.is_brief else 0, end)
    table = Table(
        "A new cut is rare and slower than a repeated one, so its cost shows only in the mean.",
        ["", "direct", "freeboard adds, mean", "headroom adds, mean", "freeboard's peak", "headroom's peak"],
    )
    for api, api_name in API_NAMES.items():
        with testbed.freeboard() as proxy, testbed.headroom() as peer:
            outcomes = replay([testbed.direct(), proxy, peer], api, history, lengths)
            peaks = [megabytes(procfs.peak_resident_bytes(server.pid)) for server in (proxy, peer)]
        for _, inspection in outcomes[1]:
            is_valid = inspection.tokens <= WINDOW and inspection.has_task and inspection.has_paired_calls
            require(is_valid, f"freeboard sent {inspection}")
        seconds = [[outcome.seconds for outcome in taken[-n_timed:]] for taken in outcomes]
        direct, ours, theirs = map(statistics.median, seconds)
        work = f"A turn at {TOKENS // 1000}K tokens, {SHORT_NAMES[api]}, added"
        yield Comparison(work, ours - direct, "headroom", theirs - direct, "1/20", (ours - direct) / floor)
        plain, *proxied = map(statistics.fmean, seconds)
        table.add(api_name, milliseconds(direct), *(milliseconds(mean - plain) for mean in proxied), *peaks)
    yield table
