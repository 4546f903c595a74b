"""Calls the mock provider on behalf of a host."""

import json
from collections.abc import Iterable

from testkit.http.messages import Request, Response, sse_payloads
from testkit.provider.conversation import Json
from testkit.provider.mock import API_KEY, MockProvider


def ask(provider: MockProvider, path: str, request: Json) -> tuple[int, list[Json]]:
    """The status, and the body or the events of a stream."""
    keys = {"authorization": API_KEY, "x-goog-api-key": API_KEY}
    response = provider(Request("POST", path, keys, json.dumps(request).encode()))
    if isinstance(response, Response):
        return response.status, [json.loads(response.body)]
    return 200, [json.loads(payload) for payload in sse_payloads(b"".join(response.chunks))]


def stream_of(content_type: str, events: Iterable[bytes]) -> Response:
    return Response(200, b"".join(events), {"content-type": content_type})
