"""The mock provider, set to accept any request, so that what a proxy lets through can be inspected.

It is a program, controlled by lines of JSON, because it counts with tiktoken from the peers' environment.
"""

import functools
import importlib
import json
import sys
import threading
import time

from bench.llm.inspection import Inspection, Inspector
from testkit.http.messages import EventStream, Request, Response
from testkit.http.server import HttpServer
from testkit.provider.conversation import Prompt, Reply, Usage
from testkit.provider.mock import MockProvider

ANSWER = "Still looking."


@functools.cache
def count(text: str) -> int:
    return len(importlib.import_module("tiktoken").get_encoding("o200k_base").encode_ordinary(text))


class Endpoint:
    """A provider on a port of its own, for one conversation."""

    def __init__(self) -> None:
        self._inspector = Inspector(count)
        self._provider = MockProvider(self._reply, validates=False, compresses=False, records_turns=False)
        self._inspections: list[Inspection] = []
        self._seconds = 0.0
        server = HttpServer(self._handle)
        self.port = server.server_port
        # It is never shut down, so it need not wake up during a measurement.
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 60}, daemon=True).start()

    def take_report(self) -> tuple[float, list[Inspection]]:
        """The seconds spent on requests after their arrival, and what they held, since the last report."""
        report = (self._seconds, self._inspections)
        self._seconds = 0.0
        self._inspections = []
        return report

    def _handle(self, request: Request) -> Response | EventStream:
        started = time.perf_counter()
        response = self._provider(request)
        if request.method == "POST":
            self._seconds += time.perf_counter() - started
        return response

    def _reply(self, prompt: Prompt) -> Reply:
        inspection = self._inspector.inspect(prompt.request)
        self._inspections.append(inspection)
        usage = Usage(
            prompt_tokens=inspection.tokens,
            cache_read_tokens=inspection.tool_tokens + inspection.cached_tokens,
            cache_write_tokens=inspection.message_tokens - inspection.cached_tokens,
            output_tokens=count(ANSWER),
        )
        return Reply(ANSWER, usage=usage)


def main() -> None:
    endpoints: dict[int, Endpoint] = {}
    for line in sys.stdin.buffer:
        response: object
        match json.loads(line):
            case ["open"]:
                endpoint = Endpoint()
                endpoints[endpoint.port] = endpoint
                response = endpoint.port
            case ["report", port]:
                response = endpoints[port].take_report()
            case ["count", request]:
                response = Inspector(count).inspect(request).message_tokens
            case command:
                raise ValueError(command)
        print(json.dumps(response), flush=True)
