"""Runs freeboard with a home and a store of its own."""

import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from testkit.freeboard import HANDLE, NOTICE_PREFIX
from testkit.processes import path_from_env, run_server


class Freeboard:
    def __init__(self, home: Path, env: Mapping[str, str] | None = None) -> None:
        self.store = home / "store"
        self._program = path_from_env("FREEBOARD_BIN")
        self._env = {"HOME": str(home), "FREEBOARD_STORE": str(self.store), **(env or {})}

    @contextmanager
    def run_llm_proxy(self, upstream: str, *flags: object) -> Iterator[str]:
        """Runs `freeboard llm` in front of `upstream`, and yields its base URL."""
        command = [self._program, "llm", "--upstream", upstream, *map(str, flags), "--listen"]
        with run_server(lambda port: [*command, f"127.0.0.1:{port}"], self._env) as proxy:
            yield proxy.url

    def read_back(self, texts: Iterable[str]) -> list[str]:
        """Reads what is stored under the handles in `texts`, and follows the handles in that too."""
        stored: dict[str, str] = {}
        unread = list(texts)
        while unread:
            text = unread.pop()
            if NOTICE_PREFIX not in text:
                continue
            for handle in HANDLE.findall(text):
                if handle not in stored:
                    command = [self._program, "read", handle, "--raw"]
                    stored[handle] = subprocess.check_output(command, env=self._env).decode()
                    unread.append(stored[handle])
        return list(stored.values())
