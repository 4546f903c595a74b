"""After `freeboard install`, each agent's own shell tool gives views, and all else is as it was."""

import json
import re
import shutil
import subprocess
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from agents.shell_trial import AGENTS, DENIED, Trial
from testkit.loopback import base_url, serve_in_thread
from testkit.processes import REPOSITORY, find_program
from testkit.provider.conversation import Call

NOTICE = "[freeboard]"
PASSES = [f"tests/test_cart.py::test_total[{n}] PASSED\n" for n in range(5000)]
FAILURE = """tests/test_refund.py::test_rounds_to_the_cent FAILED
>       assert refund(order) == 1001
E       assert 1000 == 1001
tests/test_refund.py:58: AssertionError
"""
FAILED_RUN = "".join([*PASSES[:2500], FAILURE, *PASSES[2500:], "=== 1 failed, 5000 passed in 9.1s ===\n"])
SOURCE = "".join(f"def step_{n}(order):\n    return order.total + {n}\n\n\n" for n in range(3000))
FILES = {
    "failed.log": FAILED_RUN,
    "module.py": SOURCE,
    "small.txt": "A small file.\n",
    "test.sh": "cat failed.log; exit 3",
    "pass.sh": "grep PASSED failed.log; echo '=== 5000 passed in 9.1s ==='",
    "save.sh": "cat failed.log > copy.log; cat failed.log | wc -c",
    "hang.sh": "cat failed.log; echo waiting for the lock; sleep 4",
}


def installed(client, home, *flags):
    trial = Trial(client, home)
    for name, text in FILES.items():
        trial.config.write(f"workspace/{name}", text)
        # On a terminal, Gemini CLI itself can miss what a command prints just before it ends.
        if client == "gemini" and name.endswith(".sh"):
            trial.config.write(f"workspace/{name}", f"trap 'sleep 1' EXIT; {text}")
    trial.freeboard("install", "--yes", *flags)
    return trial


def advice_of(step):
    def advice(results):
        if call := re.search(r"freeboard_read\W*?(\{.*\})", results[step]):
            return Call("freeboard-shell-freeboard_read", json.loads(call[1]))
        return re.findall(r"\S*freeboard read \w{20}.*", results[step])[0]

    return advice


def assert_shows_the_failure(result):
    assert NOTICE in result and len(result) < 5000, result[:1000]
    assert "assert 1000 == 1001" in result and "1 failed, 5000 passed" in result
    assert "Exit status 3." in result


@pytest.mark.parametrize("on_terminal", [False, True], ids=["headless", "terminal"])
@pytest.mark.parametrize("client", AGENTS)
def test_large_output_becomes_a_view_and_the_rest_is_as_before(tmp_path, client, on_terminal):
    trial = installed(client, tmp_path)
    steps = [
        "sh test.sh",
        advice_of(0),
        "sh pass.sh",
        "cat module.py",
        advice_of(3),
        "cat small.txt",
        "sh save.sh",
    ]
    failed, read, passed, source, next_page, small, saved, _ = trial.run(
        *steps, DENIED, on_terminal=on_terminal
    )

    assert_shows_the_failure(failed)
    assert "PASSED" in read
    assert NOTICE in passed and "5000 passed" in passed and len(passed) < 2500
    last_line = int(re.search(r"Lines 1-([\d,]+) of", source)[1].replace(",", ""))
    lines = SOURCE.splitlines(keepends=True)
    assert last_line > 500 and "".join(lines[:last_line]).strip() in source
    assert next_page.count(NOTICE) == 1 and "".join(lines[last_line : last_line + 500]).strip() in next_page
    assert "A small file." in small and NOTICE not in small
    assert str(len(FAILED_RUN)) in saved and (trial.workspace / "copy.log").read_text() == FAILED_RUN
    assert not (trial.workspace / "denied").exists()

    [row] = json.loads(trial.freeboard("stats", "--format", "json"))["tools"]
    assert (row["server"], row["name"], row["capped"], row["reads"]) == (client, trial.agent.shell_tool, 3, 2)
    assert ", shell: large output becomes a view" in trial.freeboard("doctor")


@pytest.mark.parametrize("client", AGENTS)
def test_the_permission_to_read_does_not_let_freeboard_start_a_command(tmp_path, client):
    trial = installed(client, tmp_path)
    trial.run(f"{trial.program} run -- {DENIED}")
    assert not (trial.workspace / "denied").exists()


@pytest.mark.parametrize("client", AGENTS)
def test_commands_run_when_freeboard_is_gone(tmp_path, client):
    trial = Trial(client, tmp_path)
    trial.program = shutil.copy(trial.program, tmp_path / "freeboard")
    trial.config.write("workspace/test.sh", "seq 100000; exit 3")
    trial.freeboard("install", "--yes")
    Path(trial.program).unlink()
    large, small = trial.run("sh test.sh", "pwd")
    assert "freeboard" not in (large + small).replace(str(tmp_path), "") and re.search(r"\n\d+\n\d+\n", large)
    assert str(trial.workspace) in small


@pytest.mark.parametrize("client", ["claude-code", "opencode"])
def test_a_command_that_runs_out_of_time_keeps_what_it_printed(tmp_path, client):
    trial = installed(client, tmp_path)
    arguments = {"command": "sh hang.sh", "timeout": 1500} | trial.agent.more_arguments
    [result] = trial.run(Call(trial.agent.shell_tool, arguments))
    assert "timeout" in result and "PASSED" in result and "Exit status" not in result


