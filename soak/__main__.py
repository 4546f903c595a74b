"""Runs the soak. Exits with 1 if a check fails, and with 2 if it cannot be run."""

import argparse
import asyncio
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from soak import report, schedule
from soak.context import Context
from soak.disk import small_disk
from testkit.errors import HarnessError
from testkit.freeboard import find_or_build_binary


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="soak/run", description="Send many calls through both proxies, and inject faults."
    )
    parser.add_argument("--calls", type=int, default=100_000, metavar="N", help="at least (default: 100000)")
    parser.add_argument("--seed", type=int, default=1, metavar="S", help="orders calls and faults")
    arguments = parser.parse_args()
    if arguments.calls < 1:
        parser.error("--calls must be at least 1")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    try:
        freeboard = find_or_build_binary()
        started = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="soak-") as home, small_disk(Path(home, "disk")) as disk:
            context = Context(freeboard, home, disk)
            asyncio.run(schedule.run(context, arguments.calls, arguments.seed))
    except (HarnessError, OSError, subprocess.CalledProcessError) as error:
        print(f"soak/run: {error}", file=sys.stderr)
        return 2
    report.show(context.stats, arguments.seed, time.monotonic() - started)
    return 1 if context.stats.failures else 0


if __name__ == "__main__":
    sys.exit(main())
