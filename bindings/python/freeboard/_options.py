"""The options, and the native objects that are made from them."""

from __future__ import annotations

import json
import os
from collections.abc import Awaitable, Callable, Mapping
from typing import TypedDict

from . import _native
from ._errors import SettingError, call_native
from ._json import Json, write_request
from ._threads import wait_for

# Takes the body of a request for a summary. Gives the response's body, or the summary itself. May be async.
Summarizer = Callable[[Json], object]

_JQ_PROGRAM = os.path.join(os.path.dirname(__file__), "freeboard-jq" + (".exe" if os.name == "nt" else ""))


class ToolPolicy(TypedDict, total=False):
    """What differs for the results of one tool."""

    max_tokens: int
    max_chars: int
    exempt: bool
    store: bool


class CapOptions(TypedDict, total=False):
    store: str | os.PathLike[str] | None
    store_max_size: int | None
    max_tokens: int | None
    max_chars: int | None
    tokenizer: str | os.PathLike[str] | None
    tools: Mapping[str, ToolPolicy] | None


class Options(CapOptions, total=False):
    """What `Fitter` and every integration take. None is the default."""

    window: int | None
    reserve: int | None
    compact_at: int | None
    model: str | None
    upstream: str | None
    summarizer: Summarizer | None
    summary_model: str | None


def native_capper(options: Mapping[str, object]) -> _native.Capper:
    return call_native(_native.Capper, _write(options))


def native_fitter(options: Options, **more: object) -> _native.Fitter:
    summarizer = options.get("summarizer")
    if summarizer is not None and not callable(summarizer):
        raise SettingError("summarizer must be a function")
    return call_native(
        _native.Fitter, _write({**options, **more}), _in_json(summarizer) if summarizer else None
    )


def _write(options: Mapping[str, object]) -> str:
    given = {key: value for key, value in options.items() if value is not None and key != "summarizer"}
    try:
        return write_request({"jq_program": _JQ_PROGRAM, **given}).decode()
    except TypeError as error:
        raise SettingError(f"an option is not valid: {error}") from None


def _in_json(summarizer: Summarizer) -> Callable[[str], str]:
    def summarize(request: str) -> str:
        answer = summarizer(json.loads(request))
        return write_request(wait_for(answer) if isinstance(answer, Awaitable) else answer).decode()

    return summarize
