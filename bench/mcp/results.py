"""Large results of JSON records, stored and mapped: freeboard and ctxtual, beside a direct connection."""

import itertools
import json
import time
from collections.abc import Callable, Iterator
from functools import partial

from bench.kit.checks import require_capped
from bench.kit.client import Client
from bench.kit.context import Context
from bench.kit.findings import (
    IDLE_SECONDS,
    READ_CACHE_SECONDS,
    Comparison,
    Finding,
    Growth,
    PeakMemory,
    RetainedMemory,
)
from bench.kit.memory import Memory, resident_memory
from bench.kit.report import MB, Table, milliseconds
from bench.kit.sampling import medians
from bench.mcp import peers
from testkit import procfs
from testkit.errors import require
from testkit.freeboard import DEFAULT_MAX_CHARS

ROUNDS = {1 * MB: 51, 10 * MB: 15, 100 * MB: 3}


class CapSampler:
    """A sampler that fetches a result through a proxy, and keeps the peak of the proxy's memory."""

    def __init__(self, client: Client, size: int, check: Callable[[str], None]) -> None:
        self._client = client
        self._size = size
        self._check = check
        self.peak = Memory(0, 0)

    def __call__(self) -> float:
        reply = self._client.fetch_records(self._size)
        # Linux keeps no peak of the private part, so the pages of files are taken off the whole.
        total = procfs.peak_resident_bytes(self._client.pid)
        if total > self.peak.total:
            self.peak = Memory(total, total - procfs.shared_bytes(self._client.pid))
        self._check(reply.text)
        return reply.seconds


def run(context: Context) -> Iterator[Finding]:
    baselines = Table(
        "The time of the same calls without a proxy.", ["", "read by the client", "only copied: the floor"]
    )
    ctxtual = peers.ctxtual(context)
    costs = []
    for size, rounds in ROUNDS.items():
        with peers.direct(context)() as server, peers.freeboard(context)() as proxy, ctxtual() as peer:
            before = resident_memory([proxy.pid])
            before_with_children = peers.proxy_memory(proxy)
            n_records = len(json.loads(server.fetch_records(size).text))
            cap_samplers = [
                CapSampler(proxy, size, partial(check_ours, n_records)),
                CapSampler(peer, size, partial(check_theirs, n_records)),
            ]
            plain = [partial(server.time_copy, size), partial(time_whole, server, size)]
            floor, direct, ours, theirs = medians([*plain, *cap_samplers], context.rounds(rounds))
            time.sleep(READ_CACHE_SECONDS + IDLE_SECONDS)
            idle = [peers.proxy_memory(proxy), peers.proxy_memory(peer)]
        label = f"{size // MB} MB of JSON"
        yield Comparison(f"{label}, the whole call", ours, "ctxtual", theirs, "1/10", ours / floor)
        yield PeakMemory(
            f"{label}, peak", cap_samplers[0].peak, "ctxtual", cap_samplers[1].peak, size, before
        )
        yield RetainedMemory(f"{label}, afterwards", idle[0], "ctxtual", idle[1], before_with_children)
        baselines.add(label, milliseconds(direct), milliseconds(floor))
        costs.append((size // MB, ours, cap_samplers[0].peak.total))
    for small, large in itertools.pairwise(costs):
        sizes, seconds, peaks = zip(small, large, strict=True)
        yield Growth("JSON, stored and mapped", f"{sizes[0]} to {sizes[1]} MB", seconds, peaks)
    yield baselines


def time_whole(client: Client, size: int) -> float:
    reply = client.fetch_records(size)
    require(len(reply.text) == size, f"the server sent {len(reply.text):,} bytes, not {size:,}")
    return reply.seconds


def check_ours(n_records: int, text: str) -> None:
    require_capped(text, DEFAULT_MAX_CHARS)
    is_mapped = ".[].tonnes" in text and f"{n_records:,} objects" in text
    require(is_mapped, f"freeboard did not map {n_records:,} records: {text[:500]}")


def check_theirs(n_records: int, text: str) -> None:
    is_stored = len(text) <= DEFAULT_MAX_CHARS and "result_query" in text and f"{n_records:,} items" in text
    require(is_stored, f"ctxtual did not store {n_records:,} records: {text[:500]}")
