"""The SDK sends a tool's value as Python's `repr`, which jq cannot read. This keeps JSON for it."""

from __future__ import annotations

import dataclasses
import datetime
import decimal
import hashlib
import threading
from collections import OrderedDict
from typing import Any

from pydantic import BaseModel

from .._json import utf8, write_spaced

# A shorter result is never worth a query.
MIN_CHARS = 1_000
MAX_TOTAL_CHARS = 128_000_000


class JsonForms:
    """The most recently used are kept. Without its JSON, a result is capped as the text that it is."""

    def __init__(self) -> None:
        self._forms: OrderedDict[bytes, str] = OrderedDict()
        self._total_chars = 0
        self._lock = threading.Lock()

    def add(self, text: str, value: object) -> None:
        plain = _as_shown(value)
        # A tool with an output schema has its own text.
        if not isinstance(plain, dict | list) or text != str(value):
            return
        # With spaces, because it is counted in place of the `repr`, which is what goes if it fits.
        key, form = _key(text), write_spaced(plain).decode()
        with self._lock:
            self._total_chars += len(form) - len(self._forms.pop(key, ""))
            self._forms[key] = form
            while self._total_chars > MAX_TOTAL_CHARS and len(self._forms) > 1:
                self._total_chars -= len(self._forms.popitem(last=False)[1])

    def get(self, text: object) -> str | None:
        if not isinstance(text, str) or len(text) < MIN_CHARS:
            return None
        key = _key(text)
        with self._lock:
            if key in self._forms:
                self._forms.move_to_end(key)
            return self._forms.get(key)


def _key(text: str) -> bytes:
    return hashlib.sha256(utf8(text)).digest()


def _as_shown(value: Any) -> object:
    """Holds no more than the `repr` does: a class may hide a field there, such as a password."""
    kind: Any = type(value)
    if value is None or kind in (str, int, float, bool):
        return value
    if kind in (list, tuple):
        return [_as_shown(item) for item in value]
    if kind is dict:
        return {key if type(key) is str else repr(key): _as_shown(item) for key, item in value.items()}
    if isinstance(value, BaseModel) and (kind.__repr__, kind.__str__) == (
        BaseModel.__repr__,
        BaseModel.__str__,
    ):
        return {name: _as_shown(item) for name, item in value.__repr_args__() if name}
    # The `repr` that dataclasses write is wrapped against recursion.
    is_generated = hasattr(kind.__repr__, "__wrapped__") and kind.__str__ is object.__str__
    if dataclasses.is_dataclass(kind) and is_generated:
        return {
            field.name: _as_shown(getattr(value, field.name))
            for field in dataclasses.fields(kind)
            if field.repr
        }
    return value if kind in (datetime.datetime, datetime.date, decimal.Decimal) else repr(value)
