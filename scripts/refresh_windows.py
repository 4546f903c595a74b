"""Rewrites the built-in table of context windows from the genai-prices package (MIT).

pip install --upgrade genai-prices && python scripts/refresh_windows.py
"""

import importlib
import importlib.metadata
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

TABLE = Path(__file__).parent.parent / "crates" / "freeboard-tokens" / "src" / "windows.tsv"

# Only models that their makers alone serve. The window of an open model is chosen by whoever runs it.
WANTED = {
    "anthropic": r"claude-",
    "openai": r"gpt-\d|chatgpt-|o\d|codex-",
    "google": r"gemini-\d",
    "x-ai": r"grok-[3-9]",
}

# From the makers' documentation, for models whose window the package lacks.
SUPPLEMENT = {
    "claude-opus-5-6": 1_000_000,
    "claude-sonnet-5-6": 1_000_000,
    "gpt-4-0125": 128_000,
    "gpt-4-1106": 128_000,
    "gemini-2-5-pro": 1_048_576,
    "gemini-3-pro": 1_048_576,
    "gemini-3-1-pro": 1_048_576,
}


def names_in(clause: Any) -> Iterator[str]:
    for inner in getattr(clause, "or_", []):
        yield from names_in(inner)
    yield from filter(None, (getattr(clause, kind, None) for kind in ("equals", "starts_with")))


def normalized_name(name: str) -> str:
    """Spells a name as freeboard-tokens does for its look-up: without a date or `latest` at its end."""
    return re.sub(
        r"(-(latest|preview|\d{8}|\d{4}-\d\d-\d\d))+$", "", name.lower().replace(".", "-").strip("-@")
    )


def main() -> None:
    windows = dict(SUPPLEMENT)
    for provider in importlib.import_module("genai_prices.data").providers:
        if provider.id not in WANTED:
            continue
        for model in provider.models:
            if not model.context_window:
                continue
            for name in map(normalized_name, [model.id, *names_in(model.match)]):
                if re.match(WANTED[provider.id], name):
                    windows[name] = max(model.context_window, windows.get(name, 0))
    source = f"genai-prices {importlib.metadata.version('genai-prices')}"
    rows = "".join(f"{name}\t{window}\n" for name, window in sorted(windows.items()))
    TABLE.write_text(f"# Written by scripts/refresh_windows.py from {source} (MIT).\n{rows}")


if __name__ == "__main__":
    main()
