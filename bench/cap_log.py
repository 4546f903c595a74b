"""`freeboard cap` of a log beside a grep for its errors, from start to exit."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

from bench.kit import shapes
from bench.kit.context import Context, run_once
from bench.kit.findings import Comparison, Finding
from bench.kit.sampling import medians
from testkit.errors import require
from testkit.processes import Command

SIZE = 400_000
ROUNDS = 101
LOGS: dict[str, Callable[[int], str]] = {
    "a test run": shapes.test_output,
    "a server's log": shapes.repetitive_log,
}


def run(context: Context) -> Iterator[Finding]:
    environment = context.new_environment()
    file = context.new_folder() / "output.log"
    serials = itertools.count()

    def time_on_new_log(log: str, command: Command, is_right: Callable[[str], bool]) -> float:
        # A result that the store has already would not be written again.
        file.write_text(f"run {next(serials)}\n{log}")
        seconds, output = run_once(command, environment, file)
        require(is_right(output), f"{command[0]} printed {output[:300]!r}")
        return seconds

    for name, make in LOGS.items():
        sampler = partial(time_on_new_log, make(SIZE))
        floor, ours, theirs = medians(
            [
                partial(sampler, ["wc", "-l"], lambda output: int(output) > 0),
                partial(sampler, [context.freeboard, "cap"], lambda output: "It is a log" in output),
                partial(sampler, ["grep", "-ciE", "error|fail"], lambda output: int(output) > 0),
            ],
            context.rounds(ROUNDS),
        )
        yield Comparison(f"`cap` of {name}, {SIZE // 1000} KB", ours, "grep", theirs, "3", ours / floor)
