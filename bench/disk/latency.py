"""Whether a call waits for the folder budget."""

import statistics
from functools import partial

from bench.disk.folder import FullFolder, start_with_budget
from bench.kit.client import Client
from bench.kit.context import Context
from bench.kit.report import Table, Target, milliseconds
from bench.kit.sampling import medians
from testkit.procfs import wait_until_idle

# For each way to call: the calls in a burst, and the bursts.
PACES = {"spaced apart": (1, 31), "back to back": (200, 7)}
# About what two runs of the same proxy differ by.
NOISE_SECONDS = 0.05e-3


def measure(context: Context, folders: list[FullFolder]) -> Table:
    caption = (
        "Time of a small call through freeboard, median. "
        "Calls that are spaced apart find it idle; those back to back meet a running pass."
    )
    table = Table(caption, ["files", "no folder budget", "with the budget", "added"])
    for folder in folders:
        with (
            Client(context.proxy(), context.new_environment()) as plain,
            start_with_budget(context, folder) as watcher,
        ):
            for pace, (calls, bursts) in PACES.items():
                samplers = [partial(time_burst, plain, calls), partial(time_evicting, watcher, calls, folder)]
                without, within = medians(samplers, bursts)
                target = Target(f"none (< {NOISE_SECONDS * 1000:g} ms)", within - without < NOISE_SECONDS)
                cells = map(milliseconds, [without, within, within - without])
                table.add(f"{folder.files:,}, {pace}", *cells, target=target)
        folder.require_only_newest_left()
    return table


def time_burst(client: Client, calls: int) -> float:
    # A call after a pause is slower, so every burst follows the same pause.
    wait_until_idle(client.pid)
    return statistics.median(client.time_small_call() for _ in range(calls))


def time_evicting(client: Client, calls: int, folder: FullFolder) -> float:
    folder.add_file()
    seconds = time_burst(client, calls)
    folder.wait_for_eviction()
    wait_until_idle(client.pid)
    return seconds
