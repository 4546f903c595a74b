"""Serves the strict mock provider to tests in another process. Prints its URL, and ends when its input does.

POST /runs    starts a run from a plan and settings, and gives its path. The provider's routes are below that.
GET  PATH     gives what the run has seen.
"""

import dataclasses
import json
import re
import sys
import time
from collections.abc import Iterator

from testkit.http.messages import EventStream, Request, Response, json_response
from testkit.http.server import serve_http
from testkit.provider import responses
from testkit.provider.conversation import Call, Json, Prompt, Reply
from testkit.provider.mock import NOT_FOUND, MockProvider

HANDLE = re.compile(r'"handle": ?"([^"]+)"')


class Run:
    """Answers each accepted request with the next step of a plan, and repeats the last."""

    def __init__(self, plan: list[Json], chunk_delay: float = 0, **settings: Json) -> None:
        self.plan = plan
        self.chunk_delay = chunk_delay
        self.provider = dataclasses.replace(MockProvider(self._play), **settings)  # type: ignore[arg-type]
        self.stored_items: dict[str, Json] = {}
        self.references = 0

    def _play(self, prompt: Prompt) -> Reply:
        """The model knows only what it is sent: $RESULT is the latest result, and $HANDLE is from that."""
        step = self.plan[min(len(self.provider.accepted), len(self.plan) - 1)]
        result = "".join(prompt.texts("result")[-1:])
        handle = HANDLE.search(result)
        calls = json.loads(
            json.dumps(step.get("calls", [])).replace("$HANDLE", handle[1] if handle else "none")
        )
        return Reply(step["text"].replace("$RESULT", result), tuple(Call(**call) for call in calls))

    def __call__(self, request: Request) -> Response | EventStream:
        is_responses = request.path.endswith("/responses")
        answered = len(self.provider.accepted)
        response = self.provider(self._resolve_references(request) if is_responses else request)
        for turn in self.provider.accepted[answered:] if is_responses else []:
            self.stored_items |= {item["id"]: item for item in responses.response(turn)["output"]}
        if isinstance(response, EventStream) and self.chunk_delay:
            return EventStream(self._slowly(iter(response.chunks)))
        return response

    def _resolve_references(self, request: Request) -> Request:
        """As OpenAI does, so that the items are counted and checked like any other."""
        body = json.loads(request.body)
        for index, item in enumerate(body["input"] if isinstance(body["input"], list) else []):
            if item.get("type") == "item_reference":
                body["input"][index] = self.stored_items[item["id"]]
                self.references += 1
        return Request(request.method, request.path, request.headers, json.dumps(body).encode())

    def _slowly(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            yield chunk
            time.sleep(self.chunk_delay)

    def record(self) -> Json:
        accepted = [
            {"tokens": turn.usage.prompt_tokens, "body": turn.prompt.body.decode()}
            for turn in self.provider.accepted
        ]
        return {
            "accepted": accepted,
            "overflows": len(self.provider.overflowed),
            "errors": self.provider.validation_errors,
            "references": self.references,
        }


def main() -> None:
    runs: list[Run] = []

    def handle(request: Request) -> Response | EventStream:
        if request.path == "/runs":
            runs.append(run := Run(**json.loads(request.body)))
            return json_response(200, {"path": f"/runs/{runs.index(run)}"})
        match = re.fullmatch(r"/runs/(\d+)(/.*)?", request.path)
        if not match:
            return NOT_FOUND
        run = runs[int(match[1])]
        if not match[2]:
            return json_response(200, run.record())
        return run(Request(request.method, match[2], request.headers, request.body))

    with serve_http(handle) as url:
        print(url, flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main()
