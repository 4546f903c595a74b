"""The mock provider: routes and validates a request, runs the script, and records what happened."""

import functools
import gzip
import importlib
import itertools
import json
import math
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from testkit.http.messages import JSON_HEADERS, EventStream, Request, Response, json_response
from testkit.http.server import serve_http
from testkit.provider import chat, gemini, messages, responses
from testkit.provider.api import Api
from testkit.provider.conversation import InvalidRequest, Json, Prompt, Reply, Turn, Usage, canonical
from testkit.provider.overflows import OverflowFormat, default_overflow_format

# Plays the model.
Script = Callable[[Prompt], Reply]

APIS: list[Api] = [messages, chat, responses, gemini]
API_KEY = "dummy-key-of-the-tests"
NOT_FOUND = json_response(404, {"error": {"message": "There is no such route."}})
PART_OVERHEAD_TOKENS = 3


@functools.cache
def _o200k() -> Any:
    # The package ships no types, and only some suites install it.
    return importlib.import_module("rs_bpe.bpe").openai.o200k_base()


@functools.lru_cache(maxsize=4096)
def count_o200k(text: str) -> int:
    """Counts with another implementation than freeboard's, which is under test."""
    return int(_o200k().count(text))


@dataclass
class MockProvider:
    """An HTTP handler for all four APIs. A test may change its settings between requests."""

    script: Script
    window: int = 1_000_000
    # Its count, as a multiple of that of `count_tokens`.
    token_ratio: float = 1.0
    overflow_format: OverflowFormat | None = None
    overflows_inside_streams: bool = False
    count_tokens: Callable[[str], int] = count_o200k
    # If false, any request passes, and the script's prompt has the raw request but no parts.
    validates: bool = True
    # If false, a JSON response has no usage, so a proxy has nothing to calibrate its count by.
    reports_usage: bool = True
    # The hosted APIs compress, so a proxy has to decode what it wants to read.
    compresses: bool = True
    # If false, `accepted` stays empty, as it must in a long run.
    records_turns: bool = True
    # How many requests may be in the script at once. Fixed at construction.
    max_concurrency: int = 1

    accepted: list[Turn] = field(default_factory=list)
    overflowed: list[Prompt] = field(default_factory=list)
    validation_errors: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._slots = threading.Semaphore(self.max_concurrency)
        self._serials = itertools.count()

    def serve(self) -> AbstractContextManager[str]:
        """Serves on a free port for the length of the block, and yields the base URL."""
        return serve_http(self)

    def __call__(self, http_request: Request) -> Response | EventStream:
        route = _route(http_request)
        if not route:
            return NOT_FOUND
        api, path_fields = route
        keys = [http_request.headers.get(name, "").removeprefix("Bearer ") for name in api.KEY_HEADERS]
        if API_KEY not in keys:
            response = json_response(401, api.error("The API key is not valid."))
            return self._compress(response, http_request)
        try:
            request = json.loads(http_request.body) | path_fields
        except (TypeError, ValueError):
            response = json_response(400, api.error("The body is not a JSON object."))
            return self._compress(response, http_request)
        with self._slots:
            outcome = self._complete(api, request, http_request.body)
        if isinstance(outcome, Response):
            return self._compress(outcome, http_request)
        return EventStream(_split_events(outcome))

    def _complete(self, api: Api, request: Json, body: bytes) -> Response | Iterator[bytes]:
        try:
            prompt = api.parse(request) if self.validates else Prompt(request["model"], 0)
        except InvalidRequest as error:
            return self._reject(api, str(error))
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            return self._reject(api, f"A field is missing or has the wrong form: {error!r}")
        prompt.request = request
        prompt.body = body

        tokens = sum(self.count_tokens(part.text) + PART_OVERHEAD_TOKENS for part in prompt.parts)
        tokens = math.ceil(tokens * self.token_ratio)
        overflow_format = self.overflow_format or default_overflow_format(api)
        if overflow_format.tokens_needed(tokens, prompt.max_output_tokens) > self.window:
            self.overflowed.append(prompt)
            overflow = overflow_format.error(tokens, prompt.max_output_tokens, self.window)
            if request.get("stream") and self.overflows_inside_streams:
                return api.error_stream(overflow)
            return json_response(400, overflow)

        reply = self.script(prompt)
        turn = Turn(prompt, reply, reply.usage or self._usage(tokens, reply), next(self._serials))
        if self.records_turns:
            self.accepted.append(turn)
        if request.get("stream"):
            return api.stream(turn)
        return _json_reply(api, turn, self.reports_usage)

    def _reject(self, api: Api, message: str) -> Response:
        self.validation_errors.append(message)
        return json_response(400, api.error(message))

    def _usage(self, prompt_tokens: int, reply: Reply) -> Usage:
        # Nearly all is cached, so a proxy that reads only the uncached count gets the size badly wrong.
        cached = max(prompt_tokens - 4, 0)
        written = cached // 4
        output_tokens = sum(map(self.count_tokens, [reply.text, *map(canonical, reply.calls)]))
        return Usage(prompt_tokens, cached - written, written, output_tokens)

    def _compress(self, response: Response, request: Request) -> Response:
        if not self.compresses or "gzip" not in request.headers.get("accept-encoding", ""):
            return response
        return Response(
            response.status, gzip.compress(response.body), JSON_HEADERS | {"content-encoding": "gzip"}
        )


def canned_response(api: Api, model: str, text: str) -> Response:
    """A reply without usage, for a benchmark whose times must not include the parsing of its requests."""
    turn = Turn(Prompt(model, 0), Reply(text), Usage(0, 0, 0, 0), serial=0)
    return _json_reply(api, turn, reports_usage=False)


def _route(request: Request) -> tuple[Api, Json] | None:
    """The request's API, and the fields that its path carries."""
    if request.method == "POST":
        for api in APIS:
            if match := re.fullmatch(api.ROUTE, urlsplit(request.path).path):
                return api, match.groupdict()
    return None


def _json_reply(api: Api, turn: Turn, reports_usage: bool) -> Response:
    response = api.response(turn)
    if not reports_usage:
        response.pop("usage", None)
        response.pop("usageMetadata", None)
    return json_response(200, response)


def _split_events(events: Iterator[bytes]) -> Iterator[bytes]:
    """Sends each event in two chunks, because a network does not keep events whole either."""
    for event in events:
        middle = len(event) // 2
        yield event[:middle]
        yield event[middle:]
