"""An output folder that is exactly at its budget, so that each new file costs the oldest its place."""

import os
import time
from pathlib import Path

from bench.kit.client import Client
from bench.kit.context import Context
from testkit.errors import require
from testkit.timeouts import alarm_timeout

FILE_SIZE = 1000


class FullFolder:
    def __init__(self, context: Context, files: int) -> None:
        self.path = context.new_folder()
        self.files = files
        self.budget = files * FILE_SIZE
        self._written = 0
        # Whole seconds apart and long ago, so that the order is beyond doubt and no file is too new to go.
        self._epoch = int(time.time()) - 2 * files - 3600
        for _ in range(files):
            self.add_file()

    def add_file(self) -> None:
        with self._file(self._written).open("xb") as file:
            # Both evictors go by length, so the file needs no blocks.
            file.truncate(FILE_SIZE)
            os.utime(file.fileno(), (self._epoch + self._written,) * 2)
        self._written += 1

    def wait_for_eviction(self) -> None:
        with alarm_timeout(60, f"the oldest of {self.files:,} files to be evicted"):
            while self._file(self._written - self.files - 1).exists():
                time.sleep(0.002)

    def require_only_newest_left(self) -> None:
        newest = {self._file(number).name for number in range(self._written - self.files, self._written)}
        wrong = newest.symmetric_difference(os.listdir(self.path))
        require(not wrong, f"{len(wrong):,} files were wrongly kept or evicted, such as {sorted(wrong)[:3]}")

    def _file(self, number: int) -> Path:
        return self.path / f"download-{number:07}.bin"


def start_with_budget(context: Context, folder: FullFolder) -> Client:
    flags = ["--output-dir", str(folder.path), "--output-max-size", str(folder.budget), "--adopt"]
    return Client(context.proxy(*flags), context.new_environment())
