"""Times token counters in their own process, with the program in `bench/counters`."""

import json
import random
import statistics
from pathlib import Path

from bench.kit import install
from bench.kit.context import Context, run_once

CRATES = {"tiktoken": "4.1.2", "toktok-rs": "0.3.0", "bpe-openai": "0.3.2"}


class TokenCounter:
    def __init__(self, context: Context) -> None:
        self._freeboard = context.freeboard
        self._environment = context.new_environment()
        self._file = context.new_folder() / "text"

    def __call__(self, text: str) -> int:
        self._file.write_bytes(text.encode())
        return int(run_once([self._freeboard, "count", self._file], self._environment)[1])


def one_pass(context: Context, file: Path, rounds: int) -> tuple[int, dict[str, float]]:
    """The tokens, on which the program has found all to agree, and each counter's median seconds."""
    names = ["freeboard", *CRATES]
    order = random.Random(0)
    runs = []
    for _ in range(context.rounds(rounds)):
        order.shuffle(names)
        runs.append(json.loads(run_once([install.counters(), file, *names], context.new_environment())[1]))
    return runs[0]["tokens"], {
        name: statistics.median(run["seconds"][name] for run in runs) for name in names
    }


def reference_count(context: Context, file: Path) -> int:
    stdout = run_once([install.counters(), file, "bpe-openai"], context.new_environment())[1]
    return int(json.loads(stdout)["tokens"])


def floor(context: Context, value: object) -> float:
    """The seconds in which the fastest counter goes once through the strings of a JSON value."""
    file = context.new_folder() / "text"
    file.write_bytes(_strings(value).encode())
    return min(one_pass(context, file, rounds=3)[1].values())


def _strings(value: object) -> str:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return "\n".join(map(_strings, value))
    return value if isinstance(value, str) else ""
