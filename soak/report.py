"""Prints the statistics as Markdown."""

from soak import resources
from soak.stats import Check, Stats

FAILURES_SHOWN = 5


def print_row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in cells), "|")


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def show(stats: Stats, seed: int, seconds: float) -> None:
    print(f"{stats.requests.total():,} requests in {seconds:.0f} s, with seed {seed}.")
    print_header("Proxy", "Requests", "Memory, KiB", "Descriptors", "Threads", "Children")
    for name, (early, late) in stats.resource_usage.items():
        print_row(name, stats.requests[name], *(f"{a:,} → {b:,}" for a, b in zip(early, late, strict=True)))
    print_row("May grow by", "", *resources.TOLERANCE)
    print_header("Check", "Made", "Failed")
    for check in Check:
        print_row(check.value, stats.checked[check], len(stats.failures.get(check, [])))
    print("\n" + ", ".join(f"{event} {count:,}" for event, count in stats.events.most_common()) + ".\n")
    for check, failures in stats.failures.items():
        for failure in failures[:FAILURES_SHOWN]:
            print(f"FAILED ({check.value}) {failure}")
    print("The soak failed." if stats.failures else "The soak passed.")
