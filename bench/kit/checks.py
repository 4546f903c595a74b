"""Guards against a broken run, which would otherwise look like a fast one."""

from testkit.errors import require
from testkit.freeboard import NOTICE_PREFIX, suggested_handle


def require_capped(text: str, max_chars: int) -> None:
    """Requires a view of a stored result: only then does freeboard suggest a call with a handle."""
    is_view = text.startswith(NOTICE_PREFIX) and suggested_handle(text)
    require(is_view, f"freeboard did not store and cap a result: {text[:300]}")
    require(len(text) <= max_chars, f"freeboard let {len(text):,} characters through")
