"""What was done, what was checked and what failed."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from enum import Enum

from soak.resources import ResourceUsage


class Check(Enum):
    ANSWERED = "exactly one answer"
    CORRECT = "the right answer, unless its server failed"
    BUDGET = "within budget"
    READS_BACK = "stored, and reads back"
    NO_PANIC = "no panic"
    NO_LEAK = "resources stay flat"
    EXITS = "exits when it should, with its status"
    NOTHING_LEFT = "nothing left running"
    EXERCISED = "the soak reached its cases"


@dataclass
class Stats:
    requests: Counter[str] = field(default_factory=Counter)
    events: Counter[str] = field(default_factory=Counter)
    checked: Counter[Check] = field(default_factory=Counter)
    failures: defaultdict[Check, list[str]] = field(default_factory=lambda: defaultdict(list))
    # By proxy: after the warm-up, and at the end.
    resource_usage: dict[str, tuple[ResourceUsage, ResourceUsage]] = field(default_factory=dict)

    def check(self, check: Check, passed: bool, where: str, evidence: object) -> bool:
        """Records the outcome of one check, and returns `passed`."""
        self.checked[check] += 1
        if not passed:
            self.failures[check].append(f"{where}: {str(evidence)[:500]}")
        return passed
