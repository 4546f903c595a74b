"""`freeboard llm` beside its peers: what reaches the provider, and at what cost in time and memory."""

from collections.abc import Iterator

from bench.kit.context import Context
from bench.kit.findings import Finding
from bench.kit.report import Table
from bench.llm import fitting, growth, speed
from bench.llm.testbed import open_testbed


def turn(context: Context) -> Iterator[Finding]:
    with open_testbed(context) as testbed:
        yield from speed.measure(context, testbed)
        yield from growth.measure(context, testbed)


def defects(context: Context) -> Iterator[Table]:
    with open_testbed(context) as testbed:
        yield from fitting.measure(testbed)
