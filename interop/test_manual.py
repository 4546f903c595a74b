"""Runs the manual's commands as they are written, and the library's examples."""

import json
import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from support.programs import SERVERS
from testkit.mcp import protocol
from testkit.processes import REPOSITORY, path_from_env

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]
GUIDES = REPOSITORY / "docs" / "guides"
REQUESTS = [
    protocol.request(1, "initialize", protocol.initialize_params()),
    protocol.request(2, "tools/list", {}),
]


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def commands(page):
    lines = [line for block in code_blocks(page, "sh") for line in block.splitlines()]
    return [line.replace("SERVER…", "node") for line in lines if re.search(r"(^|\| )freeboard ", line)]


@pytest.fixture
def env(tmp_path):
    """A user with one client. Every server is the real filesystem server, and the agent prints its URL."""
    server = f"PATH={shlex.quote(os.environ['PATH'])} exec {shlex.join(SERVERS['filesystem'])}"
    programs = {"npx": server, "node": server, "claude": "echo $ANTHROPIC_BASE_URL", "make": "seq 99999"}
    files = {f"bin/{name}": f"#!/bin/sh\n{script}\n" for name, script in programs.items()} | {
        "shots/old.png": "",
        "work/orders.json": '{"next_cursor": "a"}',
        "work/request.json": json.dumps({"model": "gpt-4o", "messages": [{"role": "user", "content": "Hi"}]}),
        ".claude/projects/work/session.jsonl": "".join(
            json.dumps(
                {
                    "type": role,
                    "uuid": role,
                    "parentUuid": parent,
                    "message": {
                        "role": role,
                        "content": [{"type": "text", "text": "Hi"}],
                        "id": "m",
                        "model": "claude-sonnet-4-5",
                    },
                }
            )
            + "\n"
            for role, parent in [("user", None), ("assistant", "user")]
        ),
        ".cursor/mcp.json": json.dumps({"mcpServers": {"files": {"command": "npx"}}}),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    (tmp_path / "bin/freeboard").symlink_to(path_from_env("FREEBOARD_BIN"))
    path = f"{tmp_path / 'bin'}:{os.environ['PATH']}"
    return {"HOME": str(tmp_path), "PATH": path, "GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}


def run(command, env):
    """Returns what it printed. A proxy is checked to be working, and then stopped."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    folder = Path(env["HOME"]) / "work"
    if "--url URL" in command:
        remote = ["freeboard", "mcp", "--listen", "0", "--", "node"]
        with subprocess.Popen(remote, env=env, text=True, stderr=subprocess.PIPE) as gateway:
            try:
                url = re.search(r"http://\S+/mcp", gateway.stderr.readline())[0]
                return run(command.replace("--url URL", f"--url {url}"), env)
            finally:
                gateway.terminate()
    with subprocess.Popen(
        command, shell=True, env=env, cwd=folder, text=True, process_group=0, **pipes
    ) as shell:
        if command.startswith("freeboard llm --upstream"):
            first_log_line = shell.stderr.readline()
            os.killpg(shell.pid, signal.SIGTERM)
            assert "listening on" in first_log_line
            return first_log_line
        if command.startswith("freeboard mcp"):
            for request in REQUESTS:
                print(json.dumps(request), file=shell.stdin, flush=True)
                answer = shell.stdout.readline()
            assert "freeboard_read" in answer and "read_text_file" in answer
        output, errors = shell.communicate("" if command.startswith("freeboard mcp") else "y\n", timeout=120)
    assert shell.returncode == 0, f"{command}\n{output}{errors}"
    return output


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if commands(page) and page != GUIDES / "gateway.md"],
    ids=lambda page: str(page.relative_to(REPOSITORY)),
)
def test_its_commands_work(page, env):
    outputs = [run(command, env) for command in commands(page)]
    if page.name == "prompts.md":
        assert json.loads(outputs[0]) == json.loads(code_blocks(page, "json")[0])


def test_the_commands_of_the_gateway_guide_work(env):
    """Its last block needs the gateway of the block before, which gets a free port here."""
    make_token, start, try_it = code_blocks(GUIDES / "gateway.md", "sh")
    address = "127.0.0.1:8080"
    run(make_token, env)
    start = start.replace("SERVER…", "node").replace(address, "127.0.0.1:0")
    folder = Path(env["HOME"]) / "work"
    with subprocess.Popen(
        shlex.split(start), env=env, cwd=folder, text=True, stderr=subprocess.PIPE
    ) as gateway:
        try:
            listening = re.search(r"http://(\S+)/mcp", gateway.stderr.readline())[1]
            output = run("set -e\n" + try_it.replace(address, listening), env)
        finally:
            gateway.terminate()
    assert output.startswith("ok") and "freeboard_read" in output
    assert re.search(r"^freeboard_calls_total [1-9]", output, re.M)


def test_the_plan_and_the_settings_are_accepted(env):
    for name, page in [("plan.toml", "sweep.md"), ("config.toml", "settings.md")]:
        (Path(env["HOME"]) / name).write_text(code_blocks(REPOSITORY / "docs" / page, "toml")[0])
    report = json.loads(
        run("freeboard sweep --plan ~/plan.toml --config ~/config.toml --format json -- node", env)
    )
    assert {"directory_tree", "read_text_file"} <= {row["name"] for row in report["tools"] if row["tokens"]}


def cargo(*arguments):
    return subprocess.run(
        ["cargo", *arguments], cwd=REPOSITORY, capture_output=True, text=True, check=True
    ).stdout


@pytest.mark.parametrize(
    ("name", "expected_text"),
    [
        ("cap", '[{"state":"open","n":3000},{"state":"paid","n":6000}]'),
        ("fit", "new=1"),
        ("render", "day 50"),
    ],
)
def test_an_example_of_the_library_runs(name, expected_text):
    assert expected_text in cargo("run", "--release", "--locked", "--example", name)


def test_the_rmcp_example_caps_its_own_result(env):
    built = cargo("build", "--locked", "--package", "rmcp-server", "--message-format", "json")
    server = [
        message["executable"] for message in map(json.loads, built.splitlines()) if message.get("executable")
    ]
    plan = """
        [[call]]
        tool = "squares"
        expect = ["array of 20,000 objects"]
        [[call]]
        tool = "freeboard_read"
        arguments.handle = { from = "squares", jq = 'match("[a-z2-7]{20}").string' }
        arguments.jq = "map(select(.n == 1234).square)"
        expect = ["[1522756]"]
    """
    (Path(env["HOME"]) / "plan.toml").write_text(plan)
    assert "called 2 of 2" in run(f"freeboard sweep --plan ~/plan.toml -- {shlex.quote(server[-1])}", env)


def test_the_library_alone_has_no_http_stack_or_runtime():
    tree = cargo(
        "tree", "--locked", "-p", "freeboard", "--no-default-features", "-e", "normal", "--prefix", "none"
    )
    crates = {line.split()[0] for line in tree.splitlines()}
    assert "freeboard-engine" in crates and not crates & {"hyper", "reqwest", "tokio"}
