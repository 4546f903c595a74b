"""What the hooks that `freeboard install` writes add to a command, called as each agent calls them."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from bench.kit import shapes
from bench.kit.context import Context, run_once
from bench.kit.report import MB, Table, Target, milliseconds, ratio
from bench.kit.sampling import Sampler, medians
from testkit.errors import require

# The size of the output, and the most milliseconds that a hook may add to it.
CASES = {"200 bytes": (200, 5), "1 MB": (MB, 25)}
ROUNDS = 60


class Agents:
    """A home with every hook installed, and a command that prints a log. No two runs print the same."""

    def __init__(self, context: Context, size: int) -> None:
        self._environment = context.new_environment()
        self._home = Path(self._environment["HOME"])
        self._log = shapes.repetitive_log(size)[:size]
        self._is_large = size >= MB
        self._serials = count()
        self._printed = self._home / "0-copilot-tool-output-0.txt"
        self._task_output = self._home / "claude-0/project/session/tasks/command.output"
        self._task_output.parent.mkdir(parents=True)
        clients = "claude-code,gemini,opencode,copilot"
        run_once([context.freeboard, "install", "--yes", "--client", clients], self._environment)
        self._opencode_hook = [str(context.freeboard), "hook", "--client", "opencode"]
        self._claude_hook = self._settings(".claude/settings.json")["PostToolUse"][0]["hooks"][0]["command"]
        self._gemini_hook = self._settings(".gemini/settings.json")["AfterTool"][0]["hooks"][0]["command"]
        self._copilot_hook = self._settings(".copilot/hooks/freeboard.json")["postToolUse"][0]["bash"]
        self._environment["CLAUDE_ENV_FILE"] = str(self._home / "env.sh")
        self._call(["sh", "-c", self._claude_hook], {"hook_event_name": "SessionStart"})
        self._trap = (self._home / "env.sh").read_text()

    def _settings(self, name: str) -> Any:
        return json.loads((self._home / name).read_text())["hooks"]

    def _command(self, trap: str = "", status: int = 0, wrapper: Sequence[str] = ()) -> tuple[float, str]:
        """Runs the command as Claude Code does, and returns its time and its output."""
        text = f"{next(self._serials)}\n{self._log}"
        self._printed.write_text(text)
        self._task_output.unlink(missing_ok=True)
        script = f"{trap}\neval 'cat {self._printed}; (exit {status})' && pwd -P > /dev/null"
        with self._task_output.open("a") as output:
            started = time.perf_counter()
            subprocess.run(
                [*wrapper, "bash", "-c", script], env=self._environment, stdout=output, stderr=output
            )
            return time.perf_counter() - started, text

    def _call(self, hook: list[str], payload: dict[str, Any]) -> float:
        data = json.dumps(payload).encode()
        started = time.perf_counter()
        done = subprocess.run(hook, input=data, env=self._environment, capture_output=True)
        seconds = time.perf_counter() - started
        is_answered = self._is_large and payload.get("hook_event_name") != "SessionStart"
        require(bool(done.stdout) == is_answered, f"{hook} answered {done.stdout[:200]!r}")
        return seconds

    def bare(self) -> float:
        return self._command()[0]

    def claude_success(self) -> float:
        seconds, text = self._command(self._trap)
        saved = {"persistedOutputPath": str(self._printed)} if self._is_large else {}
        call = {"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": {"command": "make"}}
        response = {"stdout": text[:30_000], "stderr": ""} | saved
        return seconds + self._call(["sh", "-c", self._claude_hook], call | {"tool_response": response})

    def claude_failure(self) -> float:
        seconds, _ = self._command(self._trap, status=3)
        require(
            self._task_output.read_text().startswith("[freeboard]") == self._is_large, "the trap did not work"
        )
        return seconds

    def gemini(self) -> float:
        seconds, text = self._command()
        content = f"<untrusted_context>\nOutput: {text}\nProcess Group PGID: 7\n</untrusted_context>"
        payload = {
            "session_id": "s",
            "cwd": os.devnull,
            "transcript_path": str(self._home / ".gemini/tmp/project/chats/s.json"),
            "tool_name": "run_shell_command",
            "tool_input": {"command": "make"},
            "tool_response": {"llmContent": content, "returnDisplay": text},
        }
        return seconds + self._call(["bash", "-c", self._gemini_hook], payload)

    def opencode(self) -> float:
        """Its plugin has the shell started by a script, and calls the hook only for large output."""
        copy = self._home / "copy"
        copy.unlink(missing_ok=True)
        wrapper = ["bash", "-p", "-c", 'exec "$@"', "wrapper", self._opencode_hook[0], "__tee", str(copy)]
        seconds, text = self._command(wrapper=wrapper)
        payload = {"tool": "bash", "command": "make", "path": str(copy), "output": text[-50_000:]}
        return seconds + (self._call(self._opencode_hook, payload) if self._is_large else 0)

    def copilot(self) -> float:
        seconds, text = self._command()
        notice = f"Output too large to read at once (1 MB). Saved to: {self._printed}\n"
        result = {"textResultForLlm": notice if self._is_large else text}
        payload = {"toolName": "bash", "toolArgs": {"command": "make"}, "toolResult": result}
        return seconds + self._call(["bash", "-c", self._copilot_hook], payload)


HOOKS: dict[str, Callable[[Agents], float]] = {
    "Claude Code, success": Agents.claude_success,
    "Claude Code, failure": Agents.claude_failure,
    "Gemini CLI": Agents.gemini,
    "Copilot CLI": Agents.copilot,
    "OpenCode": Agents.opencode,
}


def run(context: Context) -> Iterator[Table]:
    table = Table("Medians, interleaved.", ["", "output", "bare command", "added", "ratio"])
    for case, (size, max_milliseconds) in CASES.items():
        agents = Agents(context, size)
        samplers: list[Sampler] = [partial(hook, agents) for hook in HOOKS.values()]
        bare, *hooked = medians([agents.bare, *samplers], context.rounds(ROUNDS))
        for name, seconds in zip(HOOKS, hooked, strict=True):
            target = Target(f"≤ {max_milliseconds} ms", (seconds - bare) * 1000 <= max_milliseconds)
            cells = [milliseconds(bare), milliseconds(seconds - bare), ratio(seconds, bare)]
            table.add(name, case, *cells, target=target)
    yield table
