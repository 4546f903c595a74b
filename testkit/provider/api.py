"""The interface that each API module implements."""

from collections.abc import Iterator
from typing import Protocol

from testkit.provider.conversation import Json, Prompt, Turn


class Api(Protocol):
    # Matches the path. Its named groups are further fields of the request.
    ROUTE: str
    KEY_HEADERS: list[str]

    def parse(self, request: Json) -> Prompt:
        """Raises `InvalidRequest` if the request breaks a rule."""

    def response(self, turn: Turn) -> Json: ...

    def stream(self, turn: Turn) -> Iterator[bytes]: ...

    def error(self, message: str) -> Json: ...

    def error_stream(self, error: Json) -> Iterator[bytes]:
        """Reports `error` inside a stream, after the status 200 has been sent."""
