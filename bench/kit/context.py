"""Where a benchmark runs its programs, out of reach of the user's settings, keys and store."""

import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from testkit.errors import HarnessError, require
from testkit.processes import Command, module_command
from testkit.timeouts import alarm_timeout

SERVER_COMMAND = module_command("bench.kit.mcp_server")

# A child's peak memory starts at that of its parent, so the parent must be a small one.
MEASURE_SCRIPT = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{time.perf_counter() - started} {usage.ru_utime + usage.ru_stime} {usage.ru_maxrss * 1024}")
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Context:
    freeboard: Path
    scratch: Path
    # A benchmark adds its peers, for the last line of its section.
    versions: list[str]
    # A folder of saved lists of tools, for the benchmark of catalogues.
    catalogs: Path | None = None
    # A folder of saved results of tools, or of labelled logs.
    inputs: Path | None = None
    # Whether the benchmark only has to show that it works.
    is_brief: bool = False

    def rounds(self, full_rounds: int) -> int:
        return max(1, full_rounds // 10) if self.is_brief else full_rounds

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def new_environment(self, **settings: str) -> dict[str, str]:
        """Variables for a child process, with an empty home and an empty store."""
        home = self.new_folder()
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "FREEBOARD_STORE": str(home / "store"),
            "LANG": "C.UTF-8",
            "DO_NOT_TRACK": "1",
            **settings,
        }

    def proxy(self, *flags: str | Path) -> Command:
        """The command for freeboard in front of the benchmarks' own server."""
        return [self.freeboard, "mcp", *flags, "--", *SERVER_COMMAND]


def run_once(
    command: Command, environment: dict[str, str], input_file: Path = Path(os.devnull)
) -> tuple[float, str]:
    """Returns the seconds from start to exit, and what was printed."""
    with alarm_timeout(120, f"{command[0]} to exit"), input_file.open("rb") as stdin:
        started = time.perf_counter()
        done = subprocess.run(command, env=environment, stdin=stdin, capture_output=True)
        seconds = time.perf_counter() - started
    require(done.returncode == 0, f"{command[0]} exited with {done.returncode}: {done.stderr.decode()}")
    return seconds, done.stdout.decode()


class Measurement(NamedTuple):
    stdout: str
    seconds: float
    cpu_seconds: float
    # Of the largest process, which may be a child.
    peak_bytes: int


def run_measured(command: Command, environment: dict[str, str]) -> Measurement:
    _, output = run_once([sys.executable, "-I", "-S", "-c", MEASURE_SCRIPT, *command], environment)
    stdout, seconds, cpu_seconds, peak_bytes = output.rsplit(maxsplit=3)
    return Measurement(stdout, float(seconds), float(cpu_seconds), int(peak_bytes))


def store_and_get_handle(context: Context, data: bytes, environment: dict[str, str]) -> str:
    """Puts the data in that environment's store, and returns its handle."""
    capped = subprocess.run([context.freeboard, "cap"], input=data, env=environment, capture_output=True)
    if handle := re.search(r"\b(?:read|as) ([a-z2-7]{20})\b", capped.stdout.decode()):
        return handle[1]
    raise HarnessError(f"`freeboard cap` gave no handle: {(capped.stdout + capped.stderr)[:300]!r}")
