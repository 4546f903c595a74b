"""Directives that let nginx run from a scratch folder, as any user."""

import os
from pathlib import Path


def temp_path_directives(folder: Path) -> str:
    """For the `http` block. The built-in paths may not be writable."""
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    return "".join(f"{kind}_temp_path {folder / kind};" for kind in kinds)


def user_directive() -> str:
    """Without it root looks for a group named nobody, which not every system has."""
    return "user root;" if os.geteuid() == 0 else ""
