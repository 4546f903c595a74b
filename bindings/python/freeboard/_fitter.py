"""Fits requests to the window."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar, cast

from . import _native
from ._errors import call_native
from ._json import utf8, write_request
from ._options import Options, native_fitter
from ._threads import off_loop

if TYPE_CHECKING:
    from typing_extensions import Unpack

Request = TypeVar("Request", bound=Mapping[str, Any] | str | bytes)


class Report(NamedTuple):
    """What a fit did."""

    # Whether the cut was made for this request, and is not only repeated.
    is_new: bool
    stubs: int
    views: int
    turns: int
    summarized: int
    thinking: int
    tokens: int
    budget: int | None
    window: int | None
    # The limit on the reply, if it was lowered.
    reply_limit: int | None


class Edit(NamedTuple):
    # Leads through the message's content. It is empty for content that is a string.
    path: tuple[int, ...]
    # Replaces that entry. None removes it.
    text: str | None


class Source(NamedTuple):
    """The message at `position` of the request that came, with its changes; or else `text` of freeboard's."""

    position: int | None = None
    edits: tuple[Edit, ...] = ()
    drops_thinking: bool = False
    drops_citations: bool = False
    text: str | None = None


class Message(NamedTuple):
    """A message of the fitted request. It has the content of its sources, in order."""

    role: str | None
    sources: tuple[Source, ...]

    @property
    def same_as(self) -> int | None:
        """Its position in the request that came, if it is unchanged."""
        first, *others = self.sources
        return first.position if not others and first == Source(first.position) else None


class Fit(Generic[Request]):
    """A fitted request, and the way to tell freeboard what the provider said to it."""

    def __init__(self, fitted: _native.Fitted, original: Request) -> None:
        self._fitted = fitted
        self._original = original
        body = fitted.body()
        self.is_changed = body is not None
        # Of the kind that was given: that very object, if nothing changed.
        self.request: Request = original if body is None else cast(Request, self._read(body))

    @cached_property
    def report(self) -> Report:
        return report_of(self._fitted)

    @cached_property
    def messages(self) -> list[Message]:
        """The cut by position, for applying it to messages of another type."""
        return messages_of(self._fitted)

    def record_usage(self, input_tokens: int | None) -> None:
        """Says that the provider answered, and what it counted, cached tokens included."""
        call_native(self._fitted.record_usage, input_tokens)

    def retry(self, status: int, error: object) -> Fit[Request] | None:
        """Takes the body of the provider's error. Gives a smaller request, or None if no cut can help."""
        again = call_native(self._fitted.retry, status, body_of(error))
        return again and Fit(again, self._original)

    async def arecord_usage(self, input_tokens: int | None) -> None:
        await off_loop(self.record_usage, input_tokens)

    async def aretry(self, status: int, error: object) -> Fit[Request] | None:
        return await off_loop(self.retry, status, error)

    def _read(self, body: bytes) -> object:
        original: object = self._original
        if not isinstance(original, Mapping):
            return body.decode() if isinstance(original, str) else body
        request = json.loads(body)
        for key in ("messages", "input", "contents"):
            if isinstance(originals := original.get(key), list | tuple):
                request[key] = with_originals(self.messages, request[key], originals)
                break
        return request


class Fitter:
    """Cuts a request that is too large for the window. Give it the whole history each time.

    `api` is told from the request unless it is given. With `strict=False`, a request goes whole if the window
    is unknown, and in its smallest form if it is only estimated to be too large. Threads may share one.
    """

    def __init__(
        self,
        *,
        api: str | None = None,
        strict: bool = True,
        cap_results: bool = False,
        **options: Unpack[Options],
    ) -> None:
        self._native = native_fitter(options, api=api, strict=strict, cap_results=cap_results or None)

    def fit(self, request: Request) -> Fit[Request]:
        """Takes a request's body, as a mapping or as JSON, and does not change it."""
        return Fit(call_native(self._native.fit, body_of(request)), request)

    async def afit(self, request: Request) -> Fit[Request]:
        return await off_loop(self.fit, request)


def body_of(value: object) -> bytes:
    if isinstance(value, bytes):
        return value
    return utf8(value) if isinstance(value, str) else write_request(value)


def report_of(fitted: _native.Fitted) -> Report:
    fields = json.loads(call_native(fitted.report))
    return Report._make(fields[name] for name in Report._fields)


def messages_of(fitted: _native.Fitted) -> list[Message]:
    def source(fields: dict[str, Any]) -> Source:
        edits = tuple(Edit(tuple(edit["path"]), edit["text"]) for edit in fields.get("edits", ()))
        drops = fields.get("drops_thinking", False), fields.get("drops_citations", False)
        return Source(fields.get("index"), edits, *drops, fields.get("text"))

    return [
        Message(message["role"], tuple(map(source, message["sources"])))
        for message in json.loads(call_native(fitted.messages))
    ]


def with_originals(cut: list[Message], written: list[Any], originals: Sequence[Any]) -> list[Any]:
    """The messages of a fitted body, with the very object for each that stays."""
    return [
        copy if (position := message.same_as) is None else originals[position]
        for message, copy in zip(cut, written, strict=True)
    ]
