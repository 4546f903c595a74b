"""`freeboard run` on a real terminal."""

import os
import pty
import select
import subprocess

import pytest

from testkit.processes import path_from_env


def read_until(terminal, text):
    shown = b""
    while text not in shown:
        assert select.select([terminal], [], [], 30)[0], shown[-500:]
        shown += os.read(terminal, 1 << 16)
    return shown


@pytest.mark.parametrize("lines_before", [1, 50_000])
def test_a_question_is_shown_while_the_command_waits(tmp_path, lines_before):
    ours, theirs = pty.openpty()
    script = f'seq {lines_before}; printf "Continue? "; read answer; echo "got $answer"'
    command = [path_from_env("FREEBOARD_BIN"), "run", "--", "sh", "-c", script]
    environment = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment):
        shown = read_until(ours, b"Continue? ")
        os.write(ours, b"yes\n")
        shown += read_until(ours, b"got yes")
    assert len(shown) < 40_000
    assert (b"[freeboard]" in shown) == (lines_before > 1)
