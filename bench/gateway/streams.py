"""Many calls that stay open and report progress, through both proxies at once.

The upstream and the clients share one loop, so that an event's delay is read off one clock. That is why the
upstream is not the test kit's threaded server.
"""

import asyncio
import json
import socket
import statistics
import time
from asyncio import StreamReader, StreamWriter
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from bench.gateway import proxies, requests
from bench.gateway.proxies import ProxyProcess
from bench.kit.context import Context
from bench.kit.report import Table, Target, format_number, megabytes, microseconds, milliseconds, ratio
from testkit.errors import HarnessError
from testkit.http.async_client import read_body, read_chunks, read_head
from testkit.http.messages import LAST_CHUNK, Request, encode_chunk, sse_event, sse_head, sse_payloads
from testkit.loopback import HOST
from testkit.mcp.protocol import progress

N_STREAMS = 1000
N_OPENING_AT_ONCE = 50
N_WARM_UP_STREAMS = 4
RESULT_TEXT = "All berths are checked."


@dataclass
class StreamStats:
    proxy: ProxyProcess
    n_complete: int = 0
    delays: list[float] = field(default_factory=list)
    idle_memory: int = 0
    busy_memory: int = 0
    cpu_seconds: float = 0


def measure(context: Context, nginx: Path) -> Table:
    seconds = 3 if context.is_brief else 60
    with (
        socket.create_server((HOST, 0), backlog=1024) as upstream,
        proxies.start_both(context, nginx, upstream.getsockname()[1]) as both,
    ):
        all_stats = asyncio.run(_run(upstream, both, seconds))

    table = Table(
        f"{N_STREAMS:,} streams through each proxy, all open for {seconds} s with an event a second, then "
        "a result. Every event is checked: one that is wrong, missing or out of order ends the run.",
        ["", "freeboard", "nginx", "ratio"],
    )

    def compare(
        label: str, format_value: Callable[[float], str], value: Callable[[StreamStats], float]
    ) -> None:
        row = list(map(value, all_stats))
        table.add(label, *map(format_value, row), ratio(*row))

    completion_target = Target("all", all_stats[0].n_complete == N_STREAMS)
    table.add(
        "streams without an error",
        *(f"{stats.n_complete:,}" for stats in all_stats),
        "",
        target=completion_target,
    )
    table.add("events of progress", *(f"{len(stats.delays):,}" for stats in all_stats), "")
    compare("delay of an event: median", milliseconds, lambda stats: statistics.median(stats.delays))
    compare(
        "delay of an event: p99", milliseconds, lambda stats: statistics.quantiles(stats.delays, n=100)[-1]
    )
    compare("CPU time of an event", microseconds, lambda stats: stats.cpu_seconds / len(stats.delays))
    compare("memory before (PSS)", megabytes, lambda stats: stats.idle_memory)
    compare("memory with all open (PSS)", megabytes, lambda stats: stats.busy_memory)
    compare(
        "memory of an open stream",
        lambda size: f"{format_number(size / 1000)} kB",
        lambda stats: (stats.busy_memory - stats.idle_memory) / N_STREAMS,
    )
    return table


async def _run(upstream: socket.socket, both: list[ProxyProcess], seconds: int) -> list[StreamStats]:
    all_open = asyncio.Event()
    try:
        async with (
            await asyncio.start_server(partial(_serve_call, all_open), sock=upstream, backlog=1024),
            asyncio.timeout(seconds + 60),
        ):
            await _run_streams(both, N_WARM_UP_STREAMS, 1, all_open)
            return await _run_streams(both, N_STREAMS, seconds, all_open)
    except (OSError, EOFError, ValueError, LookupError) as error:
        raise HarnessError(f"a stream failed: {error!r}") from error


async def _run_streams(
    both: list[ProxyProcess], n_streams: int, seconds: int, all_open: asyncio.Event
) -> list[StreamStats]:
    all_stats = [StreamStats(proxy, idle_memory=proxy.memory()) for proxy in both]
    all_open.clear()
    streams = []
    for first in range(0, n_streams, N_OPENING_AT_ONCE):
        numbers = range(first, min(first + N_OPENING_AT_ONCE, n_streams))
        calls = [(stats, number) for stats in all_stats for number in numbers]
        opened = await asyncio.gather(*(_open(stats.proxy, number, seconds) for stats, number in calls))
        streams += [(*call, events) for call, events in zip(calls, opened, strict=True)]

    async def sample_memory() -> None:
        await asyncio.sleep(seconds - 0.1)
        for stats in all_stats:
            stats.busy_memory = stats.proxy.memory()

    cpu_before = [proxy.cpu_seconds() for proxy in both]
    all_open.set()
    await asyncio.gather(sample_memory(), *(_read_stream(*stream, seconds) for stream in streams))
    for stats, before in zip(all_stats, cpu_before, strict=True):
        stats.cpu_seconds = stats.proxy.cpu_seconds() - before
    return all_stats


async def _serve_call(all_open: asyncio.Event, reader: StreamReader, writer: StreamWriter) -> None:
    """The upstream's side of one call."""

    def send(message: object) -> None:
        writer.write(encode_chunk(sse_event(json.dumps(message).encode(), "message")))

    _, headers = await read_head(reader)
    call = json.loads(await read_body(reader, headers))
    number = call["params"]["_meta"]["progressToken"]
    n_steps = call["params"]["arguments"]["seconds"]
    writer.write(sse_head(connection="close"))
    send(progress(number, 0, ""))
    await all_open.wait()
    # The streams are spread over each second.
    began = time.monotonic() + number / N_STREAMS
    for step in range(1, n_steps + 1):
        await asyncio.sleep(began + step - time.monotonic())
        send(progress(number, step, str(time.monotonic())))
    send(requests.tool_result(call["id"], RESULT_TEXT))
    writer.write(LAST_CHUNK)
    writer.close()


async def _open(proxy: ProxyProcess, number: int, seconds: int) -> AsyncIterator[Any]:
    """Returns once the stream's first event has come."""
    call = requests.tool_call(number, "check_berths", {"seconds": seconds}, progressToken=number)
    events = _events(proxy.port, call)
    _require_equal(await anext(events, None), progress(number, 0, ""))
    return events


async def _read_stream(stats: StreamStats, number: int, events: AsyncIterator[Any], n_steps: int) -> None:
    for step in range(1, n_steps + 1):
        event: dict[str, Any] = await anext(events, {})
        sent_at = event.get("params", {}).get("message", "")
        _require_equal(event, progress(number, step, sent_at))
        stats.delays.append(time.monotonic() - float(sent_at))
    _require_equal([event async for event in events], [requests.tool_result(number, RESULT_TEXT)])
    stats.n_complete += 1


async def _events(port: int, call: Request) -> AsyncIterator[Any]:
    reader, writer = await asyncio.open_connection(HOST, port)
    writer.write(call._replace(headers={**call.headers, "host": HOST}).encode())
    status_line, headers = await read_head(reader)
    _require_equal((status_line, headers.get("transfer-encoding")), ("HTTP/1.1 200 OK", "chunked"))
    unread = b""
    async for chunk in read_chunks(reader):
        events, _, unread = (unread + chunk).rpartition(b"\n\n")
        for payload in sse_payloads(events):
            yield json.loads(payload)
    _require_equal(unread, b"")
    writer.close()


def _require_equal(found: object, expected: object) -> None:
    if found != expected:
        raise HarnessError(f"a stream had {found!r} in place of {expected!r}")
