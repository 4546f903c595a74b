"""Whether freeboard's cost stays linear in the length of the history."""

import statistics
from collections.abc import Iterator
from typing import NamedTuple

from bench.kit.context import Context
from bench.kit.findings import Growth
from bench.llm.contenders import replay
from bench.llm.history import History
from bench.llm.testbed import WINDOW, Testbed
from testkit import procfs
from testkit.errors import require

SIZES = [150_000, 1_500_000]
ROUNDS = 7
LATER_TURNS = 3


class Cost(NamedTuple):
    first_turn: float
    later_turn: float
    peak_bytes: float


def measure(context: Context, testbed: Testbed) -> Iterator[Growth]:
    histories = [testbed.history("growing", tokens) for tokens in SIZES]
    rounds = [[cost(testbed, history) for history in histories] for _ in range(context.rounds(ROUNDS))]
    short, long = (
        Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True)
    )
    sizes = f"{SIZES[0]:,} to {SIZES[1]:,} tokens"
    peaks = (short.peak_bytes, long.peak_bytes)
    yield Growth("A history first seen", sizes, (short.first_turn, long.first_turn), peaks)
    yield Growth("A later turn", sizes, (short.later_turn, long.later_turn))


def cost(testbed: Testbed, history: History) -> Cost:
    n_turns = len(history.turns)
    with testbed.freeboard() as proxy:
        direct, ours = replay(
            [testbed.direct(), proxy], "chat", history, range(n_turns - LATER_TURNS, n_turns + 1)
        )
        peak_bytes = procfs.peak_resident_bytes(proxy.pid)
    for _, inspection in ours:
        is_valid = inspection.tokens <= WINDOW and inspection.has_task and inspection.has_paired_calls
        require(is_valid, f"freeboard sent {inspection}")
    first, *later = (through.seconds - plain.seconds for plain, through in zip(direct, ours, strict=True))
    return Cost(first, statistics.median(later), peak_bytes)
