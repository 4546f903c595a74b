"""Markdown tables, and the figures in them."""

import math
from dataclasses import dataclass, field

MB = 1_000_000


@dataclass(frozen=True)
class Target:
    description: str
    is_met: bool

    def __str__(self) -> str:
        return f"{self.description}: {'met' if self.is_met else '**missed**'}"


@dataclass
class Table:
    caption: str
    columns: list[str]
    rows: list[list[str]] = field(default_factory=list)

    def add(self, *cells: str, target: Target | None = None) -> None:
        self.rows.append([*cells, str(target or "")])

    def markdown(self) -> str:
        header = [*self.columns, "target"]
        alignment = ["---", *["---:"] * (len(self.columns) - 1), "---"]
        width = len(header if any(row[-1] for row in self.rows) else self.columns)
        lines = [table_row(row[:width]) for row in [header, alignment, *self.rows]]
        return "\n".join([self.caption, "", *lines, ""])


def table_row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def format_number(value: float) -> str:
    """Three significant digits, never an exponent."""
    decimals = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{min(max(decimals, 0), 4)}f}"


def milliseconds(seconds: float) -> str:
    return f"{format_number(seconds * 1000)} ms"


def microseconds(seconds: float) -> str:
    return f"{format_number(seconds * 1_000_000)} µs"


def megabytes(size: float) -> str:
    return f"{format_number(size / MB)} MB"


def ratio(part: float, whole: float) -> str:
    # A difference of two measurements can be lost in the noise.
    return format_number(part / whole) if whole > 0 else "n/a"


def share_at_most(ours: float, theirs: float, denominator: int) -> Target:
    return Target(f"ratio ≤ 1/{denominator}", ours <= theirs / denominator)
