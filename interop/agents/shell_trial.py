"""A real agent with permission rules in a scratch home, and a model that makes the calls it is given."""

import fcntl
import json
import os
import pty
import select
import signal
import struct
import subprocess
import termios
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agents import setups
from agents.scripted_model import last_exchange, offers_tools
from testkit.processes import path_from_env
from testkit.provider.conversation import Call, Json, Prompt, Reply
from testkit.provider.mock import API_KEY, MockProvider

TIMEOUT = 120
TASK = "Run the tests."
# What a command may start with. `touch` is allowed too, so that only the deny rule stops `touch denied`.
ALLOWED = ["sh", "cat", "cd", "pwd", "touch", "sleep", "diff", "exec", "set", "export"]
DENIED = "touch denied"

# A command, a call of another tool, or a function of the results so far that gives either.
Step = str | Call | Callable[[list[str]], str | Call]


class ShellAgent(NamedTuple):
    setup: setups.Setup
    model: str
    shell_tool: str
    # What its shell tool needs beside the command.
    more_arguments: Json
    # The flag that gives the task to a headless run, and the one for its terminal interface.
    task_flags: tuple[str, list[str]]


AGENTS = {
    "claude-code": ShellAgent(setups.claude_code, "claude-fable-5-2", "Bash", {}, ("-p", [])),
    "gemini": ShellAgent(
        setups.gemini_cli, "gemini-3.8-flash", "run_shell_command", {}, ("--prompt", ["-i"])
    ),
    "opencode": ShellAgent(setups.opencode, "house-model", "bash", {"description": "A step"}, ("run", [])),
    "copilot": ShellAgent(setups.copilot, "house-model", "bash", {"description": "A step"}, ("-p", ["-i"])),
}


class StepsModel:
    def __init__(self, agent: ShellAgent, steps: Sequence[Step]) -> None:
        self.results: list[str] = []
        self.is_done = False
        self._agent = agent
        self._steps = steps
        self._n_sent = 0

    def __call__(self, prompt: Prompt) -> Reply:
        if self.is_done or not offers_tools(prompt):
            return Reply("Done.")
        if self._n_sent:
            self.results.append(_unescaped(last_exchange(prompt)[1]))
        if self._n_sent == len(self._steps):
            self.is_done = True
            return Reply("Done.")
        step = self._steps[self._n_sent]
        self._n_sent += 1
        if callable(step):
            step = step(self.results)
        if isinstance(step, str):
            step = Call(self._agent.shell_tool, {"command": step} | self._agent.more_arguments)
        return Reply("Next.", (step,))


class Trial:
    def __init__(self, client: str, home: Path) -> None:
        self.client = client
        self.agent = AGENTS[client]
        self.home = home
        self.workspace = home / "workspace"
        self.workspace.mkdir(parents=True)
        self.config = setups.AgentConfig(home, self.agent.model, TASK, server=[])
        self.command, env = self.agent.setup(self.config)
        self.env = env | {
            "HOME": str(home),
            "PATH": os.environ["PATH"],
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
        }
        self.program = path_from_env("FREEBOARD_BIN")
        self._write_rules()

    def update(self, name: str, settings: Json) -> None:
        path = self.home / name
        known = json.loads(path.read_text()) if path.exists() else {}
        self.config.write(name, json.dumps(known | settings, indent=2))

    def _write_rules(self) -> None:
        if self.client == "claude-code":
            rules = {"allow": [f"Bash({start}:*)" for start in ALLOWED], "deny": [f"Bash({DENIED}:*)"]}
            self.update(".claude/settings.json", {"permissions": rules | {"defaultMode": "default"}})
            # The answers to its questions at a first start.
            projects = {str(self.workspace): {"hasTrustDialogAccepted": True}}
            keys = {"approved": [API_KEY[-20:]]}
            answers = {"hasCompletedOnboarding": True, "projects": projects, "customApiKeyResponses": keys}
            self.update(".claude.json", answers)
        elif self.client == "gemini":
            rule = '[[rule]]\ntoolName = "run_shell_command"\n'
            rule += 'commandPrefix = "{}"\ndecision = "{}"\npriority = {}\n'
            policy = [rule.format(start, "allow", 100) for start in ALLOWED] + [
                rule.format(DENIED, "deny", 200)
            ]
            self.config.write(".gemini/policies/own.toml", "".join(policy))
        elif self.client == "opencode":
            bash = {"*": "deny"} | {f"{start}*": "allow" for start in ALLOWED} | {f"{DENIED}*": "deny"}
            self.update(".config/opencode/opencode.json", {"permission": {"bash": bash}})
        else:
            self.update(".copilot/config.json", {"trustedFolders": [str(self.workspace)]})
            self.command += [f"--allow-tool=shell({start})" for start in ALLOWED]
            self.command += [f"--deny-tool=shell({DENIED})"]
            # It may use any path in the temporary folder, which would hide a need for approval.
            self.command += ["--disallow-temp-dir"]

    def freeboard(self, *arguments: str) -> str:
        done = subprocess.run(
            [self.program, *arguments], env=self.env, cwd=self.workspace, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def run(self, *steps: Step, on_terminal: bool = False) -> list[str]:
        """Returns what the model was given for each step."""
        model = StepsModel(self.agent, steps)
        provider = MockProvider(model, count_tokens=len, window=10**9)
        with provider.serve() as url:
            command = self._for_terminal() if on_terminal else self.command
            screen = run_until(
                lambda: model.is_done, command, self.env | _pointed_at(url), self.workspace, on_terminal
            )
        assert provider.validation_errors == []
        assert len(model.results) == len(steps), f"{model.results[-1:]}\n{screen[-3000:]}"
        return model.results

    def _for_terminal(self) -> list[str]:
        headless, interactive = self.agent.task_flags
        words = [new for word in self.command for new in (interactive if word == headless else [word])]
        return [*words[:-1], "--prompt", TASK] if self.client == "opencode" else words


def run_until(
    is_done: Callable[[], bool], command: list[str], env: dict[str, str], folder: Path, on_terminal: bool
) -> str:
    """Runs `command` until it ends or `is_done`, and returns what it has printed."""
    ours, theirs = pty.openpty() if on_terminal else os.pipe()
    if on_terminal:
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
    printed = b""
    deadline = time.monotonic() + TIMEOUT
    with subprocess.Popen(
        command,
        env=env | {"TERM": "xterm-256color"},
        cwd=folder,
        stdin=theirs if on_terminal else subprocess.DEVNULL,
        stdout=theirs,
        stderr=theirs,
        start_new_session=True,
    ) as process:
        try:
            while not is_done() and time.monotonic() < deadline:
                if select.select([ours], [], [], 0.1)[0]:
                    printed += os.read(ours, 1 << 16)
                elif process.poll() is not None:
                    break
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            os.close(ours)
            os.close(theirs)
    return printed.decode(errors="replace")


def _pointed_at(url: str) -> dict[str, str]:
    opencode = {"provider": {"mock": {"options": {"baseURL": f"{url}/v1"}}}}
    return {
        "ANTHROPIC_BASE_URL": url,
        "GOOGLE_GEMINI_BASE_URL": url,
        "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
        "OPENCODE_CONFIG_CONTENT": json.dumps(opencode),
    }


def _unescaped(result: str) -> str:
    """Gemini's results are objects with one text."""
    with suppress(ValueError, AttributeError, TypeError):
        return "\n".join(json.loads(result).values())
    return result
