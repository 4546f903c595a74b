"""Questions about JSON, YAML and tables. They name fields as a person would, and give no jq path."""

import math
import random
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from bench.questions.generator.question import Question, quoted, sample_up_to

Keys = tuple[str, ...]
# A field's values, by the position of their record.
Column = dict[int, Any]

MIN_RECORDS = 10
# Nobody adds up ids, times or places.
NO_QUANTITY = re.compile(r"(?i)(id|number|reading|time|updated|version|itude|tz|port)$")


def questions(data: Any, rng: random.Random) -> Iterator[Question]:
    found = max(_collections(data), key=lambda collection: len(quoted(collection[1])), default=None)
    if found:
        place, members = found
        among = f"the {quoted(place[-1])}" if place else "the records"
        count = len(members)
        yield Question("count", f"Among {among}, how many are there?", count)
        yield from _about_records(among, members, rng)
    else:
        place = ()
        objects = [record for record in _objects(data) if "id" in record or "name" in record]
        nested = [{key: record[key] for key in record if _is_scalar(record[key])} for record in objects]
        yield from _about_records("all objects with an id or a name", nested, rng, is_ordered=False)
    outside = [(keys, value) for keys, value in _scalars(data) if not place or keys[: len(place)] != place]
    for keys, value in sample_up_to(
        rng, [scalar for scalar in outside if len(scalar[0]) <= 2 and _is_short(scalar[1])], 1
    ):
        yield Question("single value", f"What is its {_field_words(keys)}?", value)


def _about_records(
    among: str, members: Any, rng: random.Random, is_ordered: bool = True
) -> Iterator[Question]:
    records = list(members.values() if isinstance(members, dict) else members)
    columns = _columns(records)
    identities = [name for name, column in columns.items() if _identifies(column)]
    key = min(
        identities, key=lambda name: max(len(str(cell)) for cell in columns[name].values()), default=None
    )

    def ask(kind: str, text: str, answer: object) -> Question:
        return Question(kind, f"Among {among}, {text}?", answer)

    for field in sample_up_to(rng, [name for name in columns if name != key], 3):
        known = [index for index, value in columns[field].items() if _is_short(value)]
        for index in sample_up_to(rng, [index for index in known if not key or index in columns[key]], 1):
            value = columns[field][index]
            start = f"what is the {field} of"
            if isinstance(members, dict):
                name = list(members)[index]
                yield ask("record by key", f"{start} the one named {quoted(name)}", value)
            elif key:
                which = f"the one whose {key} is {quoted(columns[key][index])}"
                yield ask("record by key", f"{start} {which}", value)
            elif is_ordered:
                yield ask("record by position", f"{start} number {index + 1}", value)

    categories = [name for name, column in columns.items() if _is_category(column)]
    for field in sample_up_to(rng, categories, 2):
        values = list(columns[field].values())
        value = rng.choice(list(dict.fromkeys(values)))
        yield ask("count by value", f"how many have the {field} {quoted(value)}", values.count(value))

    quantities = [
        name
        for name, column in columns.items()
        if all(type(cell) in (int, float) for cell in column.values()) and not NO_QUANTITY.search(name[:-1])
    ]
    for field in sample_up_to(rng, quantities, 1):
        yield ask("sum", f"what is the total {field}", math.fsum(columns[field].values()))
    for field in sample_up_to(rng, quantities, 1):
        yield ask("maximum", f"what is the highest {field}", max(columns[field].values()))


def _columns(records: list[Any]) -> dict[str, Column]:
    """The fields that a quarter of the records have, each by as few names as tell it from the others."""
    columns: dict[Keys, Column] = defaultdict(dict)
    for index, record in enumerate(records):
        for keys, value in _scalars(record):
            columns[keys][index] = value

    def name(keys: Keys) -> str:
        endings = (keys[-length:] for length in range(1, len(keys)))
        return _field_words(
            next(
                (ending for ending in endings if sum(k[-len(ending) :] == ending for k in columns) == 1), keys
            )
        )

    return {name(keys): column for keys, column in columns.items() if 4 * len(column) >= len(records)}


def _collections(value: Any, place: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    members = list(value.values()) if isinstance(value, dict) else value
    if not isinstance(members, list):
        return
    if len(members) >= MIN_RECORDS and all(isinstance(member, dict) for member in members):
        yield place, value
    elif isinstance(value, dict):
        for key, member in value.items():
            yield from _collections(member, (*place, key))


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    if not _is_scalar(value):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _objects(member)


def _scalars(value: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _scalars(member, (*keys, key))
    elif keys and value is not None and _is_scalar(value):
        yield keys, value


def _field_words(keys: Keys) -> str:
    return " ".join(map(quoted, keys))


def _is_scalar(value: object) -> bool:
    return not isinstance(value, dict | list)


def _is_short(value: object) -> bool:
    return 0 < len(str(value)) <= 400


def _identifies(column: Column) -> bool:
    values = column.values()
    return len(set(values)) == len(values) and all(
        type(value) in (int, str) and len(str(value)) < 99 for value in values
    )


def _is_category(column: Column) -> bool:
    values = set(column.values())
    is_plain = all(not isinstance(value, float) and len(str(value)) <= 40 for value in values)
    return is_plain and 2 <= len(values) <= min(60, len(column) // 3)
