"""Questions with known answers, put to a scripted reader behind `freeboard mcp`. No model takes part.

`generator` derives them from each file, without freeboard. `reader` answers them, and imports nothing from
`generator`: all that passes between the two is the question's text.
"""

import json
import random
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.kit import shapes
from bench.kit.client import Client
from bench.kit.context import Context
from bench.kit.report import Table, Target
from bench.kit.tokenizing import TokenCounter
from bench.questions import generator, reader
from bench.questions.generator.question import Question
from bench.questions.reader.session import Session
from testkit.errors import require
from testkit.mcp.protocol import result_texts

MAX_TOKENS_SPENT = 3000
TARGET_SHARE = 0.95

GENERATED_SIZE = 300_000
GENERATED = {
    "shipments.json": shapes.json_records,
    "shipments.jsonl": shapes.json_lines,
    "shipments.txt": shapes.fenced_json,
    "shipments.yaml": shapes.yaml,
    "ships.csv": shapes.text_table,
    "buoys.csv": shapes.number_table,
    "server.log": shapes.repetitive_log,
    "varied.log": shapes.varied_log,
    "tests.log": shapes.test_output,
    "tests.xml": shapes.xml,
    "handbook.html": shapes.html,
    "handbook.md": shapes.markdown,
    "berths.py": shapes.code,
    "change.diff": shapes.diff,
    "snapshot.txt": shapes.tree,
    "image.txt": shapes.encoded_image,
}


@dataclass(frozen=True)
class Outcome:
    file: str
    question: Question
    answer: object
    calls: int
    tokens: int

    @property
    def is_right(self) -> bool:
        return self.question.accepts(self.answer)

    @property
    def is_right_and_cheap(self) -> bool:
        return self.is_right and self.tokens <= MAX_TOKENS_SPENT


def run(context: Context) -> Iterator[Table]:
    files = input_files(context)
    tokens = TokenCounter(context)
    with Client(context.proxy(), context.new_environment()) as client:
        tool = next(
            listed
            for listed in client.request("tools/list")[1]["tools"]
            if listed["name"] == "freeboard_read"
        )
        by_file = {file.name: list(ask_questions_about(file, client, tool, tokens)) for file in files}
    outcomes = [outcome for file_outcomes in by_file.values() for outcome in file_outcomes]
    require(outcomes, "no input is over the budget and gives a question")
    yield summary_table(outcomes)
    yield misses_table(outcomes)
    if unused := [name for name, file_outcomes in by_file.items() if not file_outcomes]:
        table = Table("Files that fit the budget or gave no question.", ["file"])
        for name in unused:
            table.add(name)
        yield table


def input_files(context: Context) -> list[Path]:
    folder = context.inputs or context.new_folder()
    require(folder.is_dir(), f"{folder} is not a folder")
    if not context.inputs:
        for name, make in GENERATED.items():
            (folder / name).write_bytes(make(GENERATED_SIZE).encode())
    return sorted(file.absolute() for file in folder.iterdir() if file.is_file())


def ask_questions_about(
    file: Path, client: Client, tool: dict[str, Any], tokens: TokenCounter
) -> Iterator[Outcome]:
    def call(arguments: dict[str, object]) -> str:
        # An error is an answer too, and costs a call.
        return text_of(client.request("tools/call", name=tool["name"], arguments=arguments)[1])

    text = file.read_bytes().decode(errors="replace")
    view = text_of(client.request("tools/call", name="records", arguments={"path": str(file)})[1])
    if view == text:
        return
    for question in generator.questions_about(file, random.Random(file.name)):
        session = Session(tool, view, call)
        answer = reader.answer(question.text, session)
        spent = tokens("\n".join(session.transcript))
        yield Outcome(file.name, question, answer, session.calls, spent)


def text_of(result: Any) -> str:
    return "\n".join(result_texts(result))


def summary_table(outcomes: list[Outcome]) -> Table:
    n_files = len({outcome.file for outcome in outcomes})
    table = Table(
        f"{len(outcomes)} questions on {n_files} files. No model took part: a "
        "script read the views. Tokens are the median of the first view, the calls and their answers, in "
        "o200k.",
        [
            "",
            "questions",
            "first view",
            "two calls",
            f"and {MAX_TOKENS_SPENT:,} tokens",
            "tokens",
        ],
    )
    for kind in sorted({outcome.question.kind for outcome in outcomes}):
        table.add(kind, *summary_cells([outcome for outcome in outcomes if outcome.question.kind == kind]))
    cheap = sum(outcome.is_right_and_cheap for outcome in outcomes)
    description = (
        f"{TARGET_SHARE:.0%} in two calls and {MAX_TOKENS_SPENT:,} tokens ({cheap} of {len(outcomes)})"
    )
    target = Target(description, cheap >= TARGET_SHARE * len(outcomes))
    table.add("all", *summary_cells(outcomes), target=target)
    return table


def summary_cells(outcomes: list[Outcome]) -> list[str]:
    return [
        str(len(outcomes)),
        f"{statistics.mean(outcome.is_right and not outcome.calls for outcome in outcomes):.1%}",
        f"{statistics.mean(outcome.is_right for outcome in outcomes):.1%}",
        f"{statistics.mean(outcome.is_right_and_cheap for outcome in outcomes):.1%}",
        f"{statistics.median(outcome.tokens for outcome in outcomes):,.0f}",
    ]


def misses_table(outcomes: list[Outcome]) -> Table:
    def shown(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)[:100]

    table = Table("The questions that missed the target.", ["file", "question", "calls", "tokens", "answer"])
    for outcome in outcomes:
        if not outcome.is_right_and_cheap:
            verdict = (
                "right"
                if outcome.is_right
                else f"{shown(outcome.answer)}, not {shown(outcome.question.answer)}"
            )
            cells = [outcome.file, outcome.question.text, str(outcome.calls), f"{outcome.tokens:,}", verdict]
            table.add(*(cell.replace("|", "\\|") for cell in cells))
    return table
