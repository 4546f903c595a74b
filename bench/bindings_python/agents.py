"""Runs an agent against the strict mock for each line of JSON that names it and a window."""

import json
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

from bench.kit import mcp_server
from bench.llm.history import MODELS, TASK, turn
from bench.llm.provider import count
from testkit.provider.conversation import Call, Prompt, Reply
from testkit.provider.mock import API_KEY, MockProvider

N_STEPS = 60
LARGE_STEP = 3
N_RECORDS = 5_000
SYSTEM = "You look after the shipping service. Use the tools, and be brief."


class Outcome(NamedTuple):
    n_steps: int
    n_overflows: int
    view_tokens: int | None
    n_summaries: int


class Script:
    def __init__(self) -> None:
        self.n_steps = 0
        self.n_summaries = 0
        self.view_tokens: int | None = None

    def __call__(self, prompt: Prompt) -> Reply:
        if not prompt.texts("tool"):
            self.n_summaries += 1
            return Reply("The pages so far do not explain the delay.")
        self.n_steps += 1
        if self.n_steps == LARGE_STEP + 1:
            self.view_tokens = count(prompt.texts("result")[-1])
        if self.n_steps == N_STEPS:
            return Reply("Done.")
        call = (
            Call("list_shipments", {})
            if self.n_steps == LARGE_STEP
            else Call("get_page", {"page": self.n_steps})
        )
        return Reply("That does not explain it yet.", (call,))


def list_shipments() -> list[dict[str, Any]]:
    """Lists every shipment."""
    return [mcp_server.shipment(number) for number in range(N_RECORDS)]


def get_page(page: int) -> str:
    """Gives a page of records, of a log or of source code."""
    return turn(page)[0].result


TOOLS = [list_shipments, get_page]


def _chat_model(window: int) -> Any:
    return import_module("langchain_openai").ChatOpenAI(
        model=MODELS["chat"], profile={"max_input_tokens": window}
    )


def langchain_with_freeboard(window: int) -> None:
    middleware = import_module("freeboard.langchain").FreeboardMiddleware(window=window)
    agent = import_module("langchain.agents").create_agent(
        _chat_model(window), TOOLS, system_prompt=SYSTEM, middleware=[middleware]
    )
    agent.invoke({"messages": [TASK]})


def deepagents(window: int) -> None:
    agent = import_module("deepagents").create_deep_agent(_chat_model(window), TOOLS, system_prompt=SYSTEM)
    agent.invoke({"messages": [TASK]})


def in_pydantic_ai(capabilities: Callable[[int], list[Any]], window: int) -> None:
    library = import_module("pydantic_ai")
    agent = library.Agent(
        f"openai-chat:{MODELS['chat']}", instructions=SYSTEM, tools=TOOLS, capabilities=capabilities(window)
    )
    agent.run_sync(TASK, usage_limits=library.UsageLimits(request_limit=None))


def freeboard_capability(window: int) -> list[Any]:
    return [import_module("freeboard.pydantic_ai").Freeboard(window=window)]


def output_limits(window: int) -> list[Any]:
    library = import_module("pydantic_ai_harness.tool_output_limits")
    return [library.ToolOutputLimits(store=library.LocalFileOverflowStore())]


def output_limits_and_clearing(window: int) -> list[Any]:
    threshold = import_module("pydantic_ai.capabilities").CompactionThreshold(tokens=int(0.7 * window))
    return [*output_limits(window), threshold, import_module("pydantic_ai_harness").ClearToolResults()]


CONTENDERS: dict[str, Callable[[int], None]] = {
    "LangChain with freeboard": langchain_with_freeboard,
    "deepagents": deepagents,
    "Pydantic AI with freeboard": partial(in_pydantic_ai, freeboard_capability),
    "Pydantic AI with `ToolOutputLimits`": partial(in_pydantic_ai, output_limits),
    "same, and `ClearToolResults` at 70%": partial(in_pydantic_ai, output_limits_and_clearing),
}


def measure(name: str, window: int) -> Outcome:
    script = Script()
    provider = MockProvider(script, window, count_tokens=count, records_turns=False)
    with provider.serve() as url, tempfile.TemporaryDirectory(dir=os.environ["HOME"]) as store:
        os.environ.update(OPENAI_BASE_URL=f"{url}/v1", OPENAI_API_KEY=API_KEY, FREEBOARD_STORE=store)
        try:
            CONTENDERS[name](window)
        except Exception as error:
            # Only an overflow is a finding.
            if "maximum context length" not in str(error):
                raise
    return Outcome(script.n_steps, len(provider.overflowed), script.view_tokens, script.n_summaries)


def main() -> None:
    for line in sys.stdin.buffer:
        with redirect_stdout(sys.stderr):
            outcome = measure(*json.loads(line))
        print(json.dumps(outcome), flush=True)
