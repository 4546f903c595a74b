"""Each agent has a plain entry in its own configuration, and `freeboard install` does the rest."""

import json
import os
import re
import subprocess
import tomllib

import pytest

from agents import setups, tool_calls
from agents.runner import run_behind_proxy
from agents.scripted_model import first_handle, last_exchange, offers_tools
from support.programs import SERVERS
from testkit.processes import path_from_env
from testkit.provider.conversation import Reply
from testkit.provider.mock import MockProvider

TASK = "What do the orders add up to?"
FINAL_ANSWER = "That is the sum."
N_ORDERS = 20_000
MIN_PAGE_BYTES = 2000

# By the name that --client takes: the setup, the model, its call style, the file, and the key of the servers.
AGENTS = {
    "claude-code": (
        setups.claude_code,
        "claude-fable-5-2",
        tool_calls.CLAUDE_CODE,
        ".claude.json",
        "mcpServers",
    ),
    "codex": (setups.codex, "house-model", tool_calls.CODEX, ".codex/config.toml", "mcp_servers"),
    "gemini": (
        setups.gemini_cli,
        "gemini-3.8-flash",
        tool_calls.GEMINI_CLI,
        ".gemini/settings.json",
        "mcpServers",
    ),
    "opencode": (
        setups.opencode,
        "house-model",
        tool_calls.OPENCODE,
        ".config/opencode/opencode.json",
        "mcp",
    ),
}

# Clients cut by characters, bytes, lines or tokens, some after escaping. Each limit has a text here.
LINES = {
    "prose.txt": "Entry {}: the harbourmaster recorded favourable conditions throughout the afternoon.",
    "hindi.txt": "प्रविष्टि {}: बंदरगाह के अधिकारी ने पिछले कुछ दिनों में अच्छी स्थिति की जानकारी दी है।",
    "short.txt": "{}",
    "dense.txt": "{} 9f3a-77c1-e0b2-4d58",
    "quoted.txt": '\t\t\t\t\t\t\t\t\t\t\t\t"berth": "{}", "state": "available", "harbour": "north"',
}
TEXTS = {name: [line.format(n) for n in range(1, 20_001)] for name, line in LINES.items()}


class FileReadingModel:
    """A scripted model that opens each file, and makes one query with the handle that it gets."""

    def __init__(self, style, folder):
        self.views = {}
        self.answers = {}
        self._calls = self._task(style, folder)
        self._has_begun = False

    def __call__(self, prompt):
        if not offers_tools(prompt):
            return Reply("Orders")
        result = last_exchange(prompt)[1] if self._has_begun else None
        self._has_begun = True
        try:
            return Reply("Looking.", (self._calls.send(result),))
        except StopIteration:
            return Reply(FINAL_ANSWER)

    def _task(self, style, folder):
        if style.setup_call:
            tool = style.call("read_text_file", {}).name
            yield style.setup_call._replace(arguments={"query": f"select:{tool}"})
        queries = {"orders.json": {"jq": "[.orders[].cents] | add"}} | {
            name: {"lines": "1-"} for name in TEXTS
        }
        for name, query in queries.items():
            self.views[name] = yield style.call("read_text_file", {"path": str(folder / name)})
            handle = first_handle(self.views[name])
            self.answers[name] = yield style.call("freeboard_read", {"handle": handle, **query})


def write_files(agent_config):
    orders = [{"id": n, "cents": 7 * n} for n in range(N_ORDERS)]
    agent_config.write("workspace/orders.json", json.dumps({"orders": orders}))
    for name, lines in TEXTS.items():
        agent_config.write(f"workspace/{name}", "\n".join(lines))
    return sum(order["cents"] for order in orders)


def freeboard(home, *arguments):
    done = subprocess.run(
        [path_from_env("FREEBOARD_BIN"), *arguments],
        env={"HOME": str(home), "PATH": os.environ["PATH"]},
        cwd=home / "workspace",
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def contains(result, text):
    """Some agents give the model a result as JSON, and so escape its text."""
    return text in result or json.dumps(text, ensure_ascii=False)[1:-1] in result


def is_whole_page(name, answer):
    announced = re.search(r"\[freeboard\] Lines 1-([\d,]+) of", answer)
    assert announced, f"{name}: {answer[:500]}"
    page = "\n".join(TEXTS[name][: int(announced[1].replace(",", ""))])
    print(f"  {name}: {announced[1]} lines, {len(page):,} characters, {len(page.encode()):,} bytes")
    assert len(page.encode()) > MIN_PAGE_BYTES
    return contains(answer, page)


@pytest.mark.parametrize("client", AGENTS)
def test_reads_from_a_view_after_install(tmp_path, client):
    setup, model, style, file, key = AGENTS[client]
    agent_config = setups.AgentConfig(tmp_path / "home", model, TASK, SERVERS["filesystem"])
    launch = setup(agent_config)
    total = write_files(agent_config)
    config = agent_config.home / file

    def entry():
        parse = tomllib.loads if config.suffix == ".toml" else json.loads
        return parse(config.read_text())[key][setups.SERVER_NAME]

    plain = entry()
    freeboard(agent_config.home, "install", "--yes")
    if client == "codex":
        assert entry() == plain
        freeboard(agent_config.home, "install", "--yes", "--client", client)
    print(f"\n{client}: {entry()}")

    reader = FileReadingModel(style, agent_config.home / "workspace")
    provider = MockProvider(reader)
    with provider.serve() as url:
        status, output, log = run_behind_proxy(
            launch, agent_config.home, ["--upstream", url, "--window", "1000000"]
        )
    assert provider.validation_errors == []
    assert status == 0, log[-2000:]
    assert output.strip().endswith(FINAL_ANSWER)

    assert f"array of {N_ORDERS:,} objects" in reader.views["orders.json"]
    assert str(total) in reader.answers["orders.json"]
    for name in TEXTS:
        assert "[freeboard] read_text_file returned" in reader.views[name]
        assert not re.search("truncated|persisted-output|too large", reader.views[name], re.IGNORECASE)

    assert setups.SERVER_NAME in freeboard(agent_config.home, "doctor")
    tools = json.loads(freeboard(agent_config.home, "stats", "--format", "json"))["tools"]
    [row] = [row for row in tools if row["name"] == "read_text_file"]
    assert row["calls"] == row["capped"] == len(reader.views)
    assert row["chars_in"] > 10 * row["chars_out"] > 0

    freeboard(agent_config.home, "uninstall", "--yes")
    assert entry() == plain

    truncated_by_agent = [name for name in TEXTS if not is_whole_page(name, reader.answers[name])]
    assert truncated_by_agent == []
