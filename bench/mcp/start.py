"""The start and the idle memory, beside mcp-rtk, which is the lightest peer in both."""

import time
from collections.abc import Iterator
from functools import partial

from bench.kit.client import SMALL_RESULT_BYTES
from bench.kit.context import Context
from bench.kit.findings import IDLE_SECONDS, Comparison, Finding, IdleMemory
from bench.kit.memory import resident_memory
from bench.kit.report import Table, megabytes, milliseconds, ratio
from bench.kit.sampling import medians
from bench.mcp import peers
from testkit.errors import require

STARTS = 101
SMALL_CALLS = 1000


def run(context: Context) -> Iterator[Finding]:
    factories = [
        peers.direct(context),
        peers.freeboard(context),
        peers.rtk(context),
        peers.env_wrapper(context),
    ]
    direct, ours, theirs, env_time = medians(
        [partial(time_start, factory) for factory in factories], context.rounds(STARTS)
    )
    yield Comparison(
        "Start to first reply, added", ours - direct, "mcp-rtk", theirs - direct, None, ours / direct
    )

    with factories[1]() as proxy, factories[2]() as peer:
        for _ in range(context.rounds(SMALL_CALLS)):
            proxy.time_small_call()
            # It rewrites small results too, so only their content can be checked.
            text = peer.fetch_records(SMALL_RESULT_BYTES).text
            require("booked" in text, f"mcp-rtk lost a small result: {text[:300]}")
        time.sleep(IDLE_SECONDS)
        idle = [peers.proxy_memory(proxy), peers.proxy_memory(peer)]
        without_guard = resident_memory([proxy.pid])
    yield IdleMemory("Idle memory", idle[0], "mcp-rtk", idle[1])

    bounds = Table("Reference points for startup and idle memory.", ["", "measured", "ratio to mcp-rtk"])
    bounds.add(
        "Time added by `env`", milliseconds(env_time - direct), ratio(env_time - direct, theirs - direct)
    )
    bounds.add(
        "freeboard without its watchdog",
        megabytes(without_guard.total),
        ratio(without_guard.total, idle[1].total),
    )
    yield bounds


def time_start(factory: peers.ClientFactory) -> float:
    with factory() as client:
        return client.seconds_to_first_reply
