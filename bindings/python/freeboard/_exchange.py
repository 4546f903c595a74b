"""What every integration does with a request: fit it, send it, retry an overflow, and note the usage."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar
from urllib.parse import urlsplit

from . import _native
from ._capper import Capper
from ._errors import Error, call_native
from ._fitter import body_of, report_of
from ._options import Options, native_fitter
from ._threads import off_loop

R = TypeVar("R")
T = TypeVar("T")

# A fit, and how to make the integration's own kind of request from it, or from that of a retry.
Plan = tuple[_native.Fitted, Callable[[_native.Fitted], R]]

log = logging.getLogger("freeboard")


class Engine:
    """Results are capped in each request, and not as they come, so that the history keeps them whole."""

    def __init__(self, options: Options, api: str | None) -> None:
        self._options = options
        self._api = api
        self._fitters: dict[str | None, _native.Fitter] = {}
        # It ignores the options that are only the fitter's.
        self.capper = Capper(**options)  # type: ignore[misc]
        # A wrong option is an error now, and no warning later.
        self.fitter()

    def fitter(self, base_url: object = None) -> _native.Fitter:
        """Limits are learnt by host, because two may serve one model with different windows."""
        host = urlsplit(str(base_url or "")).netloc.rpartition("@")[2]
        upstream = self._options.get("upstream") or host or None
        if upstream not in self._fitters:
            self._fitters[upstream] = native_fitter(
                self._options, api=self._api, strict=False, cap_results=True, upstream=upstream
            )
        return self._fitters[upstream]


class Refusal(Exception):
    """A provider's error that came as a response or an event, and not as an exception."""

    def __init__(self, status_code: int, body: object) -> None:
        self.status_code = status_code
        self.body = body


class Exchange(Generic[R]):
    """One request to a model. Unless `is_async`, its coroutines wait only where `send` does."""

    def __init__(self, request: R, plan: Callable[[R], Plan[R] | None], *, is_async: bool = True) -> None:
        self._original = self._request = request
        self._plan = plan
        self._is_async = is_async
        # The fit of what is being sent. None if that goes as it came.
        self.fitted: _native.Fitted | None = None

    async def send(self, send: Callable[[R], Awaitable[T]]) -> T:
        """Gives what `send` gave for the first request that was not refused, or raises its last error."""
        if self.fitted is None:
            await self._guarded(self._fit)
        while True:
            try:
                return await send(self._request)
            except Exception as error:
                if not await self.shrink_after(error):
                    raise

    async def shrink_after(self, error: Exception) -> bool:
        """Learns from an error. If it was an overflow that a cut may cure, the next send is smaller."""
        refused = self.fitted
        if refused:
            await self._guarded(lambda: self._use(call_native(refused.retry, *_status_and_body(error))))
        return self.fitted is not refused

    async def record_usage(self, input_tokens: int | None) -> None:
        if fitted := self.fitted:
            # Frameworks say 0 where the provider gave no count.
            await self._guarded(lambda: call_native(fitted.record_usage, input_tokens or None))

    async def finish(self) -> None:
        if fitted := self.fitted:
            await self._guarded(lambda: call_native(fitted.finish))

    def _fit(self) -> None:
        if plan := call_native(self._plan, self._original):
            fitted, self._apply = plan
            self._use(fitted)

    def _use(self, fitted: _native.Fitted | None) -> None:
        if fitted is None:
            return
        self._request = self._original if fitted.body() is None else self._apply(fitted)
        self.fitted = fitted
        if log.isEnabledFor(logging.INFO) and (report := report_of(fitted)).is_new:
            log.info("cut a request: %s", report)

    async def _guarded(self, work: Callable[[], None]) -> None:
        """If our part fails, the request still goes."""
        try:
            if self._is_async:
                await off_loop(work)
            else:
                work()
        except Exception as error:
            log.warning("freeboard left a request as it is: %s", error, exc_info=not isinstance(error, Error))


def _status_and_body(error: BaseException) -> tuple[int, bytes]:
    """The SDKs and frameworks agree on these two attributes. Of other errors, the wording has to do."""
    status = getattr(error, "status_code", None)
    body = getattr(error, "body", None)
    if not body or not isinstance(body, bytes | str | dict | list):
        body = {"error": {"message": str(error)}}
    return status if isinstance(status, int) else 400, body_of(body)
