"""The small disk that holds the store, and what goes wrong with it."""

import asyncio
import contextlib
import errno
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from soak.expected_faults import ExpectedFault
from testkit.errors import HarnessError

SIZE = "16m"
# Small enough for evictions, and far more than is written between a result and its reads.
STORE_SIZE = "8MiB"


class Disk:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.store = root / "store"
        self.full = ExpectedFault()
        self.deleted = ExpectedFault()

    @contextlib.contextmanager
    def filled(self) -> Iterator[None]:
        filler = self.root / "filler"
        with self.full:
            self._top_up(filler)
            refill_task = asyncio.create_task(self._keep_full(filler))
            try:
                yield
            finally:
                refill_task.cancel()
                filler.unlink()

    async def _keep_full(self, filler: Path) -> None:
        """Takes the disk space that evictions free."""
        while True:
            await asyncio.sleep(0.02)
            self._top_up(filler)

    @staticmethod
    def _top_up(filler: Path) -> None:
        try:
            with filler.open("ab", buffering=0) as file:
                while True:
                    file.write(bytes(1 << 16))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise

    def delete_store(self) -> None:
        # Writers go on meanwhile, so a part may remain, as after a user's `rm -r`.
        with self.deleted:
            shutil.rmtree(self.store, ignore_errors=True)


@contextlib.contextmanager
def small_disk(root: Path) -> Iterator[Disk]:
    root.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={SIZE}", "soak", root]).returncode:
        raise HarnessError("cannot mount a tmpfs. Use soak/run, as root or with user namespaces allowed")
    try:
        yield Disk(root)
    finally:
        subprocess.run(["umount", "--lazy", root])
