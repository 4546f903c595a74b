"""What a benchmark yields: rows of the two tables that open the page, and tables for its own section."""

from dataclasses import dataclass
from fractions import Fraction

from bench.kit.memory import Memory
from bench.kit.report import MB, Table, Target, format_number, milliseconds, ratio

MAX_GROWTH = 12
IDLE_LIMIT = 10 * MB
# How much private memory a process may retain after large results.
RETAINED_LIMIT = 1 * MB
# freeboard gives memory back once it has been idle for a moment.
IDLE_SECONDS = 3
# How long it keeps the latest large result, ready for a read.
READ_CACHE_SECONDS = 15


@dataclass(frozen=True)
class Comparison:
    """Our time beside a peer's. The target is `max_ratio`, such as "1/10" or "1.2", if there is one."""

    label: str
    ours: float
    peer: str
    theirs: float
    max_ratio: str | None
    # Our time as a multiple of the floor.
    floors: float

    def cells(self) -> list[str]:
        most = self.max_ratio
        target = Target(f"ratio ≤ {most}", self.ours <= self.theirs * Fraction(most)) if most else ""
        times = [milliseconds(self.ours), self.peer, milliseconds(self.theirs)]
        return [self.label, *times, ratio(self.ours, self.theirs), str(target), format_number(self.floors)]


@dataclass(frozen=True)
class IdleMemory:
    """The memory of idle processes."""

    label: str
    ours: Memory
    peer: str
    theirs: Memory

    def cells(self) -> list[str]:
        target, floors = self._target_and_floors()
        sizes = [str(self.ours), self.peer, str(self.theirs)]
        return [self.label, *sizes, ratio(self.ours.total, self.theirs.total), str(target), floors]

    def _target_and_floors(self) -> tuple[Target | str, str]:
        return Target(f"≤ {IDLE_LIMIT // MB} MB", self.ours.total <= IDLE_LIMIT), ""


@dataclass(frozen=True)
class PeakMemory(IdleMemory):
    """The most memory that results of `result` bytes took. `before` is that of the process without them."""

    result: int
    before: Memory

    def _target_and_floors(self) -> tuple[Target | str, str]:
        growth = self.ours.private - self.before.private
        floors = f"{ratio(self.ours.total, self.result)} ({ratio(growth, self.result)})"
        # An idle process is already larger than three small results.
        has_target = 3 * self.result > IDLE_LIMIT
        return Target("≤ 3 results", self.ours.total <= 3 * self.result) if has_target else "", floors


@dataclass(frozen=True)
class RetainedMemory(IdleMemory):
    """The memory that is still held after large results."""

    before: Memory

    def _target_and_floors(self) -> tuple[Target | str, str]:
        return Target("given back", self.ours.private <= self.before.private + RETAINED_LIMIT), ""


@dataclass(frozen=True)
class Growth:
    """Our cost at one size, and at ten times that size."""

    label: str
    sizes: str
    seconds: tuple[float, float]
    peak_bytes: tuple[float, float] | None = None

    def cells(self) -> list[str]:
        costs = [self.seconds, self.peak_bytes]
        is_met = all(large <= MAX_GROWTH * small for small, large in filter(None, costs))
        factors = [ratio(cost[1], cost[0]) if cost else "" for cost in costs]
        return [self.label, self.sizes, *factors, str(Target(f"≤ {MAX_GROWTH}", is_met))]


Finding = Comparison | IdleMemory | Growth | Table
