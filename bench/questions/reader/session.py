"""All that the reader has besides the question: the tool's definition, the first view and two calls."""

import json
import re
from collections.abc import Callable
from typing import Any

from testkit.errors import require

MAX_CALLS = 2
# A JSON string, as questions and views quote names.
QUOTED = r'"(?:[^"\\]|\\.)*"'


class NoAnswer(Exception):
    """The reader gives up."""


class Session:
    def __init__(self, tool: dict[str, Any], view: str, call: Callable[[dict[str, object]], str]) -> None:
        self.view = view
        self.transcript = [view]
        self.calls = 0
        self._known_arguments = set(tool["inputSchema"]["properties"])
        self._call = call

    def read(self, **arguments: object) -> str:
        require(set(arguments) <= self._known_arguments, f"the tool does not take all of {list(arguments)}")
        if self.calls == MAX_CALLS:
            raise NoAnswer
        self.calls += 1
        arguments = {"handle": find(r'"handle":"(\w+)"', self.view), **arguments}
        self.transcript += [json.dumps(arguments, ensure_ascii=False), self._call(arguments)]
        return self.transcript[-1]

    def jq(self, program: str) -> Any:
        """The first value. It is asked for in an array, which tells a string from a number or a notice."""
        return json.loads(find(r"^(\[(?!freeboard\]).+\])$", self.read(jq=f"[{program}]")))[0]

    def part(self, title: str) -> str:
        """The lines of the first view under a rule whose title starts so."""
        found = re.search(rf"^--- {title}.*---\n((?:(?!--- ).*\n?)*)", self.view, re.M)
        return found[1] if found else ""


def find(pattern: str, text: str) -> str:
    if found := re.search(pattern, text, re.M):
        return found[1]
    raise NoAnswer


def number(text: str) -> Any:
    return json.loads(text.replace(",", ""))


def literal(text: str) -> str:
    """A regular expression that matches just this."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)


def numbered(text: str) -> list[tuple[int, str]]:
    """The lines of a view that start with their own number."""
    found = re.findall(r"^(\d+)(?:-\d+| at byte \d+| \(×[^)]*\))?: (.*)", text, re.M)
    return [(int(line_number), line) for line_number, line in found]
