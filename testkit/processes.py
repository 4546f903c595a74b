"""Finds and starts child processes."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from testkit.errors import HarnessError, require
from testkit.http import client
from testkit.loopback import base_url, free_ports, is_listening
from testkit.timeouts import wait_until

Command = list[str | Path]

REPOSITORY = Path(__file__).resolve().parents[1]
STARTUP_TIMEOUT = 120


def find_program(*names: str) -> Path:
    """The absolute path of the first of `names` that can be run."""
    for name in names:
        if path := shutil.which(name):
            return Path(path).absolute()
    raise HarnessError(f"cannot find the program {' or '.join(names)}")


def path_from_env(variable: str) -> str:
    """A path that the suite's entry script exports."""
    path = os.environ.get(variable)
    if not path:
        raise HarnessError(f"{variable} is not set. Start the tests with their script, such as interop/run.")
    return path


def run_build_step(*command: str | Path) -> None:
    """Runs a build or an installation. Its output goes to stderr, because stdout is for the report."""
    status = subprocess.run(command, cwd=REPOSITORY, stdout=sys.stderr).returncode
    require(status == 0, f"`{' '.join(map(str, command))}` exited with {status}")


def module_command(module: str, venv_python: Path | None = None) -> Command:
    """Runs `main()` of a module of this repository, with the standard library alone or in a virtualenv."""
    launcher = Path(__file__).with_name("launcher.py")
    if venv_python:
        return [venv_python, "-I", launcher, module]
    return [sys.executable, "-I", "-S", launcher, module]


class ServerProcess(NamedTuple):
    port: int
    process: subprocess.Popen[bytes]

    @property
    def url(self) -> str:
        return base_url(self.port)


@contextmanager
def run_server(
    command_for_port: Callable[[int], Sequence[str | Path]],
    env: dict[str, str],
    health_path: str | None = None,
    log: Path | None = None,
) -> Iterator[ServerProcess]:
    """Starts a program on a free port, waits until it is ready, and kills it after the block.

    It runs in the HOME of `env`. Without `log` it shares this process's output, which pytest captures.
    """
    [port] = free_ports(1)
    command = command_for_port(port)
    with ExitStack() as stack:
        output = stack.enter_context(log.open("wb")) if log else None
        process = subprocess.Popen(
            command, env=env, cwd=env["HOME"], stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        stack.callback(process.wait)
        stack.callback(process.kill)

        def is_ready() -> bool:
            if process.poll() is not None:
                log_tail = log.read_text()[-2000:] if log else ""
                raise HarnessError(f"{command} exited with {process.returncode}\n{log_tail}")
            return _is_healthy(port, health_path) if health_path else is_listening(port)

        wait_until(is_ready, f"{command[0]} to listen", STARTUP_TIMEOUT)
        yield ServerProcess(port, process)


def _is_healthy(port: int, path: str) -> bool:
    try:
        return client.request(port, "GET", path).status == 200
    except ConnectionError:
        return False
