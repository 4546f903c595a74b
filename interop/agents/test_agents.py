"""Each agent does a long task in a small window, through `freeboard llm` and `freeboard mcp`."""

import re
import time
from itertools import pairwise

import pytest

from agents import setups, tool_calls
from agents.runner import run_behind_proxy
from agents.scripted_model import (
    FINAL_ANSWER,
    LARGE,
    N_STEPS,
    QUERY,
    SMALL,
    STUB,
    TASK,
    TRANSCRIPT,
    OrdersModel,
)
from support.programs import SERVERS, behind_freeboard
from support.summaries import summaries_in
from testkit.provider.mock import MockProvider

WINDOW = 40_000
MAX_RETRIES = 3

# Codex offers MCP tools as functions to a model that it does not know, and to its own only inside code.
AGENTS = {
    "claude": (setups.claude_code, "claude-fable-5-2", tool_calls.CLAUDE_CODE),
    "codex": (setups.codex, "house-model", tool_calls.CODEX),
    "codex in code mode": (setups.codex, "gpt-6.3-astra", tool_calls.CODEX_CODE_MODE),
    "gemini": (setups.gemini_cli, "gemini-3.8-flash", tool_calls.GEMINI_CLI),
    "opencode": (setups.opencode, "house-model", tool_calls.OPENCODE),
}
# Claude's own count is about this much above that of o200k.
TOKEN_RATIOS = {"claude": 1.3}


@pytest.mark.parametrize("is_window_given", [True, False], ids=["window given", "window learned"])
@pytest.mark.parametrize("name", AGENTS)
def test_does_the_task(request, tmp_path, name, is_window_given):
    setup, model, style = AGENTS[name]
    agent_config = setups.AgentConfig(tmp_path / "home", model, TASK, behind_freeboard(SERVERS["orders"]))
    scripted_model = OrdersModel(style)
    provider = MockProvider(scripted_model, WINDOW, TOKEN_RATIOS.get(name, 1.0))
    started = time.monotonic()
    with provider.serve() as url:
        flags = ["--summarize", "--upstream", url, *(["--window", str(WINDOW)] if is_window_given else [])]
        status, output, log = run_behind_proxy(setup(agent_config), agent_config.home, flags)
    log_lines = re.findall(r"freeboard: .*", log)
    n_cuts = sum(": cut: " in line for line in log_lines)
    print(f"\n{request.node.name}: {time.monotonic() - started:.0f} s", *log_lines, sep="\n  ")
    print(f"  {len(scripted_model.steps)} steps, {n_cuts} cuts, {len(scripted_model.summaries)} summaries")

    assert provider.validation_errors == []
    assert status == 0, log[-2000:]
    assert output.strip().endswith(FINAL_ANSWER)
    assert len(scripted_model.steps) == N_STEPS
    assert [(step.purpose, step.result[:500]) for step in scripted_model.steps if not step.succeeded] == []
    assert {step.purpose for step in scripted_model.steps} == {LARGE, SMALL, QUERY, STUB, TRANSCRIPT}
    assert len(provider.overflowed) in ([0] if is_window_given else range(1, MAX_RETRIES + 1))

    assert all(any(TASK in text for text in prompt.texts("user")) for prompt in scripted_model.prompts)
    assert summaries_in(scripted_model.prompts[-1]) == [scripted_model.summaries[-1]]

    # Between cuts, each request starts with the one before it: the recorded cut is repeated.
    histories = [prompt.history for prompt in scripted_model.prompts]
    n_changes = sum(later[: len(earlier)] != earlier for earlier, later in pairwise(histories))
    assert 2 <= n_changes <= n_cuts <= N_STEPS / 4
