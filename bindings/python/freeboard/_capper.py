"""Caps tool results, and reads what was stored."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple, TypedDict

from . import _native
from ._errors import ReadError, call_native
from ._json import Json, utf8, write_value
from ._options import CapOptions, native_capper
from ._threads import off_loop

if TYPE_CHECKING:
    from typing_extensions import Unpack


class View(NamedTuple):
    """What the model gets to see of a result."""

    text: str
    # None if the result fits, or was not stored.
    handle: str | None = None
    is_capped: bool = False


class Query(TypedDict, total=False):
    jq: str | None
    lines: str | None
    grep: str | None
    context: int | None
    output: Literal["count", "matches"] | None
    search: str | None
    max_depth: int | None
    limit: int | None
    offset: int | None


class Capper:
    """Stores a result that is too large, and gives a view of it. Threads may share one."""

    def __init__(self, **options: Unpack[CapOptions]) -> None:
        self._native = native_capper(options)

    def cap(self, tool: str, result: object) -> View:
        """Takes text, bytes, or any value that can be JSON. Text that fits comes back as it is."""
        if isinstance(result, str):
            content = utf8(result)
        elif isinstance(result, bytes | bytearray | memoryview):
            content = bytes(result)
        else:
            content = write_value(result)
        if capped := call_native(self._native.cap, tool, content):
            return View(*capped, is_capped=True)
        return View(result if isinstance(result, str) else content.decode(errors="replace"))

    def read(self, handle: str, **query: Unpack[Query]) -> str:
        """Queries a stored result. The answer keeps to the same limits. Raises `ReadError`."""
        return self._read({"handle": handle, **query})

    def read_raw(self, handle: str) -> bytes:
        """The whole of a stored result. Raises `ReadError`."""
        return call_native(self._native.read_raw, handle)

    def answer(self, arguments: str | Mapping[str, object]) -> str:
        """The result of the model's call of `read_tool()`. If the call is wrong, it tells the model how."""
        try:
            return self._read(arguments)
        except ReadError as error:
            return str(error)

    async def acap(self, tool: str, result: object) -> View:
        # A change of threads would take longer than all the rest. Only ASCII is sure to have no surrogate.
        if isinstance(result, str) and result.isascii() and self._native.fits(tool, result):
            return View(result)
        return await off_loop(self.cap, tool, result)

    async def aread(self, handle: str, **query: Unpack[Query]) -> str:
        return await off_loop(self.read, handle, **query)

    async def aread_raw(self, handle: str) -> bytes:
        return await off_loop(self.read_raw, handle)

    async def aanswer(self, arguments: str | Mapping[str, object]) -> str:
        return await off_loop(self.answer, arguments)

    def _read(self, arguments: str | Mapping[str, object]) -> str:
        written = utf8(arguments) if isinstance(arguments, str) else write_value(arguments)
        return call_native(self._native.read, written.decode())


def read_tool(api: Literal["mcp", "chat", "responses", "anthropic"] = "mcp") -> Json:
    """The definition of `freeboard_read`, as an entry for the `tools` of that API."""
    tool: Json = json.loads(_native.read_tool())
    named = {"name": tool["name"], "description": tool["description"]}
    function = named | {"parameters": tool["inputSchema"]}
    forms: dict[str, Json] = {
        "mcp": tool,
        "chat": {"type": "function", "function": function},
        "responses": {"type": "function", **function, "strict": False},
        "anthropic": named | {"input_schema": tool["inputSchema"]},
    }
    if api not in forms:
        raise ValueError(f"api must be one of {', '.join(forms)}")
    return forms[api]
