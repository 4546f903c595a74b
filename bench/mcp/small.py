"""A small result through freeboard, and through two `cat`s."""

from collections.abc import Iterator

from bench.kit.client import SMALL_RESULT_BYTES
from bench.kit.context import Context
from bench.kit.findings import Comparison, Finding
from bench.kit.sampling import medians
from bench.mcp import peers

ROUNDS = 10_000


def run(context: Context) -> Iterator[Finding]:
    with (
        peers.direct(context)() as direct,
        peers.freeboard(context)() as proxy,
        peers.bare_pipes(context)() as pipes,
    ):
        samplers = [client.time_small_call for client in (direct, proxy, pipes)]
        floor, ours, theirs = medians(samplers, context.rounds(ROUNDS), warm_up=100)
    yield Comparison(f"A {SMALL_RESULT_BYTES}-byte result", ours, "bare pipes", theirs, "1.2", ours / floor)
