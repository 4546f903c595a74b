"""The sum of a field over JSON records: `freeboard read --jq` beside jq, from start to exit."""

import json
import math
from collections.abc import Iterator
from functools import partial

from bench.kit import install, mcp_server
from bench.kit.client import Client
from bench.kit.context import SERVER_COMMAND, Context, run_measured, store_and_get_handle
from bench.kit.findings import Comparison, Finding, Growth
from bench.kit.report import MB
from bench.kit.sampling import medians
from testkit.errors import require
from testkit.processes import Command

JQ_VERSION = "1.8.2"
FILTER = "map(.tonnes) | add"
SIZES = (1 * MB, 10 * MB)
ROUNDS = 11


class SumSampler:
    """A sampler that runs one command, and keeps the peak of its memory."""

    def __init__(self, command: Command, environment: dict[str, str], document: str) -> None:
        self._command = command
        self._environment = environment
        self._total = math.fsum(record["tonnes"] for record in json.loads(document))
        self.peak = 0

    def __call__(self) -> float:
        done = run_measured(self._command, self._environment)
        is_right = done.stdout.replace(".", "", 1).isdigit() and math.isclose(float(done.stdout), self._total)
        require(is_right, f"{self._command[0]} printed {done.stdout[:300]!r}, not {self._total}")
        self.peak = max(self.peak, done.peak_bytes)
        return done.seconds


def run(context: Context) -> Iterator[Finding]:
    jq = install.from_conda_forge(f"jq={JQ_VERSION}") / "jq"
    context.versions.append(f"jq {JQ_VERSION}")
    documents = [mcp_server.document(size) for size in SIZES]
    environment = context.new_environment()
    file = context.new_folder() / "records.json"
    file.write_text(documents[1])
    small, large = (
        SumSampler(
            [
                context.freeboard,
                "read",
                store_and_get_handle(context, document.encode(), environment),
                "--jq",
                FILTER,
            ],
            environment,
            document,
        )
        for document in documents
    )
    peer = SumSampler([jq, FILTER, file], environment, documents[1])
    with Client(SERVER_COMMAND, environment) as direct:
        time_copy = partial(direct.time_copy, SIZES[1])
        floor, over_small, ours, theirs = medians([time_copy, small, large, peer], context.rounds(ROUNDS))
    yield Comparison(f"A sum over {SIZES[1] // MB} MB", ours, "jq", theirs, "1/2", ours / floor)
    sizes = f"{SIZES[0] // MB} to {SIZES[1] // MB} MB"
    yield Growth("A sum", sizes, (over_small, ours), (small.peak, large.peak))
