"""How much of why a CI job failed its first view shows, on labelled logs, beside grep and tail."""

import json
import lzma
import re
import statistics
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.kit.context import Context
from bench.kit.report import Table, Target
from bench.kit.tokenizing import TokenCounter
from testkit.errors import HarnessError, require

TARGET_SHARE = 0.88
BASELINE_CHARS = 8000
BASELINE_LINE_CHARS = 400
LINES_BEFORE = 2
LINES_AFTER = 5

# Labels that were copied from a terminal may have a colour code without its escape.
CONTROLS = re.compile(r"\x1b?\[[\d;]*[mK]|\x1b\[[\d;?]*[A-Za-z]|\x1b\(B|travis_(fold|time):\S*")
CI_PREFIX = re.compile(r"^(.*?\t.*?\t)?\ufeff?\d{4}(-\d\d){2}T\S+Z ?")
ERROR_WORDS = re.compile("assert|error|exception|fail|fatal|panic|traceback", re.IGNORECASE)


@dataclass(frozen=True)
class Score:
    share: float
    tokens: int


def run(context: Context) -> Iterator[Table]:
    if context.inputs is None:
        raise HarnessError(
            "failures needs --inputs FOLDER, with a NAME.jsonl.xz for each set of labelled logs"
        )
    files = sorted(context.inputs.glob("*.jsonl.xz"))
    require(files, f"{context.inputs} has no *.jsonl.xz")
    table = Table(
        "The mean share of the labelled evidence that is shown, and mean tokens, of logs over the budget.",
        ["set", "logs", "freeboard", "tokens", "grep and tail", "tokens"],
    )
    for file in files:
        pairs = list(score_set(context, file))
        require(pairs, f"no log in {file.name} is labelled and over the budget")
        ours, theirs = (mean([pair[side] for pair in pairs]) for side in (0, 1))
        cells = [cell for score in (ours, theirs) for cell in (f"{score.share:.2f}", f"{score.tokens:,}")]
        is_met = ours.share >= TARGET_SHARE and ours.tokens < theirs.tokens
        target = Target(f"{TARGET_SHARE} in fewer tokens", is_met)
        table.add(file.name.split(".")[0], str(len(pairs)), *cells, target=target)
    yield table


def mean(scores: list[Score]) -> Score:
    return Score(
        statistics.mean(score.share for score in scores),
        round(statistics.mean(score.tokens for score in scores)),
    )


def score_set(context: Context, file: Path) -> Iterator[list[Score]]:
    """For each log, the scores of freeboard and of the baseline."""
    environment = context.new_environment()
    tokens = TokenCounter(context)
    with lzma.open(file) as cases:
        for case in map(json.loads, cases):
            log = case["log"].encode(errors="replace")
            capped = subprocess.run(
                [context.freeboard, "cap"], input=log, env=environment, capture_output=True
            )
            require(capped.returncode == 0, f"cap failed: {capped.stderr[:300]!r}")
            lines = displayed_lines(case["log"])
            wanted = evidence(case, lines)
            if capped.stdout != log and wanted:
                views = [capped.stdout.decode(), grep_and_tail(lines)]
                yield [Score(share_shown(wanted, view), tokens(view)) for view in views]


def displayed_lines(text: str) -> list[str]:
    """The lines that are not blank, as a terminal would show them, without what CI puts before them."""
    redrawn = (line.rstrip("\r").split("\r")[-1] for line in CONTROLS.sub("", text).split("\n"))
    return list(filter(None, (CI_PREFIX.sub("", line).rstrip() for line in redrawn)))


def without_spaces(text: str) -> str:
    return re.sub(r"\s+", "", CONTROLS.sub("", text))


def evidence(case: dict[str, Any], lines: list[str]) -> list[list[str]]:
    """Each piece of evidence, with the forms in which it counts."""
    if "signals" in case:
        return [list(map(without_spaces, forms)) for forms in case["signals"]]
    log = without_spaces("".join(lines))
    labelled = {without_spaces(line) for line in displayed_lines(case["chunk"])}
    return [[line] for line in labelled if sum(map(str.isalnum, line)) >= 4 and line in log]


def share_shown(wanted: list[list[str]], view: str) -> float:
    shown = without_spaces(view)
    return sum(any(form in shown for form in forms) for forms in wanted) / len(wanted)


def grep_and_tail(lines: list[str]) -> str:
    """From the end of the log, a line near an error word and a line of the tail by turns."""
    tail = list(reversed(range(len(lines))))
    near: dict[int, None] = {}
    for index in tail:
        if ERROR_WORDS.search(lines[index]):
            around = range(max(index - LINES_BEFORE, 0), min(index + LINES_AFTER + 1, len(lines)))
            near |= dict.fromkeys([index, *around])
    turns = sorted([*enumerate(near), *enumerate(tail)], key=lambda turn: turn[0])
    shown: dict[int, str] = {}
    length = 0
    for _, index in turns:
        if index in shown:
            continue
        line = lines[index][:BASELINE_LINE_CHARS] + "\n"
        length += len(line)
        if length > BASELINE_CHARS:
            break
        shown[index] = line
    return "".join(shown[index] for index in sorted(shown))
