"""The CPU time and memory of a pass that evicts one file, beside Playwright MCP's."""

from collections.abc import Callable
from functools import partial

from bench.disk.folder import FullFolder, start_with_budget
from bench.disk.playwright import Playwright, cheap_call
from bench.kit.client import Client
from bench.kit.context import Context
from bench.kit.report import Table, megabytes, milliseconds, ratio, share_at_most
from bench.kit.sampling import medians
from testkit.procfs import cpu_seconds, peak_resident_bytes, wait_until_idle

COLUMNS = ["files", "freeboard", "Playwright MCP", "ratio"]


def measure(context: Context, folders: list[FullFolder]) -> list[Table]:
    playwright = Playwright(context)
    cpu = Table("CPU time of a call that evicts one file, less that with the limit off, median.", COLUMNS)
    memory = Table("Peak resident memory of the process that evicts, without server or browser.", COLUMNS)
    for folder in folders:
        # They take turns on one folder: each passes over it only when it is called.
        with (
            start_with_budget(context, folder) as ours,
            Client(context.proxy(), context.new_environment()) as ours_off,
            playwright.start_with_budget(folder) as theirs,
            playwright.start_without_budget() as theirs_off,
        ):
            samplers = [
                partial(cpu_of_call, ours, Client.time_small_call, folder),
                partial(cpu_of_call, ours_off, Client.time_small_call),
                partial(cpu_of_call, theirs, cheap_call, folder),
                partial(cpu_of_call, theirs_off, cheap_call),
            ]
            # Playwright MCP takes seconds for each pass over the largest folder.
            seconds = medians(samplers, rounds=5 if folder.files > 10_000 else 11, warm_up=2)
            peaks = [peak_resident_bytes(client.pid) for client in (ours, ours_off, theirs, theirs_off)]
        folder.require_only_newest_left()

        files = f"{folder.files:,}"
        compare(cpu, files, milliseconds, seconds[0] - seconds[1], seconds[2] - seconds[3], 5)
        compare(memory, f"{files}, in all", megabytes, peaks[0], peaks[2], 20)
        compare(memory, f"{files}, less limit off", megabytes, peaks[0] - peaks[1], peaks[2] - peaks[3], 20)
    return [cpu, memory]


def cpu_of_call(client: Client, call: Callable[[Client], object], folder: FullFolder | None = None) -> float:
    """Until the process is idle again, since freeboard's pass and Node's collector run after the response."""
    wait_until_idle(client.pid)
    if folder:
        folder.add_file()
    before = cpu_seconds(client.pid)
    call(client)
    if folder:
        folder.wait_for_eviction()
    wait_until_idle(client.pid)
    return cpu_seconds(client.pid) - before


def compare(
    table: Table, label: str, show: Callable[[float], str], ours: float, theirs: float, denominator: int
) -> None:
    target = share_at_most(ours, theirs, denominator)
    table.add(label, show(ours), show(theirs), ratio(ours, theirs), target=target)
