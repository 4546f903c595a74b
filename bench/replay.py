"""How long `freeboard replay` takes for 1,000 turns, from start to exit."""

import json
import statistics
from collections.abc import Iterator

from bench.kit.context import Context, run_measured
from bench.kit.report import Table, Target, megabytes, milliseconds
from bench.llm.history import History, Json
from testkit.errors import require
from testkit.processes import Command

N_TURNS = 1000
WINDOW = 128_000
TARGET_SECONDS = 5


def as_claude_code_transcript(request: Json) -> str:
    """A row for each block. A last reply makes the whole of `request` one of its requests."""
    messages = [*request["messages"], {"role": "assistant", "content": "Done."}]
    rows: list[Json] = []
    for number, message in enumerate(messages):
        content = message["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            rows.append(
                {
                    "parentUuid": rows[-1]["uuid"] if rows else None,
                    "uuid": f"row-{len(rows)}",
                    "type": message["role"],
                    "message": {"id": f"msg_{number}", "model": request["model"], "content": [block]},
                }
            )
    return "".join(json.dumps(row) + "\n" for row in rows)


def run(context: Context) -> Iterator[Table]:
    history = History("replayed", [])
    history.extend(N_TURNS)
    inputs = {
        "a request of OpenAI Chat": json.dumps(history.request("chat", N_TURNS)),
        "a transcript of Claude Code": as_claude_code_transcript(history.request("anthropic", N_TURNS)),
    }
    table = Table(f"{N_TURNS:,} turns.", ["", "input", "cuts", "time", "peak memory"])
    for name, text in inputs.items():
        path = context.new_folder() / "session"
        path.write_text(text, "utf-8")
        command: Command = [context.freeboard, "replay", path, "--window", str(WINDOW), "--format", "json"]
        runs = [run_measured(command, context.new_environment()) for _ in range(context.rounds(5))]
        told = json.loads(runs[0].stdout)
        is_right = told["requests"] == N_TURNS + 1 and told["cuts"] > 0 and told["too_large"] == 0
        require(is_right and told["tokens_after"] <= WINDOW * told["requests"], runs[0].stdout[:500])
        seconds = statistics.median(measured.seconds for measured in runs)
        table.add(
            name,
            megabytes(path.stat().st_size),
            str(told["cuts"]),
            milliseconds(seconds),
            megabytes(max(measured.peak_bytes for measured in runs)),
            target=Target(f"under {TARGET_SECONDS} s", seconds < TARGET_SECONDS),
        )
    yield table
