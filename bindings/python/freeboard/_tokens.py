"""Counts tokens."""

from __future__ import annotations

import os

from . import _native
from ._errors import call_native
from ._json import utf8
from ._threads import off_loop


def count_tokens(text: str, tokenizer: str | os.PathLike[str] = "o200k") -> int:
    """The tokenizer is "o200k", "cl100k" or the path of a tokenizer.json."""
    return call_native(
        _native.count_tokens, text if text.isascii() else utf8(text).decode(), os.fspath(tokenizer)
    )


async def acount_tokens(text: str, tokenizer: str | os.PathLike[str] = "o200k") -> int:
    return await off_loop(count_tokens, text, tokenizer)
