"""Server-sent events with JSON data."""

import json

from testkit.http.messages import sse_event
from testkit.provider.conversation import Json


def data_event(data: Json) -> bytes:
    return sse_event(json.dumps(data).encode())


def named_event(name: str, /, **data: object) -> bytes:
    return sse_event(json.dumps({"type": name, **data}).encode(), name)
