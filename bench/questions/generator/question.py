"""A question, and how an answer to it is validated."""

import json
import math
import random
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")


def equals(known: Any, given: Any) -> bool:
    if isinstance(known, float) and type(given) in (int, float):
        return math.isclose(known, given, rel_tol=1e-9)
    return bool(known == given)


def has_words_of(known: str, given: Any) -> bool:
    """All of them and in order, so that markup and the addresses of links make no difference."""
    words = iter(re.findall(r"[^\W_]+", str(given)))
    return all(word in words for word in re.findall(r"[^\W_]+", known))


def starts_as_one_of(known: list[str], given: Any) -> bool:
    """Of a long line, the first 150 characters will do."""
    return any(" ".join(str(given).split())[:150] == " ".join(line.split())[:150] for line in known)


@dataclass(frozen=True)
class Question:
    kind: str
    text: str
    answer: Any
    validator: Callable[[Any, Any], bool] = equals

    def accepts(self, given: object) -> bool:
        return given is not None and self.validator(self.answer, given)


def quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def sample_up_to(rng: random.Random, choices: Iterable[T], count: int) -> list[T]:
    listed = list(choices)
    return rng.sample(listed, min(count, len(listed)))
