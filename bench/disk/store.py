"""Whether a write to a full store costs more when the store is large."""

import os
import re
import statistics
import time

from bench.kit.checks import require_capped
from bench.kit.client import Client
from bench.kit.context import Context, run_once
from bench.kit.report import Table, Target, milliseconds, ratio
from testkit.errors import HarnessError, require

FEW = 100
MANY = 100_000
# Over a budget of 200 tokens, and within one block of the disk.
RESULT_SIZE = 1000
ENTRY_DISK_BYTES = 4096
TURNS = 50
WRITES_PER_TURN = 20
# A file system drops a file faster before it has reached the disk. In a burst, a small store evicts only such
# files and a large one none, so the two are alike only if the disk is brought up to date between turns.
PACES = {"synced between turns": True, "in one burst": False}


def measure(context: Context) -> list[Table]:
    small, large = (context.new_environment(FREEBOARD_STORE_MAX_SIZE=str(budget_for(n))) for n in (FEW, MANY))
    proxy = context.proxy("--max-tokens", "200")
    with Client(proxy, small) as few, Client(proxy, large) as many:
        held, slowest = zip(fill(context, few, small, FEW), fill(context, many, large, MANY), strict=True)
        samples = {pace: take_turns([few, many], syncs) for pace, syncs in PACES.items()}
    for environment, before in zip((small, large), held, strict=True):
        after = count_entries(context, environment)
        require(abs(after - before) <= before // 20, f"a full store went from {before} to {after} entries")

    caption = "Time of a capped call that writes to a full store and evicts."
    table = Table(caption, ["", *(f"{entries:,} entries" for entries in held), "ratio"])
    for pace, taken in samples.items():
        # The mean would show a scan that comes too often for the median to see.
        for label, summary in (("median", statistics.median), ("mean", statistics.fmean)):
            at_few = summary(taken[0])
            at_many = summary(taken[1])
            target = Target("the same (ratio ≤ 1.25)", at_many <= 1.25 * at_few)
            table.add(f"{pace}, {label}", *cells(at_few, at_many), target=target)
    table.add("slowest up to the first evictions, which scan the store", *cells(*slowest))
    return [table, removal_alone(context)]


def cells(first: float, second: float) -> list[str]:
    return [milliseconds(first), milliseconds(second), ratio(second, first)]


def budget_for(entries: int) -> int:
    """The store keeps about a 64th of its budget, and 32 KiB, for its own files."""
    return (entries * ENTRY_DISK_BYTES + 32 * 1024) * 64 // 63


def fill(context: Context, client: Client, environment: dict[str, str], entries: int) -> tuple[int, float]:
    """Writes until the store evicts. Returns how many entries it then holds, and the slowest write."""
    written = entries + max(entries // 100, 20)
    slowest = max(time_writes(client, written))
    held = count_entries(context, environment)
    require(0.9 * entries <= held < written, f"a store for {entries:,} entries holds {held:,} of {written:,}")
    return held, slowest


def take_turns(clients: list[Client], syncs: bool) -> list[list[float]]:
    samples: list[list[float]] = [[] for _ in clients]
    for _ in range(TURNS):
        for client, taken in zip(clients, samples, strict=True):
            if syncs:
                os.sync()
            taken += time_writes(client, WRITES_PER_TURN)
    return samples


def time_writes(client: Client, writes: int) -> list[float]:
    seconds = []
    for _ in range(writes):
        reply = client.fetch_records(RESULT_SIZE)
        require_capped(reply.text, RESULT_SIZE - 1)
        seconds.append(reply.seconds)
    return seconds


def count_entries(context: Context, environment: dict[str, str]) -> int:
    _, stdout = run_once([context.freeboard, "store"], environment)
    found = re.search(r"^results +([\d,]+)", stdout, re.MULTILINE)
    if not found:
        raise HarnessError(f"`freeboard store` printed no count: {stdout}")
    return int(found[1].replace(",", ""))


def removal_alone(context: Context) -> Table:
    def median_removal(syncs: bool) -> float:
        folder = context.new_folder()
        seconds = []
        files = [folder / str(number) for number in range(200)]
        for file in files:
            file.write_bytes(b"x" * RESULT_SIZE)
        if syncs:
            os.sync()
        for file in files:
            started = time.perf_counter()
            file.unlink()
            seconds.append(time.perf_counter() - started)
        return statistics.median(seconds)

    caption = "The file system's share: time to remove one such file without freeboard, median."
    table = Table(caption, ["", "just written", "on the disk", "ratio"])
    table.add("unlink", *cells(median_removal(False), median_removal(True)))
    return table
