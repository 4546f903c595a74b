"""The ways from an agent to the provider: direct, through a proxy, or after a function has trimmed."""

import json
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from bench.llm.history import Api, History, Json
from bench.llm.inspection import Inspection
from bench.llm.provider import ANSWER
from testkit import procfs
from testkit.errors import require
from testkit.http import client
from testkit.http.messages import JSON_HEADERS, Request
from testkit.json_lines import JsonLinesProcess
from testkit.provider.mock import API_KEY

ROUTES: dict[Api, str] = {"chat": "/v1/chat/completions", "anthropic": "/v1/messages"}
HEADERS: dict[Api, dict[str, str]] = {
    "chat": {"authorization": f"Bearer {API_KEY}"},
    "anthropic": {"x-api-key": API_KEY, "anthropic-version": "2023-06-01"},
}
REQUEST_TIMEOUT = 300


class Outcome(NamedTuple):
    seconds: float
    inspection: Inspection


class Contender(Protocol):
    name: str

    def send(self, api: Api, request: Json) -> Outcome: ...


@dataclass
class Route:
    """Posts to `port`, behind which is the provider's `endpoint`."""

    name: str
    provider: JsonLinesProcess
    endpoint: int
    port: int

    def send(self, api: Api, request: Json) -> Outcome:
        """Times the round trip, less what the provider spent on counting."""
        http_request = Request("POST", ROUTES[api], HEADERS[api] | JSON_HEADERS, json.dumps(request).encode())
        # A new connection each time, because a server may close one that has been idle.
        with client.connect(self.port, REQUEST_TIMEOUT) as connection:
            seconds, response = client.timed_request(connection, http_request)
        require(ANSWER.encode() in response.body, f"{self.name} answered {response.body[:300]!r}")
        _, (provider_seconds, inspections) = self.provider.exchange(["report", self.endpoint])
        require(len(inspections) == 1, f"{self.name} made {len(inspections)} requests out of one")
        return Outcome(seconds - provider_seconds, Inspection(*inspections[0]))


@dataclass
class Proxy(Route):
    pid: int

    def send(self, api: Api, request: Json) -> Outcome:
        outcome = super().send(api, request)
        # What it does after its reply must not slow down the next contender.
        procfs.wait_until_idle(self.pid)
        return outcome


@dataclass
class TrimmingFunction:
    name: str
    trimmers: JsonLinesProcess
    window: int
    direct: Route

    def send(self, api: Api, request: Json) -> Outcome:
        """Times the function alone."""
        _, (seconds, messages) = self.trimmers.exchange([self.name, request["messages"], self.window])
        return Outcome(seconds, self.direct.send(api, request | {"messages": messages}).inspection)


def replay(
    contenders: Sequence[Contender], api: Api, history: History, lengths: range
) -> list[list[Outcome]]:
    """Returns each contender's outcomes, as the history grows through these numbers of turns."""
    outcomes: list[list[Outcome]] = [[] for _ in contenders]
    turns = list(zip(contenders, outcomes, strict=True))
    order = random.Random(0)
    for n_turns in lengths:
        request = history.request(api, n_turns)
        order.shuffle(turns)
        for contender, taken in turns:
            taken.append(contender.send(api, request))
    return outcomes
