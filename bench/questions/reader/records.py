"""Reads a map or a table's columns, and writes jq from the paths that it finds there."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass

from bench.questions.reader.session import QUOTED, NoAnswer, Session, find, number

# None stands for each item.
Steps = tuple[str | None, ...]

STEP = rf"\.(\w+)|\.?\[({QUOTED})\]|\.?\[\]"
NUMBER = r"-?\d[\d,]*(?:\.\d+)?"


@dataclass(frozen=True)
class Field:
    path: str
    # What the first view says of it.
    contents: str


class Records:
    def __init__(self, session: Session, among: str) -> None:
        self._session = session
        self._rows = _rows(session.view)
        self._steps: Steps | None = ()
        if among.startswith("all objects"):
            self._steps = None
            self.path = '[.. | objects | select(has("id") or has("name"))]'
            return
        if names := _names(among):
            shown = [steps[: steps.index(names[0]) + 1] for steps in self._rows if names[0] in steps]
            # The map comes largest first.
            self._steps = shown[0] if shown else _discover(session, ".", [names])[0]
        self.path = _path(self._steps)

    def count(self) -> int:
        stated = self._rows.get(self._steps, "") if self._steps is not None else ""
        with suppress(NoAnswer):
            return int(number(find(r"^(?:array|object) of ([\d,]+) (?!to )", stated)))
        with suppress(NoAnswer):
            return int(number(find(r"It is a table of ([\d,]+) rows", self._session.view)))
        return int(self._session.jq(f"{self.path} | length"))

    def field(self, field_words: str) -> Field:
        return self.fields(field_words)[0]

    def fields(self, *field_words: str) -> list[Field]:
        wanted = list(map(_names, field_words))
        if self._steps is None:
            return [Field(_path(names), "") for names in wanted]
        start = (*self._steps, None)
        inner = {
            steps[len(start) :]: contents
            for steps, contents in self._rows.items()
            if steps[: len(start)] == start
        }
        fitting = [
            [steps for steps in inner if None not in steps and _plain(steps[-len(names) :]) == _plain(names)]
            for names in wanted
        ]
        if all(fitting):
            found = [min(candidates, key=len) for candidates in fitting]
        else:
            found = _discover(self._session, f"{self.path} | .[]", wanted)
        return [Field(_path(steps), inner.get(steps, "")) for steps in found]

    def of_one(self, field: Field, choice: str) -> object:
        with suppress(NoAnswer, ValueError):
            return json.loads(find(r"^always (.+)$", field.contents))
        return self._session.jq(f"{self.path} | {choice} | {field.path}")

    def over_all(self, field: Field, program: str) -> object:
        return self._session.jq(f"{self.path} | map({field.path}? | values) | {program}")


def count(session: Session, among: str) -> object:
    return Records(session, among).count()


def by_name(session: Session, among: str, field: str, name: str) -> object:
    records = Records(session, among)
    return records.of_one(records.field(field), f".[{name}]")


def by_position(session: Session, among: str, field: str, position: str) -> object:
    records = Records(session, among)
    return records.of_one(records.field(field), f".[{int(position) - 1}]")


def by_key(session: Session, among: str, field: str, key: str, value: str) -> object:
    records = Records(session, among)
    wanted, known = records.fields(field, key)
    return records.of_one(wanted, f".[] | select({known.path}? == {value})")


def count_by_value(session: Session, among: str, field_words: str, value: str) -> object:
    records = Records(session, among)
    field = records.field(field_words)
    with suppress(NoAnswer):
        return number(find(rf"(?:^|, |such as ){re.escape(value)} ×(\d+(?:,\d{{3}})*)", field.contents))
    return records.over_all(field, f"map(select(. == {value})) | length")


def total(session: Session, among: str, field_words: str) -> object:
    records = Records(session, among)
    field = records.field(field_words)
    with suppress(NoAnswer):
        return number(find(f", sum ({NUMBER})", field.contents))
    return records.over_all(field, "add")


def highest(session: Session, among: str, field_words: str) -> object:
    records = Records(session, among)
    field = records.field(field_words)
    with suppress(NoAnswer):
        return number(find(rf"^(?:integer|number), \S+ to ({NUMBER})", field.contents))
    return records.over_all(field, "max")


def single_value(session: Session, field_words: str) -> object:
    names = _names(field_words)
    rows = _rows(session.view)
    for length in range(len(names), 0, -1):
        with suppress(KeyError, ValueError):
            value = json.loads(rows[names[:length]])
            for name in names[length:]:
                value = value[name]
            return value
    return session.jq(_path(names))


def _rows(view: str) -> dict[Steps, str]:
    rows = re.findall(r"^\| (\..*?) \| (.*) \|[ \d,]*\|$", view, re.M)
    columns = re.findall(rf"^(\.\w+|\.\[{QUOTED}\]): (.*)", view, re.M)
    descriptions = {_steps(path): contents for path, contents in rows}
    for path, contents in rows:
        for link in "".join(re.findall(r"; links too: ([^;]*)", contents)).split():
            descriptions[_steps(path)[:-1] + _steps(link)] = ""
        names = "".join(re.findall(r"\bfields: ([^;]*?)(?: and [\d,]+ more)?(?:;|$)", contents))
        for name, key in re.findall(rf"(\w+)|\[({QUOTED})\]", names):
            descriptions.setdefault((*_steps(path), name or json.loads(key)), "")
    return descriptions | {(None, *_steps(path)): contents for path, contents in columns}


def _discover(session: Session, within: str, endings: list[Steps]) -> list[Steps]:
    """Spends a call on paths that the first view leaves out."""
    shortest = (
        f"(map(select(.[-{len(ending)}:] == {json.dumps(ending)})) | min_by(length))" for ending in endings
    )
    found = session.jq(f'[{within} | paths | select(all(type == "string"))] | [{", ".join(shortest)}]')
    if not all(found):
        raise NoAnswer
    return list(map(tuple, found))


def _names(field_words: str) -> Steps:
    return tuple(json.loads(name) for name in re.findall(QUOTED, field_words))


def _plain(steps: Steps) -> list[str]:
    return [str(step).replace("_", " ") for step in steps]


def _steps(path: str) -> Steps:
    return tuple(name or (json.loads(key) if key else None) for name, key in re.findall(STEP, path))


def _path(steps: Steps) -> str:
    def format_step(step: str | None) -> str:
        if step is None:
            return "[]"
        return f".{step}" if step.isidentifier() else f"[{json.dumps(step)}]"

    return "." + "".join(map(format_step, steps)).removeprefix(".")
