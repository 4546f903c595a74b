"""Runs an agent under `freeboard llm`, which tells it where its model is."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from agents.setups import Launch
from testkit.processes import path_from_env

AGENT_TIMEOUT = 300


def run_behind_proxy(launch: Launch, home: Path, flags: list[str]) -> tuple[int, str, str]:
    """Returns the exit status, stdout and stderr. The two proxies share only the default store."""
    workspace = home / "workspace"
    workspace.mkdir(exist_ok=True)
    with subprocess.Popen(
        [path_from_env("FREEBOARD_BIN"), "llm", *flags, "--", *launch.command],
        env=launch.env | {"HOME": str(home), "TMPDIR": str(home.parent), "PATH": os.environ["PATH"]},
        cwd=workspace,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            output, log = process.communicate(timeout=AGENT_TIMEOUT)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return process.returncode, output, log
