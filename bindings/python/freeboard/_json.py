"""Writes Python values as JSON. The modules of the rarer types are imported only when one turns up."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any

Json = dict[str, Any]


def utf8(text: str) -> bytes:
    """A lone surrogate becomes its escape, which within JSON means the same."""
    return text.encode("utf-8", "backslashreplace")


def write_value(value: object) -> bytes:
    return _write(_VALUES, value)


def write_spaced(value: object) -> bytes:
    return _write(_SPACED_VALUES, value)


def write_request(request: object) -> bytes:
    """As the providers' SDKs do, this leaves out the fields of a model that were never set."""
    return _write(_REQUESTS, request)


def _write(encoder: json.JSONEncoder, value: object) -> bytes:
    try:
        return utf8(encoder.encode(value))
    except ValueError:
        # JSON has no NaN, and tables are full of them.
        lenient = json.dumps(value, default=encoder.default)
        return utf8(encoder.encode(json.loads(lenient, parse_constant=lambda _: None)))


def _plain(value: Any) -> object:
    import dataclasses
    import decimal
    import enum
    import os
    import uuid

    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        # In one order, so that the same value gets the same handle in every process.
        return sorted(value, key=repr)
    if isinstance(value, decimal.Decimal | uuid.UUID | os.PathLike):
        return str(value)
    # Dates and times, and NumPy's arrays and numbers.
    for method in ("isoformat", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"a value of type {type(value).__name__} cannot be written as JSON")


def _plain_in_request(value: Any) -> object:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True)
    return _plain(value)


def _encoder(default: Callable[[Any], object], separators: tuple[str, str] = (",", ":")) -> json.JSONEncoder:
    return json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=separators, default=default)


_VALUES = _encoder(_plain)
_SPACED_VALUES = _encoder(_plain, (", ", ": "))
_REQUESTS = _encoder(_plain_in_request)
