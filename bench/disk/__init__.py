"""What the disk budgets cost as a watched folder and the store grow."""

from collections.abc import Iterator

from bench.disk import latency, passes, store
from bench.disk.folder import FullFolder
from bench.kit.context import Context
from bench.kit.report import Table

FILE_COUNTS = [1_000, 10_000, 100_000]


def run(context: Context) -> Iterator[Table]:
    folders = [FullFolder(context, files) for files in FILE_COUNTS]
    yield latency.measure(context, folders)
    yield from passes.measure(context, folders)
    yield from store.measure(context)
