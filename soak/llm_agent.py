"""An agent that talks to a model, and knows what the provider should get."""

import asyncio
import contextlib
import json
import zlib
from random import Random

from soak import content
from soak.clients import DELIVERY_DELAY, Client
from soak.context import RESERVE, RESPONSE_TIMEOUT, WINDOW
from soak.proxy import Proxy
from soak.results import read_back
from soak.stats import Check
from soak.tool_agent import FLOOD_READ_DELAY
from soak.upstream import Upstream
from testkit.faults import BROKEN_RESPONSES, NOISE
from testkit.freeboard import suggested_handle
from testkit.http.async_client import DISCONNECT_ERRORS, Connection
from testkit.http.messages import Response
from testkit.mcp.protocol import Json
from testkit.provider.mock import API_KEY

TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}}
    for name in ("work", "freeboard_read")
]
MAX_TURNS = 30


def headers(action: str) -> dict[str, str]:
    return {"authorization": f"Bearer {API_KEY}", "soak-action": action}


def request_body(messages: list[Json], *, stream: bool) -> bytes:
    return json.dumps({"model": "gpt-4o", "stream": stream, "tools": TOOLS, "messages": messages}).encode()


def description_in(response: Response) -> Json | None:
    """The provider's description of the request, or `None` unless the response has exactly one reply."""
    try:
        payloads = [payload for payload in response.payloads() if payload.startswith(b'{"id": "chatcmpl-')]
        choices = [json.loads(payload)["choices"][0] for payload in payloads]
        if sum(choice["finish_reason"] is not None for choice in choices) != 1:
            return None
        messages = [choice.get("message") or choice["delta"] for choice in choices]
        return dict(json.loads("".join(message.get("content", "") for message in messages)))
    except ValueError:
        return None


class LlmAgent:
    def __init__(self, proxy: Proxy, port: int, provider: Upstream, reader: Client) -> None:
        self._stats = proxy.context.stats
        self._disk = proxy.context.disk
        self._name = proxy.name
        self._provider = provider
        self._reader = reader
        self._connection = Connection(port, "/v1/chat/completions")
        self._history: list[Json] = []

    async def perform(self, action: str, key: int) -> None:
        self._stats.requests[self._name] += 1
        question = [{"role": "user", "content": content.line(key, 0)}]
        if action == "turn":
            await self._turn(key)
        elif action == "abandon":
            hang = Random(key).choice(["hang", "hang in stream"])
            with contextlib.suppress(*DISCONNECT_ERRORS):
                await self._connection.send("POST", headers(hang), request_body(question, stream=True))
            await asyncio.sleep(DELIVERY_DELAY)
            self._connection.close()
        elif action == "crash":
            await self._provider.crash_and_restart(lambda: self._request(action, question, stream=True))
        else:
            await self._request(action, question, stream=action != "small" or key % 2 == 0)

    async def close(self) -> None:
        self._connection.close()

    async def _request(self, action: str, messages: list[Json], *, stream: bool) -> Json | None:
        body = request_body(messages, stream=stream)
        has_been_down = self._provider.down.watch()
        read_delay = FLOOD_READ_DELAY if action == "flood" else 0
        try:
            async with asyncio.timeout(RESPONSE_TIMEOUT):
                response = await self._connection.request("POST", headers(action), body, read_delay)
        except DISCONNECT_ERRORS as error:
            # A response that the provider breaks off can only be broken off in turn.
            is_passed_on = action in ("truncated stream", "truncated body") or has_been_down()
            is_answer = is_passed_on and not isinstance(error, TimeoutError)
            self._stats.check(Check.ANSWERED, is_answer, self._name, f"{error!r} for {action}")
            return None
        if response.status != 200:
            self._stats.checked[Check.ANSWERED] += 1
            is_excused = response.status >= 500 and (action in BROKEN_RESPONSES or has_been_down())
            self._stats.check(Check.CORRECT, is_excused, self._name, (action, response))
            return None
        description = description_in(response)
        self._stats.check(Check.ANSWERED, description is not None, self._name, (action, response.body[:200]))
        if description is None:
            return None
        self._stats.check(Check.BUDGET, description["tokens"] <= WINDOW - RESERVE, self._name, description)
        is_cut = "freeboard-cut" in response.headers
        is_untouched = description["checksum"] == zlib.crc32(body)
        is_right = (
            is_cut != is_untouched
            and description["is_paired"]
            and description["task"] == messages[0]["content"]
        )
        if action == "noise":
            is_right = is_right and response.payloads()[: len(NOISE)] == NOISE
        if action != "turn":
            is_right = is_right and is_untouched
        self._stats.check(Check.CORRECT, is_right, self._name, (action, description))
        if is_cut:
            self._stats.events["cut"] += 1
        return description

    async def _turn(self, key: int) -> None:
        random = Random(key)
        if not 0 < len(self._history) < 2 * MAX_TURNS:
            self._history = [{"role": "user", "content": content.line(key, 0)}]
        call = {"id": f"call_{key}", "type": "function", "function": {"name": "work", "arguments": "{}"}}
        result = content.log(key, random.choices([10, 40, 250], [60, 35, 5])[0])
        self._history += [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": result},
        ]
        is_full = self._disk.full.watch()
        is_deleted = self._disk.deleted.watch()
        description = await self._request("turn", self._history, stream=key % 2 == 0)
        # A repeated cut cannot store its content again on a full disk.
        if description and description["notices"] and not is_full():
            call_id, notice = random.choice(sorted(description["notices"].items()))
            if handle := suggested_handle(notice):
                self._stats.events["stub followed"] += 1
                expected = content.log(int(call_id.removeprefix("call_")), 5)
                await read_back(self._reader, {"handle": handle, "lines": "1-5"}, expected, is_deleted)
            else:
                self._stats.check(Check.READS_BACK, "not kept" in notice, self._name, notice)
