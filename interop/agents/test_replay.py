"""`freeboard replay` finds what each real agent has written, and its figures agree with what was sent."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from agents import setups
from agents.runner import run_behind_proxy
from agents.scripted_model import offers_tools
from agents.shell_trial import AGENTS, TASK, Trial, run_until
from testkit.processes import path_from_env
from testkit.provider.conversation import Call, Reply
from testkit.provider.mock import MockProvider

COMMANDS = ["cat build.log", "pwd"]
# Short enough for every agent to pass it on whole.
LOG = "".join(f"compiling unit {number} of the shop\n" for number in range(280))
SUBAGENT_TASK = "Look around."
SUBAGENT_CALLS = {
    "claude-code": Call(
        "Agent", {"description": "A look", "prompt": SUBAGENT_TASK, "subagent_type": "general-purpose"}
    ),
    "opencode": Call("task", {"description": "A look", "prompt": SUBAGENT_TASK, "subagent_type": "general"}),
}
NAMES = {"claude-code": "Claude Code", "codex": "Codex", "gemini": "Gemini CLI", "opencode": "OpenCode"}


def launch_and_calls(client, home):
    if client == "codex":
        launch = setups.codex(setups.AgentConfig(home, "house-model", TASK, server=[]))
        return launch, [Call("exec_command", {"cmd": command}) for command in COMMANDS]
    trial, agent = Trial(client, home), AGENTS[client]
    calls = [Call(agent.shell_tool, {"command": command} | agent.more_arguments) for command in COMMANDS]
    subagent = [SUBAGENT_CALLS[client]] if client in SUBAGENT_CALLS else []
    return setups.Launch(trial.command, trial.env), calls + subagent


def replay(home, program, *flags):
    path = os.pathsep.join([str(Path(program).parent), os.environ["PATH"]])
    done = subprocess.run(
        [path_from_env("FREEBOARD_BIN"), "replay", "--format", "json", *flags],
        env={"HOME": str(home), "PATH": path, "FREEBOARD_STORE": str(home / "unused")},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert not (home / "unused").exists()
    return json.loads(done.stdout)


@pytest.mark.parametrize("client", NAMES)
def test_replays_what_the_agent_has_sent(tmp_path, client):
    home = tmp_path / "home"
    launch, calls = launch_and_calls(client, home)
    (home / "workspace").mkdir(exist_ok=True)
    (home / "workspace/build.log").write_text(LOG)
    unsent = list(calls)

    def model(prompt):
        is_main = offers_tools(prompt) and any(TASK in text for text in prompt.texts("user"))
        return Reply("Next.", (unsent.pop(0),)) if is_main and unsent else Reply("Done.")

    provider = MockProvider(model)
    with provider.serve() as url:
        status, _, log = run_behind_proxy(launch, home, ["--upstream", url, "--window", "1000000"])
    assert (status, provider.validation_errors, unsent) == (0, [], []), log[-2000:]
    sent = [turn.usage[0] for turn in provider.accepted if offers_tools(turn.prompt)]

    # The mock counts as this model does.
    told = replay(home, launch.command[0], "--model", "gpt-4o", "--max-tokens", "1000")
    n_sessions = 2 if client in SUBAGENT_CALLS else 1
    assert [session["agent"] for session in told["sessions"]] == [NAMES[client]] * n_sessions
    assert [note for note in told["notes"] if note.startswith("Skipped")] == []
    assert (told["requests"], told["results"], told["capped"], told["cuts"]) == (len(sent), len(calls), 1, 0)
    assert told["tokens_before"] == pytest.approx(sum(sent), rel=0.05)
    assert told["tools"][0]["name"] == calls[0].name
    assert [(command["name"], command["capped"]) for command in told["commands"]] == [("cat", 1), ("pwd", 0)]

    log_tokens = told["commands"][0]
    assert log_tokens["tokens_after"] <= 1000 < 2000 < log_tokens["tokens_before"]
    n_sends = told["sessions"][0]["requests"] - 1
    saved = n_sends * (log_tokens["tokens_before"] - log_tokens["tokens_after"])
    assert told["tokens_before"] - told["tokens_after"] == saved


def test_shows_progress_on_a_terminal_and_clears_it(tmp_path):
    request = {"model": "gpt-4o", "messages": [{"role": "user", "content": TASK}]}
    (tmp_path / "request.json").write_text(json.dumps(request))
    command = [path_from_env("FREEBOARD_BIN"), "replay", "request.json"]
    screen = run_until(lambda: False, command, {"HOME": str(tmp_path)}, tmp_path, on_terminal=True)
    assert screen.startswith("\rTranscript 1 of 1")
    assert " \rSessions" in screen
