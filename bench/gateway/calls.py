"""Small calls, as many as wrk can make, to an nginx that has one answer for all."""

import json
import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.gateway import proxies, requests
from bench.gateway.proxies import ProxyProcess
from bench.kit import install, mcp_server
from bench.kit.client import SMALL_RESULT_BYTES
from bench.kit.context import Context, run_once
from bench.kit.report import Table, Target, format_number, megabytes, microseconds, milliseconds, ratio
from testkit.errors import require
from testkit.processes import Command

WRK = "wrk=4.2.0"
N_CONNECTIONS = 64
SECONDS_PER_ROUND = 2

CALL = requests.tool_call(1, "records", {"size": SMALL_RESULT_BYTES})
# Without quotes or backslashes, which nginx would read as its own.
RESULT = mcp_server.compact(
    requests.tool_result(1, ("Seal 17 was checked at berth 4. " * 10)[:SMALL_RESULT_BYTES])
)


@dataclass(frozen=True)
class Round:
    n_calls: int
    n_errors: int
    n_bytes: int
    seconds: float
    median: float
    p99: float
    cpu_seconds: float


@dataclass(frozen=True)
class LoadGenerator:
    wrk: Path
    environment: dict[str, str]

    def run_against(self, proxy: ProxyProcess, n_connections: int, seconds: int, **settings: str) -> Round:
        command: Command = [
            self.wrk,
            "--threads=1",
            f"--connections={n_connections}",
            f"--duration={seconds}",
        ]
        command += [f"--header={name}: {value}" for name, value in CALL.headers.items()]
        command += ["--script", Path(__file__).with_name("load.lua"), f"http://127.0.0.1:{proxy.port}/mcp"]
        before = proxy.cpu_seconds()
        _, stdout = run_once(command, self.environment | settings)
        taken = Round(**json.loads(stdout.splitlines()[-1]), cpu_seconds=proxy.cpu_seconds() - before)
        require(taken.n_calls and not taken.n_errors, f"calls failed or had the wrong answer: {taken}")
        return taken


def measure(context: Context, nginx: Path) -> Table:
    load = LoadGenerator(
        install.from_conda_forge(WRK) / "wrk", context.new_environment(BODY=CALL.body.decode())
    )
    context.versions.append(WRK.replace("=", " "))
    n_rounds, seconds = (1, 1) if context.is_brief else (5, SECONDS_PER_ROUND)
    with (
        proxies.nginx(
            context, nginx, 1, "default_type application/json;", f"return 200 '{RESULT}';"
        ) as upstream,
        proxies.start_both(context, nginx, upstream.port) as both,
    ):
        targets = [upstream, *both]
        checked = [load.run_against(target, N_CONNECTIONS, 1, EXPECTED=RESULT) for target in targets]
        turns = [
            [load.run_against(target, N_CONNECTIONS, seconds) for target in targets] for _ in range(n_rounds)
        ]
        memory = [proxy.memory() for proxy in both]
        single_connection = [load.run_against(target, 1, seconds).median for target in targets]

    rounds = list(zip(*turns, strict=True))
    for sample, taken in zip(checked, rounds, strict=True):
        size = sample.n_bytes / sample.n_calls
        is_alike = all(math.isclose(result.n_bytes / result.n_calls, size, rel_tol=0.01) for result in taken)
        require(is_alike, "the answers that were timed are not of the size of those that were checked")

    def medians(value: Callable[[Round], float]) -> list[float]:
        return [statistics.median(map(value, taken)) for taken in rounds]

    table = Table(
        f"Small calls on {N_CONNECTIONS} connections: the median of {n_rounds} rounds of {seconds} s, in "
        "turns. wrk, the proxy and the upstream share the cores, so CPU time tells the proxies apart best.",
        ["", "direct", "freeboard", "nginx", "ratio"],
    )
    rates = medians(lambda result: result.n_calls / result.seconds)
    rate_target = Target("ratio ≥ 1/2", rates[1] >= rates[2] / 2)
    table.add("calls a second", *map(format_number, rates), ratio(*rates[1:]), target=rate_target)
    times = {
        "median": medians(lambda result: result.median),
        "p99": medians(lambda result: result.p99),
        "median, on one connection": single_connection,
    }
    for label, row in times.items():
        table.add(label, *map(milliseconds, row), ratio(*row[1:]))
    _, *cpu = medians(lambda result: result.cpu_seconds / result.n_calls)
    table.add("CPU time of a call", "", *map(microseconds, cpu), ratio(*cpu))
    table.add("memory after the load (PSS)", "", *map(megabytes, memory), ratio(*memory))
    return table
