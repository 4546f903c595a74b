"""The errors, and how those of the native module become them."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from . import _native

P = ParamSpec("P")
T = TypeVar("T")


class Error(Exception):
    """Any error of freeboard's."""


class SettingError(Error, ValueError):
    """An option is unknown, or has a value that cannot be used."""


class ReadError(Error):
    """A read failed. The message is written for the model, and says what to ask instead."""


class NotARequestError(Error, ValueError):
    """What was given to fit is no request of a known API."""


class UnknownWindowError(Error):
    """The model's window is not known. Give `window`."""


class TooLargeError(Error):
    """What must stay takes `tokens`, which is more than `budget`. Either is None where it is not known."""

    def __init__(self, message: str, tokens: int | None = None, budget: int | None = None) -> None:
        super().__init__(message)
        self.tokens = tokens
        self.budget = budget


class PromptError(Error, ValueError):
    """A prompt's tree has a fault at `path`."""

    def __init__(self, message: str, path: str | None = None) -> None:
        super().__init__(message)
        self.path = path


class InternalError(Error):
    """A bug in freeboard."""


_BY_KIND: dict[str, type[Error]] = {
    "setting": SettingError,
    "read": ReadError,
    "not_a_request": NotARequestError,
    "unknown_window": UnknownWindowError,
}


def call_native(function: Callable[P, T], *arguments: P.args, **keywords: P.kwargs) -> T:
    try:
        return function(*arguments, **keywords)
    except _native.Error as error:
        fields = json.loads(str(error))
    if fields["kind"] == "too_large":
        raise TooLargeError(fields["message"], fields.get("tokens"), fields.get("budget"))
    raise _BY_KIND.get(fields["kind"], InternalError)(fields["message"])
