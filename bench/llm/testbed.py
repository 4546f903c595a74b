"""Starts the provider, and each contender in front of an endpoint of its own, all on loopback."""

import json
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

from bench.kit.context import Context
from bench.llm.contenders import Proxy, Route, TrimmingFunction
from bench.llm.history import MODELS, History, turn
from bench.llm.peers import Peers
from bench.llm.trimmers import TRIMMERS
from testkit.json_lines import JsonLinesProcess
from testkit.loopback import base_url
from testkit.processes import Command, run_server

WINDOW = 100_000
# Each has a hosted default.
HEADROOM_UPSTREAMS = ["anthropic", "openai", "gemini", "cloudcode", "vertex"]


class Testbed:
    def __init__(self, context: Context, provider: JsonLinesProcess, peers: Peers) -> None:
        self._context = context
        self._provider = provider
        self._peers = peers

    def tokens(self, history: History) -> int:
        """Counts the tokens of its messages."""
        return int(self._provider.exchange(["count", history.request("chat", len(history.turns))])[1])

    def history(self, name: str, tokens: int) -> History:
        """The shortest history whose messages have that many tokens."""

        def of_length(n_turns: int) -> History:
            return History(name, [turn(number) for number in range(n_turns)])

        # No turn has fewer than 1,000 tokens.
        return of_length(bisect_left(range(tokens // 1000), tokens, key=lambda n: self.tokens(of_length(n))))

    def direct(self) -> Route:
        endpoint = self._new_endpoint()
        return Route("direct", self._provider, endpoint, port=endpoint)

    def freeboard(self) -> AbstractContextManager[Proxy]:
        def command(upstream: str, port: int) -> Command:
            flags = ["--upstream", upstream, "--listen", f"127.0.0.1:{port}", "--window", str(WINDOW)]
            return [self._context.freeboard, "llm", *flags]

        return self._proxy("freeboard", command, self._context.new_environment())

    def headroom(self, mode: str = "cache") -> AbstractContextManager[Proxy]:
        def command(upstream: str, port: int) -> Command:
            return [
                *(self._peers.headroom, "proxy", "--mode", mode, "--host", "127.0.0.1", "--port", str(port)),
                *(f"--{api}-api-url={upstream}" for api in HEADROOM_UPSTREAMS),
                *("--no-telemetry", "--no-subscription-tracking", "--no-cache", "--no-rate-limit"),
            ]

        limits = {"context_limits": dict.fromkeys(MODELS.values(), WINDOW)}
        environment = self._peers.environment(HEADROOM_MODEL_LIMITS=json.dumps(limits))
        return self._proxy(f"headroom, {mode} mode", command, environment)

    @contextmanager
    def trimmers(self) -> Iterator[list[TrimmingFunction]]:
        with self._peers.python("bench.llm.trimmers") as child:
            yield [TrimmingFunction(name, child, WINDOW, self.direct()) for name in TRIMMERS]

    def _new_endpoint(self) -> int:
        return int(self._provider.exchange(["open"])[1])

    @contextmanager
    def _proxy(
        self, name: str, command: Callable[[str, int], Command], environment: dict[str, str]
    ) -> Iterator[Proxy]:
        endpoint = self._new_endpoint()
        log = Path(environment["HOME"]) / "log"
        with run_server(partial(command, base_url(endpoint)), environment, log=log) as server:
            yield Proxy(name, self._provider, endpoint, server.port, server.process.pid)


@contextmanager
def open_testbed(context: Context) -> Iterator[Testbed]:
    peers = Peers(context)
    with peers.python("bench.llm.provider") as provider:
        yield Testbed(context, provider, peers)
