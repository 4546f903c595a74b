"""For the OpenAI and Anthropic SDKs: `OpenAI(http_client=freeboard.http.Client())`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import httpx2

from .._exchange import Engine
from .._options import Options
from ._transport import Transport

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["AsyncClient", "Client"]

# Those of the SDKs' own clients.
LIMITS = httpx2.Limits(max_connections=1000, max_keepalive_connections=100)


class Client(httpx2.Client):
    """Caps results, adds and answers the read tool, and fits every request.

    It sends through `client` if one is given, and closes that when it is closed.
    """

    def __init__(self, client: httpx2.Client | None = None, **options: Unpack[Options]) -> None:
        engine = Engine(options, None)
        self.capper = engine.capper
        client = client or httpx2.Client(limits=LIMITS, follow_redirects=True)
        super().__init__(transport=Transport(client, engine.fitter()), **_settings(client))


class AsyncClient(httpx2.AsyncClient):
    """The same as `Client`, for `AsyncOpenAI` and `AsyncAnthropic`."""

    def __init__(self, client: httpx2.AsyncClient | None = None, **options: Unpack[Options]) -> None:
        engine = Engine(options, None)
        self.capper = engine.capper
        client = client or httpx2.AsyncClient(limits=LIMITS, follow_redirects=True)
        super().__init__(transport=Transport(client, engine.fitter()), **_settings(client))


def _settings(client: httpx2.Client | httpx2.AsyncClient) -> dict[str, Any]:
    """Those that go into a request when it is built. Proxies, certificates and hooks stay with `client`."""
    names = ("base_url", "cookies", "headers", "params", "timeout")
    return {name: getattr(client, name) for name in names} | {"trust_env": False}
