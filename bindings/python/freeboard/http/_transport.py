"""Fits a request on its way to another client."""

from __future__ import annotations

import httpx2

from .. import _native
from .._exchange import Exchange, Plan, Refusal, log
from .._threads import run_now
from ._reply import Reply
from ._server_threads import continues_runners_thread, thread_not_found


class Transport(httpx2.BaseTransport, httpx2.AsyncBaseTransport):
    """It is sync or async as its client is."""

    def __init__(self, client: httpx2.Client | httpx2.AsyncClient, fitter: _native.Fitter) -> None:
        self._client = client
        self._fitter = fitter

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        return run_now(self.handle_async_request(request))

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        # An upload is streamed, and is no request for a reply.
        if request.method != "POST" or not isinstance(request.stream, httpx2.ByteStream):
            return await self._send(request)
        if continues_runners_thread(request):
            return thread_not_found()
        is_async = isinstance(self._client, httpx2.AsyncClient)
        exchange = Exchange(request, self._plan, is_async=is_async)
        reply: Reply | None = None

        async def send(fitted_request: httpx2.Request) -> httpx2.Response:
            nonlocal reply
            if reply:
                await reply.discard()
            response = await self._send(fitted_request)
            if exchange.fitted is None:
                return response
            reply = Reply(response, exchange.fitted, exchange.finish, is_async=is_async)
            await reply.hold()
            return reply.response()

        try:
            return await exchange.send(send)
        except Refusal:
            assert reply
            return reply.response()
        except BaseException:
            if reply:
                await reply.discard()
            raise

    def close(self) -> None:
        run_now(self.aclose())

    async def aclose(self) -> None:
        if isinstance(self._client, httpx2.AsyncClient):
            await self._client.aclose()
        else:
            self._client.close()

    async def _send(self, request: httpx2.Request) -> httpx2.Response:
        if isinstance(self._client, httpx2.AsyncClient):
            return await self._client.send(request, stream=True)
        return self._client.send(request, stream=True)

    def _plan(self, request: httpx2.Request) -> Plan[httpx2.Request] | None:
        if request.headers.get("authorization", "").startswith("AWS4-"):
            log.warning("freeboard left a request as it is: its body is signed")
            return None

        def apply(fitted: _native.Fitted) -> httpx2.Request:
            headers = request.headers.copy()
            headers.pop("content-length", None)
            return httpx2.Request(
                request.method,
                request.url,
                headers=headers,
                content=fitted.body(),
                extensions=request.extensions,
            )

        url = request.url.copy_with(userinfo=b"")
        fitted = self._fitter.fit_http(str(url), request.read())
        return None if fitted is None else (fitted, apply)
