"""The start and the idle memory, beside mcp-rtk, which is the lightest peer in both."""

import time
from collections.abc import Iterator
from functools import partial

from bench.kit import processes
from bench.kit.checks import require
from bench.kit.client import SMALL_RESULT
from bench.kit.findings import IDLE_SECONDS, Comparison, Finding, Footprint
from bench.kit.report import Table, megabytes, milliseconds, ratio
from bench.kit.rig import Rig
from bench.kit.sampling import medians
from bench.mcp import peers

STARTS = 101
SMALL_CALLS = 1000


def run(rig: Rig) -> Iterator[Finding]:
    starters = [peers.direct(rig), peers.freeboard(rig), peers.rtk(rig), peers.one_more_program(rig)]
    direct, ours, theirs, least = medians([partial(time_start, it) for it in starters], rig.rounds(STARTS))
    yield Comparison(
        "Start to first reply, added", ours - direct, "mcp-rtk", theirs - direct, "1/5", ours / direct
    )

    with starters[1]() as proxy, starters[2]() as peer:
        for _ in range(rig.rounds(SMALL_CALLS)):
            proxy.time_small_call()
            # It rewrites small results too, so only their content can be checked.
            text = peer.fetch_records(SMALL_RESULT).text
            require("booked" in text, f"mcp-rtk lost a small result: {text[:300]}")
        time.sleep(IDLE_SECONDS)
        idle = [peers.resident(proxy), peers.resident(peer)]
        alone = processes.resident([proxy.pid])
    yield Footprint("Idle memory", idle[0], "mcp-rtk", idle[1])

    bounds = Table("What bounds the two rows.", ["", "measured", "of mcp-rtk's"])
    bounds.add("Time added by `env`", milliseconds(least - direct), ratio(least - direct, theirs - direct))
    bounds.add("freeboard without its guard", megabytes(alone.whole), ratio(alone.whole, idle[1].whole))
    yield bounds


def time_start(starter: peers.Starter) -> float:
    with starter() as client:
        return client.seconds_to_first_reply
