"""Results that a server and its client can both make from a number, and the measure of their size."""

import json
import re

WORDS = "the ship left port with a full load of grain and came back in good time".split()  # noqa: SIM905
_PIECE = re.compile(r"(?<!')[A-Za-z]+|[0-9]{1,3}")


def min_tokens(text: str) -> int:
    """A lower bound, and a close one for `log`: o200k never joins two words, or four digits."""
    return len(_PIECE.findall(text))


def line(key: int, number: int) -> str:
    return f"entry {key} at {number} {' '.join(WORDS[(key + number) % 7 :])}"


def log(key: int, lines: int) -> str:
    return "".join(f"{line(key, number)}\n" for number in range(1, lines + 1))


def records(key: int, count: int) -> str:
    items = [{"id": number, "note": line(key, number)} for number in range(1, count + 1)]
    return json.dumps({"items": items})


def document(shape: str, key: int, size: int) -> str:
    return records(key, size) if shape == "records" else log(key, size)
