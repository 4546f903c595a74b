"""What a store in SeaweedFS adds to a call and to a turn, against a store on the local disk."""

import json
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection
from typing import NamedTuple

from bench.gateway import proxies, requests
from bench.kit import install, mcp_server
from bench.kit.checks import require_capped
from bench.kit.context import Context
from bench.kit.report import Table, format_number, milliseconds
from bench.llm.history import MODELS, History
from testkit import procfs
from testkit.errors import require
from testkit.freeboard import DEFAULT_MAX_CHARS
from testkit.http import client
from testkit.http.messages import JSON_HEADERS, EventStream, Request, Response
from testkit.http.server import Handler, serve_http
from testkit.loopback import HOST
from testkit.mcp.streamable_http import StreamableHttpHandler
from testkit.provider import chat
from testkit.provider.mock import NOT_FOUND, canned_response
from testkit.seaweedfs import BUCKET, SeaweedFs, aws_env, run_seaweedfs

SEAWEEDFS = "seaweedfs=4.18"
SIZES = {"100 KB": 100_000, "1 MB": 1_000_000}
WINDOW = 128_000
PROVIDER_HEADERS = JSON_HEADERS | {"freeboard-token": requests.TOKEN}


class Cost(NamedTuple):
    seconds: float
    # These two include the work that follows the response.
    cpu_seconds: float
    n_s3_requests: int


@dataclass
class Deployment:
    """Two replicas on one store."""

    seaweedfs: SeaweedFs
    replicas: list[tuple[proxies.ProxyProcess, HTTPConnection]]
    costs: defaultdict[str, list[Cost]] = field(default_factory=lambda: defaultdict(list))

    def post(self, turn: int, request: Request) -> tuple[Response, Cost]:
        """Posts to the replica whose turn it is."""
        replica, connection = self.replicas[turn % len(self.replicas)]
        cpu_before = replica.cpu_seconds()
        n_before = self.seaweedfs.n_requests()
        seconds, response = client.timed_request(connection, request)
        require(response.status == 200, f"{request.path} gave {response.status}: {response.body[:300]!r}")
        procfs.wait_until_idle(replica.pids[0])
        cost = Cost(seconds, replica.cpu_seconds() - cpu_before, self.seaweedfs.n_requests() - n_before)
        return response, cost

    def call(self, label: str, turn: int, tool: str, **arguments: object) -> str:
        response, cost = self.post(turn, requests.tool_call(turn, tool, arguments))
        self.costs[label].append(cost)
        message = json.loads(response.body)
        require("result" in message and not message["result"].get("isError"), f"{tool} gave {message}")
        return "".join(block["text"] for block in message["result"]["content"])


def upstream_handler() -> Handler:
    """Serves both as an MCP server and as a provider."""
    mcp_handler = StreamableHttpHandler(mcp_server.new_server())
    completion = canned_response(chat, MODELS["chat"], "Still looking.")

    def handle(request: Request) -> Response | EventStream:
        if request.method != "POST":
            return NOT_FOUND
        return mcp_handler(request) if request.path == "/mcp" else completion

    return handle


def measure(context: Context) -> Table:
    weed = install.from_conda_forge(SEAWEEDFS) / "weed"
    context.versions.append(SEAWEEDFS.replace("=", " "))
    n_calls, n_turns, window = (2, 16, WINDOW // 4) if context.is_brief else (15, 100, WINDOW)
    table = Table(
        "Two replicas take requests in turn, on one folder or on one bucket of a SeaweedFS on loopback. "
        f"Times are medians; CPU time and S3 requests are means. The window is {window:,} tokens.",
        ["", "samples", "folder", "bucket", "added", "CPU, folder", "CPU, bucket", "S3 requests"],
    )
    with (
        run_seaweedfs(weed, context.new_folder()) as seaweedfs,
        serve_http(upstream_handler(), poll_interval=0.05) as url,
    ):
        seaweedfs.wait_until_ready()
        with _deployments(context, seaweedfs, "mcp", "--url", f"{url}/mcp") as deployments:
            _make_calls(deployments, n_calls)
            _add_rows(table, *deployments)
        with _deployments(
            context, seaweedfs, "llm", "--upstream", url, "--window", str(window)
        ) as deployments:
            _take_turns(deployments, n_turns)
            _add_rows(table, *deployments)
    return table


@contextmanager
def _deployments(context: Context, seaweedfs: SeaweedFs, *arguments: str) -> Iterator[list[Deployment]]:
    with ExitStack() as stack:

        def start(store: str) -> tuple[proxies.ProxyProcess, HTTPConnection]:
            settings = aws_env(seaweedfs.port) | {"FREEBOARD_STORE": store}
            replica = stack.enter_context(proxies.freeboard(context, *arguments, **settings))
            return replica, stack.enter_context(closing(HTTPConnection(HOST, replica.port, timeout=60)))

        stores = [str(context.new_folder() / "store"), f"s3://{BUCKET}/{arguments[0]}"]
        yield [Deployment(seaweedfs, [start(store), start(store)]) for store in stores]


def _make_calls(deployments: list[Deployment], n_calls: int) -> None:
    # Each replica's first call is not counted.
    for turn in range(-2, n_calls):
        serial = str(turn).zfill(len(mcp_server.SERIAL_SLOT))
        for deployment in deployments:
            if turn == 0:
                deployment.costs.clear()
            for name, size in SIZES.items():
                view = deployment.call(f"a capped call of {name}", turn, "records", size=size, serial=serial)
                require_capped(view, DEFAULT_MAX_CHARS)
                handle = re.findall(r'"handle":"(\w+)"', view)[0]
                for label in [f"a read of {name} on the other replica", f"a second read of {name} there"]:
                    found = deployment.call(
                        label, turn + 1, "freeboard_read", handle=handle, jq=".[0].container"
                    )
                    require(found.endswith(serial), f"a read gave {found[:300]}")


def _take_turns(deployments: list[Deployment], n_turns: int) -> None:
    history = History("shared", [])
    history.extend(n_turns)
    for turn in range(n_turns):
        body = json.dumps(history.request("chat", turn)).encode()
        labels = set()
        for deployment in deployments:
            response, cost = deployment.post(
                turn, Request("POST", "/v1/chat/completions", PROVIDER_HEADERS, body)
            )
            label = _kind_of_turn(response.headers.get("freeboard-cut"))
            labels.add(label)
            if turn >= len(deployment.replicas):
                deployment.costs[label].append(cost)
        require(len(labels) == 1, f"the store changed what became of turn {turn}: {labels}")
    require(len(deployments[0].costs) == 3, "the conversation did not have every kind of turn")


def _kind_of_turn(cut: str | None) -> str:
    if cut is None:
        return "an LLM turn that fits"
    return "an LLM turn that makes a cut" if "new=1" in cut else "an LLM turn that repeats a cut"


def _add_rows(table: Table, local: Deployment, shared: Deployment) -> None:
    for label in local.costs:
        samples = local.costs[label], shared.costs[label]
        times = [statistics.median(cost.seconds for cost in costs) for costs in samples]
        cpu = [statistics.fmean(cost.cpu_seconds for cost in costs) for costs in samples]
        n_requests = statistics.fmean(cost.n_s3_requests for cost in samples[1])
        cells = map(milliseconds, [*times, times[1] - times[0], *cpu])
        table.add(label, str(len(samples[0])), *cells, format_number(n_requests))