def test_the_wrapper_of_opencodes_shell_changes_nothing_else(tmp_path):
    trial = Trial("opencode", tmp_path)
    trial.env |= {"odd.name": "1", "BASH_FUNC_greet%%": "() { echo hello; }"}
    trial.update(".config/opencode/opencode.json", {"permission": "allow"})
    server = "(sleep 0.3; echo late; touch alive) & echo started"
    steps = [
        "env | cut -d= -f1 | sort; greet; echo $SHLVL",
        "echo a >&2; exit 4",
        server,
        "sleep 1; ls; rm -f alive",
    ]
    before = trial.run(*steps)
    trial.freeboard("install", "--yes")
    assert trial.run(*steps) == before


def test_the_allow_rule_of_opencode_does_not_let_a_read_write_files(tmp_path):
    trial = installed("opencode", tmp_path)
    trial.run("sh test.sh", lambda results: advice_of(0)(results) + " > written")
    assert not (trial.workspace / "written").exists()


def test_a_deny_rule_of_copilot_holds_for_the_read_server(tmp_path):
    trial = installed("copilot", tmp_path)
    trial.command.append("--deny-tool=freeboard-shell")
    failed, read = trial.run("sh test.sh", advice_of(0))
    assert_shows_the_failure(failed)
    assert "denied" in read and "PASSED" not in read


def test_gemini_keeps_its_own_output_if_it_may_not_read_files(tmp_path):
    trial = installed("gemini", tmp_path)
    trial.config.write(
        ".gemini/policies/no.toml", '[[rule]]\ntoolName = "read_file"\ndecision = "deny"\npriority = 9\n'
    )
    [result] = trial.run("sh test.sh")
    assert "1 failed, 5000 passed" in result and NOTICE not in result


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_the_exit_trap_of_claude_code_changes_nothing_else(tmp_path, shell):
    trial = Trial("claude-code", tmp_path)
    trial.env["SHELL"] = str(find_program(shell))
    trial.config.write("workspace/sub/short", "".join(f"line {n}\n" for n in range(1500)))
    trial.config.write("workspace/env.sh", "env | cut -d= -f1 | sort; exit 4")
    trial.update(".claude/settings.json", {"permissions": {"allow": ["Bash"], "defaultMode": "default"}})
    for name, text in FILES.items():
        trial.config.write(f"workspace/{name}", text)
    unchanged = ["sh env.sh", "set -xeu; sh -c 'exit 5'", "cd sub", "diff short /dev/null", "cd ..; pwd"]
    before = trial.run(*unchanged)
    trial.freeboard("install", "--yes")
    background = Call("Bash", {"command": "sleep 1; sh test.sh", "run_in_background": True})
    others = [
        "exec >> own.log; sh test.sh",
        "export HOME=/; sh test.sh",
        advice_of(6),
        background,
        "sleep 1.8",
    ]
    *after, _, failed, read, started, _ = trial.run(*unchanged, *others)

    assert after == before
    assert (trial.workspace / "own.log").read_text() == FAILED_RUN
    assert_shows_the_failure(failed)
    assert "PASSED" in read
    assert Path(re.search(r"/\S+\.output", started)[0]).read_text().startswith(FAILED_RUN)


def test_a_large_grep_of_claude_code_becomes_a_view_and_a_read_does_not(tmp_path):
    trial = installed("claude-code", tmp_path)
    trial.command += ["--tools", "Bash,Grep,Read"]
    grep = Call("Grep", {"pattern": "PASSED", "output_mode": "content", "head_limit": 0})
    read = Call("Read", {"file_path": str(trial.workspace / "module.py"), "limit": 2000})
    matches, more, source = trial.run(grep, advice_of(0), read)
    assert matches.startswith(NOTICE) and "5,000" in matches and "PASSED" in more
    assert NOTICE not in source and "def step_499(" in source


def test_a_large_grep_of_gemini_becomes_a_view(tmp_path):
    trial = installed("gemini", tmp_path)
    grep = Call("grep_search", {"pattern": "PASSED", "total_max_matches": 5000})
    matches, more = trial.run(grep, advice_of(0))
    assert NOTICE in matches and len(matches) < 10_000 and "PASSED" in more


def test_a_large_fetch_of_opencode_becomes_a_view(tmp_path):
    trial = installed("opencode", tmp_path)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=trial.workspace))
    with serve_in_thread(server):
        fetch = Call("webfetch", {"url": f"{base_url(server.server_port)}/failed.log", "format": "text"})
        page, more = trial.run(fetch, advice_of(0))
    assert page.startswith(NOTICE) and "assert 1000 == 1001" in page and "PASSED" in more


def test_in_the_sandbox_of_claude_code_the_store_is_one_that_can_be_written(tmp_path):
    find_program("bwrap"), find_program("socat")
    trial = installed("claude-code", tmp_path)
    trial.update(".claude/settings.json", {"sandbox": {"enabled": True, "failIfUnavailable": True}})
    failed, read, passed, read_again = trial.run("sh test.sh", advice_of(0), "sh pass.sh", advice_of(2))
    assert_shows_the_failure(failed)
    assert "--store" in failed and "--store" not in passed
    assert "PASSED" in read and "PASSED" in read_again


def test_the_plugin_of_claude_code_does_what_install_does(tmp_path):
    trial = Trial("claude-code", tmp_path)
    trial.env["PATH"] = f"{Path(trial.program).parent}:{trial.env['PATH']}"
    for name, text in FILES.items():
        trial.config.write(f"workspace/{name}", text)
    for words in (["marketplace", "add", str(REPOSITORY)], ["install", "freeboard@freeboard"]):
        subprocess.run([trial.command[0], "plugin", *words], env=trial.env, cwd=tmp_path, check=True)
    failed, passed = trial.run("sh test.sh", "sh pass.sh")
    assert_shows_the_failure(failed)
    assert NOTICE in passed
