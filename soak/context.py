"""What all parts of a run share: the binary, its settings, the disk and the statistics."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from soak.disk import STORE_SIZE, Disk
from soak.stats import Stats
from testkit.processes import Command, module_command

MAX_TOKENS = 1000
MAX_CHARS = 4000
WINDOW = 4000
RESERVE = 200
SESSION_TIMEOUT = 5
# Seconds after which an answer or an exit is taken to be missing.
RESPONSE_TIMEOUT = 30


def mock_command(name: str) -> Command:
    return module_command(f"soak.mocks.{name}")


@dataclass
class Context:
    freeboard: Path
    home: str
    disk: Disk
    stats: Stats = field(default_factory=Stats)

    def environment(self) -> dict[str, str]:
        """For child processes, with none of the user's settings, keys or proxies."""
        return {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": self.home,
            "FREEBOARD_STORE": str(self.disk.store),
            "FREEBOARD_STORE_MAX_SIZE": STORE_SIZE,
            "FREEBOARD_MAX_TOKENS": str(MAX_TOKENS),
            "FREEBOARD_MAX_CHARS": str(MAX_CHARS),
            "FREEBOARD_WINDOW": str(WINDOW),
            "FREEBOARD_RESERVE": str(RESERVE),
            "FREEBOARD_SESSION_TIMEOUT": f"{SESSION_TIMEOUT}s",
        }
