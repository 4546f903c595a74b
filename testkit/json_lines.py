"""A child process that answers each line of JSON with another, with the time that each answer takes."""

import json
import os
import subprocess
import tempfile
import time
from contextlib import suppress
from typing import Any, Self

from testkit.errors import HarnessError
from testkit.processes import Command
from testkit.timeouts import alarm_timeout


class JsonLinesProcess:
    def __init__(self, command: Command, env: dict[str, str], timeout: int = 120) -> None:
        self._name = " ".join(map(str, command[:2]))
        self._timeout = timeout
        # A file, because a pipe that nobody reads would stop a program that logs.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.started = time.perf_counter()
        self._process = subprocess.Popen(
            command,
            env=env,
            cwd=env["HOME"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            bufsize=1 << 16,
        )
        assert self._process.stdin and self._process.stdout
        self._input = self._process.stdin
        self._output = self._process.stdout
        self.pid = self._process.pid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(BrokenPipeError):
            self._input.close()
        try:
            self._process.wait(timeout=20)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._output.close()
        self._log.close()

    def send(self, message: object) -> None:
        self._write(_encode(message))

    def exchange(self, message: object) -> tuple[float, Any]:
        """Returns the seconds until the response's last byte, and the response. JSON coding is not timed."""
        request = _encode(message)
        with alarm_timeout(self._timeout, f"an answer from `{self._name}`"):
            started = time.perf_counter()
            self._write(request)
            while line := self._output.readline():
                seconds = time.perf_counter() - started
                response = json.loads(line)
                if self._is_response(response):
                    return seconds, response
        raise self._early_exit_error()

    def exchange_unparsed(self, message: object) -> tuple[float, int]:
        """Returns the seconds until the response's last byte, and its length. Its bytes are discarded."""
        request = _encode(message)
        buffer = bytearray(1 << 20)
        length = 0
        with alarm_timeout(self._timeout, f"an answer from `{self._name}`"):
            started = time.perf_counter()
            self._write(request)
            while n_read := os.readv(self._output.fileno(), [buffer]):
                length += n_read
                if buffer[n_read - 1] == ord("\n"):
                    return time.perf_counter() - started, length
        raise self._early_exit_error()

    def _is_response(self, message: Any) -> bool:
        """Lets a subclass skip lines, such as notifications."""
        return True

    def _write(self, line: bytes) -> None:
        try:
            self._input.write(line)
            self._input.flush()
        except BrokenPipeError:
            raise self._early_exit_error() from None

    def _early_exit_error(self) -> HarnessError:
        self._log.seek(0)
        return HarnessError(
            f"`{self._name}` ended early:\n{self._log.read()[-2000:].decode(errors='replace')}"
        )


def _encode(message: object) -> bytes:
    return json.dumps(message).encode() + b"\n"
