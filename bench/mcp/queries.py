"""One record and a grep in a stored result: freeboard beside ctxtual and jmunch-mcp."""

import random
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from bench.kit import mcp_server
from bench.kit.client import Client
from bench.kit.context import Context, run_measured, store_and_get_handle
from bench.kit.findings import Comparison, Finding, Growth
from bench.kit.report import MB, Table, milliseconds
from bench.kit.sampling import Sampler, medians
from bench.mcp import peers
from testkit.errors import HarnessError, require

SIZES = (1 * MB, 10 * MB)
ROUNDS = 21
FIRST_READ_ROUNDS = 11
MODEL_SECONDS = 2
# No record is longer.
RECORD_BYTES = 170
HANDLE_KEYS = {"freeboard": "handle", "ctxtual": "result_id", "jmunch-mcp": "handle"}

Record = dict[str, Any]
Call = tuple[str, dict[str, str | int]]


@dataclass(frozen=True)
class Query:
    name: str
    # Each proxy's call that finds the record.
    calls: Callable[[Record], dict[str, Call]]
    # What a right answer holds and the call does not: any one of these.
    evidence: Callable[[Record], list[str]]


QUERIES = [
    Query(
        "One record",
        lambda record: {
            "freeboard": ("freeboard_read", {"jq": f".[{record['id']}]"}),
            "ctxtual": ("result_read", {"index": record["id"]}),
            "jmunch-mcp": ("jmunch_slice", {"selector": f"id = {record['id']}"}),
        },
        lambda record: [record["container"]],
    ),
    Query(
        "A grep",
        lambda record: {
            "freeboard": ("freeboard_read", {"grep": record["container"]}),
            "ctxtual": ("result_search", {"query": record["container"]}),
            "jmunch-mcp": ("jmunch_search", {"query": record["container"]}),
        },
        lambda record: [f".[{record['id']}]", record["remark"]],
    ),
]


class StoredResult:
    """A result that one proxy has stored, to be queried."""

    def __init__(self, name: str, client: Client, size: int) -> None:
        notice = client.fetch_records(size).text
        handle = re.search(rf'"{HANDLE_KEYS[name]}": ?"([^"]+)"', notice)
        if not handle:
            raise HarnessError(f"{name} gave no handle: {notice[:300]}")
        self._name = name
        self._client = client
        self._size = size
        self._handle = {HANDLE_KEYS[name]: handle[1]}

    def sampler_for(self, query: Query) -> Sampler:
        """Asks about another record each time, and each proxy about the same ones."""
        rng = random.Random(0)

        def sampler() -> float:
            record = mcp_server.shipment(rng.randrange(1, self._size // RECORD_BYTES))
            tool, arguments = query.calls(record)[self._name]
            reply = self._client.call_tool(tool, **self._handle, **arguments)
            check(self._name, query, record, reply.text)
            return reply.seconds

        return sampler


def run(context: Context) -> Iterator[Finding]:
    small, large = (size // MB for size in SIZES)
    slower = Table("The slower of the two baselines.", ["", "baseline", "time"])
    with (
        peers.direct(context)() as direct,
        peers.freeboard(context)() as proxy,
        peers.ctxtual(context)() as ctxtual,
        peers.jmunch(context)() as jmunch,
    ):
        others = {"ctxtual": ctxtual, "jmunch-mcp": jmunch}
        first_reads = [
            partial(time_first_read, "freeboard", proxy),
            partial(time_first_read, "ctxtual", ctxtual),
        ]
        copy = partial(direct.time_copy, SIZES[1])
        floor, ours, first = medians([copy, *first_reads], context.rounds(FIRST_READ_ROUNDS))
        yield Comparison(f"One record in {large} MB, first read", ours, "ctxtual", first, "1", ours / floor)
        stored_results = [StoredResult("freeboard", proxy, size) for size in SIZES]
        stored_results += [StoredResult(name, client, SIZES[1]) for name, client in others.items()]
        for query in QUERIES:
            samplers = [stored_result.sampler_for(query) for stored_result in stored_results]
            samplers.insert(0, copy)
            floor, in_small, ours, *theirs = medians(samplers, context.rounds(ROUNDS))
            (best, fastest), (worst, slowest) = sorted(zip(theirs, others, strict=True))
            yield Comparison(f"{query.name} in {large} MB", ours, fastest, best, "1", ours / floor)
            peaks = peak_bytes(context, query, SIZES[0]), peak_bytes(context, query, SIZES[1])
            yield Growth(query.name, f"{small} to {large} MB", (in_small, ours), peaks)
            slower.add(query.name, slowest, milliseconds(worst))
    yield slower


def time_first_read(name: str, client: Client) -> float:
    """Of a new result, after the pause that a model takes to answer."""
    stored_result = StoredResult(name, client, SIZES[1])
    time.sleep(MODEL_SECONDS)
    return stored_result.sampler_for(QUERIES[0])()


def peak_bytes(context: Context, query: Query, size: int) -> int:
    """Of `freeboard read`, because the proxy's peak is that of storing the result."""
    environment = context.new_environment()
    record = mcp_server.shipment(size // RECORD_BYTES)
    handle = store_and_get_handle(context, mcp_server.document(size).encode(), environment)
    flags = [f"--{name}={value}" for name, value in query.calls(record)["freeboard"][1].items()]
    done = run_measured([context.freeboard, "read", handle, *flags], environment)
    check("freeboard", query, record, done.stdout)
    return done.peak_bytes


def check(name: str, query: Query, record: Record, answer: str) -> None:
    is_right = any(text in answer for text in query.evidence(record))
    require(is_right, f"{name} did not find record {record['id']}: {answer[:500]}")
