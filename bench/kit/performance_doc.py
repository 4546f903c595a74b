"""Rewrites the marked parts of docs/performance.md, and leaves its prose alone.

A part lies between `<!-- NAME -->` and `<!-- /NAME -->`. The parts `comparisons` and `growth` are tables that
the benchmarks share: a row belongs to the benchmark that its first cell names.
"""

import re
from collections.abc import Sequence

from bench.kit import chart
from bench.kit.findings import Comparison, Finding, Growth, IdleMemory
from bench.kit.report import Table, table_row
from testkit.errors import HarnessError
from testkit.processes import REPOSITORY

PAGE = REPOSITORY / "docs" / "performance.md"

TABLE_HEADERS = {
    "comparisons": "| Benchmark | Work | freeboard | Baseline | Its figure | Ratio | Target | × floor |\n"
    "|---|---|---:|---|---:|---:|---|---:|",
    "growth": "| Benchmark | Work | Input | Time | Peak memory | Target |\n|---|---|---|---:|---:|---|",
}


def markdown(name: str, findings: Sequence[Finding], footer: str) -> str:
    """Formats all that one benchmark found."""
    shared = [_shared_table(part, rows) for part, rows in _shared_rows(name, findings).items() if rows]
    return "\n\n".join([*shared, _section(findings, footer)])


def write(name: str, findings: Sequence[Finding], footer: str, order: Sequence[str]) -> None:
    """Puts what one benchmark found in place of its earlier figures."""
    text = _replace(PAGE.read_text("utf-8"), name, _section(findings, footer))
    for part, new in _shared_rows(name, findings).items():
        old = _rows(text, part)
        rows = [
            row
            for benchmark in order
            for row in (new if benchmark == name else old)
            if row[0] == f"`{benchmark}`"
        ]
        text = _replace(text, part, _shared_table(part, rows))
    PAGE.write_text(text, "utf-8")
    PAGE.with_suffix(".svg").write_text(chart.draw(_rows(text, "comparisons")), "utf-8")


def _shared_rows(name: str, findings: Sequence[Finding]) -> dict[str, list[list[str]]]:
    return {
        "comparisons": [
            [f"`{name}`", *finding.cells()]
            for finding in findings
            if isinstance(finding, Comparison | IdleMemory)
        ],
        "growth": [[f"`{name}`", *finding.cells()] for finding in findings if isinstance(finding, Growth)],
    }


def _shared_table(part: str, rows: list[list[str]]) -> str:
    return "\n".join([TABLE_HEADERS[part], *map(table_row, rows)])


def _section(findings: Sequence[Finding], footer: str) -> str:
    return "\n".join(
        [*(finding.markdown() for finding in findings if isinstance(finding, Table)), f"<sub>{footer}</sub>"]
    )


def _rows(text: str, part: str) -> list[list[str]]:
    lines = _find(text, part)[1].strip().splitlines()[2:]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def _replace(text: str, part: str, content: str) -> str:
    start, end = _find(text, part).span(1)
    return f"{text[:start]}\n\n{content}\n\n{text[end:]}"


def _find(text: str, part: str) -> re.Match[str]:
    if found := re.search(f"<!-- {part} -->(.*?)<!-- /{part} -->", text, re.DOTALL):
        return found
    raise HarnessError(f"{PAGE} has no part marked <!-- {part} -->")
