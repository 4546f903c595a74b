"""The soak's LLM provider. Its reply describes the request that reached it, for the agent to check."""

import json
import sys
import zlib

from soak import content
from testkit import faults
from testkit.freeboard import NOTICE_PREFIX
from testkit.http.messages import EventStream, Request, Response, sse_event
from testkit.provider.conversation import Prompt, Reply
from testkit.provider.mock import MockProvider

# The events that a fault sends ahead of the reply.
LEADING_EVENTS = {"noise": faults.NOISE, "flood": [text.encode() for text in faults.FLOOD]}


def describe(prompt: Prompt) -> Reply:
    messages = prompt.history
    calls = [call["id"] for message in messages for call in message.get("tool_calls", [])]
    results = {
        message["tool_call_id"]: message["content"] for message in messages if message["role"] == "tool"
    }
    description = {
        "checksum": zlib.crc32(prompt.body),
        "tokens": sum(content.min_tokens(message.get("content") or "") for message in messages),
        "is_paired": calls == list(results),
        # The notice of removed turns joins the task's message, so that roles still alternate.
        "task": messages[0]["content"].partition(f"\n\n{NOTICE_PREFIX}")[0],
        "notices": {call_id: text for call_id, text in results.items() if text.startswith(NOTICE_PREFIX)},
    }
    return Reply(json.dumps(description))


def fault_of(request: Request) -> str:
    return request.headers.get("soak-action", "")


def main() -> None:
    provider = MockProvider(
        describe, count_tokens=content.min_tokens, reports_usage=False, records_turns=False
    )

    def handle(request: Request) -> Response | EventStream:
        response = provider(request)
        if isinstance(response, EventStream):
            leading = map(sse_event, LEADING_EVENTS.get(fault_of(request), []))
            return EventStream([*leading, *response.chunks])
        return response

    faults.serve_with_faults(int(sys.argv[1]), handle, fault_of)
