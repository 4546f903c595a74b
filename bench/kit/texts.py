"""Texts of several kinds, the same in every run over the same sources."""

import itertools
import random
import re

from bench.kit import mcp_server
from testkit.processes import REPOSITORY


def code(size: int) -> str:
    sources = rust_sources()
    return clip(sources * (size // len(sources) + 1), size)


def words() -> list[str]:
    """The words of the repository's comments, each as often as it occurs there."""
    comments = re.findall(r"^\s*//[/!]? (.+)", rust_sources(), re.MULTILINE)
    return " ".join(comments).split()


def json_records(size: int) -> str:
    return mcp_server.document(size)


def cjk(size: int) -> str:
    """Clauses of ideographs and kana without spaces. A few characters are common and most are rare."""
    rng = random.Random(0)
    ideographs = rng.sample(range(0x4E00, 0x9FA6), 3000)
    alphabet = [chr(point) for point in [*range(0x3042, 0x3094), *ideographs]]
    weights = list(itertools.accumulate(1 / rank for rank in range(10, len(alphabet) + 10)))
    clauses = (
        "".join(rng.choices(alphabet, cum_weights=weights, k=rng.randint(5, 25))) + rng.choice("、、。")
        for _ in range(size // 18 + 1)
    )
    return clip("".join(clauses), size)


def rust_sources() -> str:
    return "".join(path.read_text("utf-8") for path in sorted(REPOSITORY.glob("crates/*/src/**/*.rs")))


def clip(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")
