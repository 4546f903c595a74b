"""The Python package, from the wheel in DIST, beside what the frameworks have of their own."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.bindings_python import agents, speed
from bench.kit import install
from bench.kit.context import Context, run_once
from bench.kit.findings import Finding
from bench.kit.report import Table, Target, microseconds, milliseconds, ratio
from bench.kit.sampling import medians
from bench.llm.peers import OFFLINE
from testkit.errors import require
from testkit.json_lines import JsonLinesProcess
from testkit.processes import REPOSITORY, module_command, run_build_step

LIBRARIES = {
    "langchain": "1.7.1",
    "langchain-core": "1.9.7",
    "langchain-openai": "1.8.11",
    "deepagents": "0.7.32",
    "pydantic-ai-slim": "2.81.0",
    "pydantic-ai-harness": "0.81.0",
    "tiktoken": "0.14.0",
}
# Only for tiktoken's vocabularies, which it ships and tiktoken would download.
LITELLM = "litellm==1.114.2"
MAX_IMPORT_SECONDS = 0.030
MAX_SMALL_SECONDS = 20e-6
WINDOWS = [16_000, 128_000]


class Interpreter:
    """A Python that has the peers and our wheel."""

    def __init__(self, context: Context) -> None:
        self._context = context
        dist = Path(os.environ.get("DIST", REPOSITORY / "dist")).resolve()
        wheels = sorted(dist.glob("freeboard-[0-9]*.whl"))
        require(wheels, f"{dist} has no wheel of freeboard. Make the packages first, or set DIST.")
        programs = install.from_pypi("frameworks", *map("==".join, LIBRARIES.items()), LITELLM)
        flags = ["--quiet", "--disable-pip-version-check", "--no-index", "--force-reinstall"]
        run_build_step(programs / "pip", "install", *flags, wheels[-1])
        self.python = programs / "python"
        [self._vocabularies] = programs.parent.glob(
            "lib/*/site-packages/litellm/litellm_core_utils/tokenizers"
        )
        context.versions.extend(map(" ".join, LIBRARIES.items()))

    def start(self, module: str) -> JsonLinesProcess:
        environment = self._context.new_environment(
            **OFFLINE, TIKTOKEN_CACHE_DIR=str(self._vocabularies), TMPDIR=str(self._context.new_folder())
        )
        return JsonLinesProcess(module_command(module, self.python), environment, timeout=600)

    def time_import(self, module: str) -> float:
        script = f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
        return float(run_once([self.python, "-I", "-c", script], self._context.new_environment())[1])


def run(context: Context) -> Iterator[Finding]:
    interpreter = Interpreter(context)
    yield _speed(context, interpreter)
    yield _agents(context, interpreter)


def _speed(context: Context, interpreter: Interpreter) -> Table:
    table = Table("Medians, interleaved.", ["", "freeboard", "baseline", "its time", "ratio"])
    ours, theirs = medians(
        [partial(interpreter.time_import, module) for module in ("freeboard", "json")], context.rounds(30)
    )
    cells = milliseconds(ours), "`import json`", milliseconds(theirs), ratio(ours, theirs)
    table.add("`import freeboard`", *cells, target=Target("< 30 ms", ours < MAX_IMPORT_SECONDS))

    with interpreter.start(speed.__name__) as process:

        def compare(rounds: int, *names: str) -> list[float]:
            samplers = [partial(lambda name: float(process.exchange(name)[1]), name) for name in names]
            return medians(samplers, context.rounds(rounds))

        text, value, dumps = compare(30, "small text", "small value", "json.dumps")
        for label, ours in [("A small result, as text", text), ("A small result, as a `dict`", value)]:
            cells = microseconds(ours), "`json.dumps` of it", microseconds(dumps), ratio(ours, dumps)
            table.add(label, *cells, target=Target("< 20 µs", ours < MAX_SMALL_SECONDS))

        for turn, label in [("first", "first call"), ("next", "next turn")]:
            fitter, middleware, theirs = compare(
                10, f"Fitter {turn}", f"middleware {turn}", f"trim_messages {turn}"
            )
            for name, ours in [("`Fitter`", fitter), ("the middleware", middleware)]:
                cells = milliseconds(ours), "`trim_messages`", milliseconds(theirs), ratio(ours, theirs)
                table.add(f"150K tokens, {label}, {name}", *cells, target=Target("ratio ≤ 1", ours <= theirs))
        ours, theirs = compare(10, "middleware next", "remembering next")
        cells = milliseconds(ours), "same, keeping its counts", milliseconds(theirs), ratio(ours, theirs)
        table.add("150K tokens, next turn, the middleware", *cells)
    return table


def _agents(context: Context, interpreter: Interpreter) -> Table:
    columns = ["", "window", "steps done", "overflows", "first view, tokens", "summary requests"]
    table = Table(f"One run of {agents.N_STEPS} steps.", columns)
    with interpreter.start(agents.__name__) as process:
        for window in WINDOWS[:1] if context.is_brief else WINDOWS:
            for name in agents.CONTENDERS:
                outcome = agents.Outcome(*process.exchange([name, window])[1])
                is_ours = "freeboard" in name
                require(outcome.n_steps == agents.N_STEPS or not is_ours, f"{name} did not finish: {outcome}")
                table.add(
                    name,
                    f"{window:,}",
                    str(outcome.n_steps),
                    str(outcome.n_overflows),
                    "not sent" if outcome.view_tokens is None else f"{outcome.view_tokens:,}",
                    str(outcome.n_summaries),
                    target=Target("no overflow", outcome.n_overflows == 0) if is_ours else None,
                )
    return table
