"""Runs the named benchmarks. A missed target is a finding and exits with 0; a wrong reply exits with 1."""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from bench import (
    bindings_python,
    cap_log,
    catalog,
    counting,
    disk,
    failures,
    first_views,
    gateway,
    hooks,
    jq_builtins,
    llm,
    questions,
    render,
    replay,
    summing,
    views,
)
from bench.kit import install, machine, performance_doc
from bench.kit.context import Context
from bench.kit.findings import Finding
from bench.mcp import queries, results, small, start
from testkit.errors import HarnessError
from testkit.freeboard import find_or_build_binary

Benchmark = Callable[[Context], Iterable[Finding]]

# In the order of the page's first table.
DEFAULT_BENCHMARKS: dict[str, Benchmark] = {
    "small": small.run,
    "results": results.run,
    "queries": queries.run,
    "cap": cap_log.run,
    "sum": summing.run,
    "start": start.run,
    "counting": counting.run,
    "turn": llm.turn,
    "render": render.run,
    "hooks": hooks.run,
    "replay": replay.run,
}
# Those that take minutes go here, and run only when they are named.
SLOW_BENCHMARKS: dict[str, Benchmark] = {
    "catalog": catalog.run,
    "disk": disk.run,
    "failures": failures.run,
    "first-views": first_views.run,
    "gateway": gateway.run,
    "jq": jq_builtins.run,
    "llm": llm.defects,
    "pairs": render.run_pairs,
    "python": bindings_python.run,
    "questions": questions.run,
    "views": views.run,
}
BENCHMARKS = DEFAULT_BENCHMARKS | SLOW_BENCHMARKS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run", description="Measure freeboard beside its peers, and write docs/performance.md."
    )
    known = ", ".join(BENCHMARKS)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"{known} (default: {' '.join(DEFAULT_BENCHMARKS)})"
    )
    parser.add_argument(
        "--catalogs",
        type=Path,
        metavar="FOLDER",
        help="for catalog: also each tools/list result in *.json here",
    )
    parser.add_argument(
        "--inputs",
        type=Path,
        metavar="FOLDER",
        help="for questions and first-views: these files, in place of generated ones; for failures: its logs",
    )
    parser.add_argument(
        "--brief",
        action="store_true",
        help="leave the page alone, and take few rounds in gateway and the default benchmarks",
    )
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in BENCHMARKS:
            parser.error(f"there is no benchmark {name!r}; choose from {known}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    binary = find_or_build_binary()
    install.TARGET.mkdir(parents=True, exist_ok=True)
    for name in arguments.names or DEFAULT_BENCHMARKS:
        started = time.monotonic()
        versions = [machine.version_of(binary)]
        print(f"## {name}\n", flush=True)
        # Not the system's temporary folder, which may be in memory.
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=install.TARGET) as scratch:
            context = Context(
                binary, Path(scratch), versions, arguments.catalogs, arguments.inputs, arguments.brief
            )
            findings = list(BENCHMARKS[name](context))
        footer = machine.describe(install.TARGET, versions)
        print(performance_doc.markdown(name, findings, footer), end="\n\n", flush=True)
        # The figures of catalog are in docs/catalog.md.
        if not arguments.brief and name != "catalog":
            part = "questions-inputs" if name == "questions" and arguments.inputs else name
            performance_doc.write(part, findings, footer, order=list(BENCHMARKS))
        print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except HarnessError as error:
        sys.exit(f"bench: {error}")
