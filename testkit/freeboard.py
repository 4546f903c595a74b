"""Finds the binary under test, and recognises its notices."""

import json
import os
import re
import subprocess
from pathlib import Path

from testkit.processes import REPOSITORY, find_program, run_build_step

NOTICE_PREFIX = "[freeboard]"
HANDLE = re.compile(r"\b[a-z2-7]{20}\b")
DEFAULT_MAX_CHARS = 40_000
DEFAULT_MAX_TOKENS = 10_000


def find_or_build_binary() -> Path:
    """The program in FREEBOARD_BIN, or else a fresh release build."""
    if program := os.environ.get("FREEBOARD_BIN"):
        return find_program(program)
    cargo = find_program("cargo")
    run_build_step(cargo, "build", "--release", "--locked", "--package", "freeboard")
    metadata = subprocess.check_output([cargo, "metadata", "--format-version=1", "--no-deps"], cwd=REPOSITORY)
    return Path(json.loads(metadata)["target_directory"]) / "release" / "freeboard"


def suggested_handle(notice: str) -> str | None:
    """The handle in the first call that a notice suggests. There is none if the result was not stored."""
    match = re.search(r'freeboard_read \{"handle":"(\w+)"', notice)
    return match[1] if match else None
