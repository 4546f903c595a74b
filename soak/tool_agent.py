"""An agent that calls tools, and knows what each call should give."""

from random import Random

from soak import content
from soak.clients import Client, HttpClient
from soak.disk import Disk
from soak.results import read_back, texts_of
from soak.stats import Check
from soak.upstream import Upstream
from testkit.faults import BROKEN_RESPONSES
from testkit.freeboard import NOTICE_PREFIX, suggested_handle
from testkit.mcp.protocol import Json

FLOOD_READ_DELAY = 0.5
FAILING_ACTIONS = {"truncated", "crash", *BROKEN_RESPONSES}


def work_call(action: str, key: int, size: int = 2, shape: str = "log") -> Json:
    return {"name": "work", "arguments": {"action": action, "shape": shape, "key": key, "size": size}}


class ToolAgent:
    def __init__(self, client: Client, disk: Disk, upstream: Upstream | None) -> None:
        self._client = client
        self._disk = disk
        self._upstream = upstream
        self._stats = client.stats
        self._name = client.name

    async def perform(self, action: str, key: int) -> None:
        if action == "large":
            await self._large(key)
        elif action == "list":
            await self._list()
        elif action in ("cancel", "abandon"):
            call = work_call(Random(key).choice(["hang", "hang in stream", "stall"]), key)
            if action == "abandon" and isinstance(self._client, HttpClient):
                await self._client.abandon(call)
            else:
                await self._client.cancel(call)
        elif action == "crash" and self._upstream:
            await self._upstream.crash_and_restart(lambda: self._small(action, key))
        elif action == "crash":
            with self._client.server_down:
                await self._small(action, key)
                # The next call may still find the dying process.
                await self._small("small", key)
        else:
            await self._small(action, key)

    async def close(self) -> None:
        if isinstance(self._client, HttpClient):
            await self._client.close()

    async def _call(self, call: Json) -> list[str] | None:
        """Returns the result's texts, or `None` if there is nothing more to check."""
        action = call["arguments"]["action"]
        has_been_down = self._client.server_down.watch()
        answer = await self._client.request("tools/call", call, FLOOD_READ_DELAY if action == "flood" else 0)
        if answer is None:
            return None
        texts = texts_of(self._client, answer)
        if action in FAILING_ACTIONS:
            self._stats.check(Check.CORRECT, "error" in answer, self._name, (action, answer))
        elif "error" not in answer:
            return texts
        elif self._stats.check(Check.CORRECT, has_been_down(), self._name, (action, answer)):
            self._stats.events["met a dead server"] += 1
        return None

    async def _small(self, action: str, key: int) -> None:
        if (texts := await self._call(work_call(action, key))) is not None:
            self._stats.check(Check.CORRECT, texts == [content.log(key, 2)], self._name, (action, texts))

    async def _list(self) -> None:
        has_been_down = self._client.server_down.watch()
        answer = await self._client.request("tools/list", {})
        if answer and not has_been_down():
            names = [tool["name"] for tool in answer.get("result", {}).get("tools", [])]
            self._stats.check(Check.CORRECT, sorted(names) == ["freeboard_read", "work"], self._name, answer)

    async def _large(self, key: int) -> None:
        random = Random(key)
        shape = random.choice(["log", "records"])
        size = random.choices([80, 300, 4000], [50, 48, 2])[0]
        is_full = self._disk.full.watch()
        is_deleted = self._disk.deleted.watch()
        if (texts := await self._call(work_call("large", key, size, shape))) is None:
            return
        notice = texts[0] if texts else ""
        self._stats.check(Check.CORRECT, notice.startswith(NOTICE_PREFIX), self._name, notice)
        handle = suggested_handle(notice)
        if not handle:
            self._stats.events["not kept"] += 1
            is_excused = "not kept" in notice and (is_full() or is_deleted())
            self._stats.check(Check.READS_BACK, is_excused, self._name, notice)
            return
        number = random.randint(1, size)
        line = content.line(key, number)
        queries = [({"grep": f"{key} at {number} "}, line)]
        if shape == "log":
            queries.append(({"lines": str(number)}, line))
            queries.append(({"lines": "1-"}, content.log(key, 10)))
        elif random.random() < 0.8:
            queries.append(({"jq": f".items[{number - 1}].note"}, line))
        else:
            # Not a plain path, so it runs in a child process.
            queries.append(({"jq": "[.items[].id] | add"}, str(size * (size + 1) // 2)))
        for query, expected in queries:
            await read_back(self._client, {"handle": handle, **query}, expected, is_deleted)
