"""What a benchmark yields: rows of the two tables that open the page, and tables for its own section."""

from dataclasses import dataclass
from fractions import Fraction

from bench.kit.report import MB, Memory, Table, Target, figure, milliseconds, ratio

MOST_GROWTH = 12
IDLE_LIMIT = 10 * MB
# Of private memory, by a process that has given back what large results took.
KEPT_LIMIT = 1 * MB
# freeboard gives memory back once it has been idle for a moment.
IDLE_SECONDS = 3


@dataclass(frozen=True)
class Comparison:
    """A time of ours, which is to be at most the share `most` of the peer's: "1/10" or "1.2"."""

    work: str
    ours: float
    peer: str
    theirs: float
    most: str
    floors: float

    def cells(self) -> list[str]:
        target = Target(f"ratio ≤ {self.most}", self.ours <= self.theirs * Fraction(self.most))
        times = [milliseconds(self.ours), self.peer, milliseconds(self.theirs)]
        return [self.work, *times, ratio(self.ours, self.theirs), str(target), figure(self.floors)]


@dataclass(frozen=True)
class Footprint:
    """The memory of idle processes."""

    work: str
    ours: Memory
    peer: str
    theirs: Memory

    def cells(self) -> list[str]:
        target, floors = self._judged()
        sizes = [str(self.ours), self.peer, str(self.theirs)]
        return [self.work, *sizes, ratio(self.ours.whole, self.theirs.whole), str(target), floors]

    def _judged(self) -> tuple[Target, str]:
        return Target(f"≤ {IDLE_LIMIT // MB} MB", self.ours.whole <= IDLE_LIMIT), ""


@dataclass(frozen=True)
class Peak(Footprint):
    """The most memory that results of `result` bytes took. `before` is that of the process without them."""

    result: int
    before: Memory

    def _judged(self) -> tuple[Target, str]:
        growth = self.ours.private - self.before.private
        floors = f"{ratio(self.ours.whole, self.result)} ({ratio(growth, self.result)})"
        return Target("≤ 3 results", self.ours.whole <= 3 * self.result), floors


@dataclass(frozen=True)
class Aftermath(Footprint):
    """The memory once large results are over."""

    before: Memory

    def _judged(self) -> tuple[Target, str]:
        return Target("given back", self.ours.private <= self.before.private + KEPT_LIMIT), ""


@dataclass(frozen=True)
class Growth:
    """Our cost at one size, and at ten times that size."""

    work: str
    sizes: str
    seconds: tuple[float, float]
    peak_bytes: tuple[float, float] | None = None

    def cells(self) -> list[str]:
        costs = [self.seconds, self.peak_bytes]
        is_met = all(large <= MOST_GROWTH * small for small, large in filter(None, costs))
        factors = [ratio(cost[1], cost[0]) if cost else "" for cost in costs]
        return [self.work, self.sizes, *factors, str(Target(f"≤ {MOST_GROWTH}", is_met))]


Finding = Comparison | Footprint | Growth | Table
