"""Anthropic's tool runner leaves its history on the server by default, where it cannot be cut.

Told that its thread is lost, the runner sends the whole history.
"""

from __future__ import annotations

import json

import httpx2


def continues_runners_thread(request: httpx2.Request) -> bool:
    if "BetaToolRunner" not in request.headers.get("x-stainless-helper", ""):
        return False
    body = request.read()
    # Most requests have no thread, and need not be parsed.
    return (
        b'"previous_message_id"' in body and (json.loads(body).get("thread") or {}).get("type") == "continue"
    )


def thread_not_found() -> httpx2.Response:
    error = {
        "type": "not_found_error",
        "message": "freeboard needs the whole history to fit it. Send it without a thread.",
        "details": {"error_code": "thread_not_found"},
    }
    return httpx2.Response(404, json={"type": "error", "error": error}, headers={"x-should-retry": "false"})
