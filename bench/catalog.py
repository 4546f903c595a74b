"""What a server's tool definitions take: directly, behind freeboard, and behind mcp-compressor.

Each list is fetched once and then replayed, because a server may list other tools to another client.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.disk import playwright
from bench.kit import install
from bench.kit.client import Client
from bench.kit.context import SERVER_COMMAND, Context, run_once
from bench.kit.report import Table
from testkit.errors import HarnessError, require
from testkit.processes import Command, find_program

COMPRESSOR_VERSION = "0.38.2"
LEVELS = ["low", "medium", "high", "max"]
NODE_SERVERS_VERSION = "2026.8.31"
GIT_SERVER_VERSION = "2026.10.19"

Tools = list[dict[str, Any]]


@dataclass(frozen=True)
class Catalog:
    context: Context
    tools: Tools
    server: Command

    def ours(self, budget: int, *flags: str) -> Tools:
        tools = list_tools(self.context, self._proxy(budget, *flags))
        require(tokens(self.context, tools) <= budget, f"freeboard's list is over its budget of {budget:,}")
        return tools

    def min_budget(self, phrase: str, *flags: str) -> int:
        """The minimum that freeboard's error states, checked by having one token less rejected too."""
        stated = re.search(rf"{phrase} (\d[\d,]*)", self._budget_error(1))
        if not stated:
            raise HarnessError("freeboard's error does not say what it needs")
        minimum = int(stated[1].replace(",", ""))
        self._budget_error(minimum - 1, *flags)
        return minimum

    def count_kept_in(self, shown: Tools) -> int:
        """How many of the server's tools are there under their own names, with their own annotations."""
        identities = [(tool["name"], tool.get("annotations")) for tool in shown]
        return sum((tool["name"], tool.get("annotations")) in identities for tool in self.tools)

    def _proxy(self, budget: int, *flags: str) -> Command:
        return [self.context.freeboard, "mcp", f"--max-catalog-tokens={budget}", *flags, "--", *self.server]

    def _budget_error(self, budget: int, *flags: str) -> str:
        try:
            list_tools(self.context, self._proxy(budget, *flags))
        except HarnessError as error:
            require("--max-catalog-tokens is" in str(error), str(error))
            return str(error)
        raise HarnessError(f"freeboard did not refuse a budget of {budget:,}")


def run(context: Context) -> Iterator[Table]:
    compressor = install.from_pypi("compressor", f"mcp-compressor=={COMPRESSOR_VERSION}") / "mcp-compressor"
    context.versions.append(f"mcp-compressor {COMPRESSOR_VERSION}")
    catalogs = {
        name: Catalog(context, tools, [*SERVER_COMMAND, save_tools(context, tools)])
        for name, tools in tool_lists(context)
    }
    sizes = Table("The list of tools as compact JSON, in o200k tokens.", ["", *catalogs])
    kept = Table("The tools that are listed under their own names and annotations.", ["", *catalogs])
    columns = [(catalog, listings(catalog, compressor)) for catalog in catalogs.values()]
    for label in columns[0][1]:
        sizes.add(label, *(f"{tokens(context, shown[label]):,}" for _, shown in columns))
        kept.add(label, *(str(catalog.count_kept_in(shown[label])) for catalog, shown in columns))
    yield sizes
    yield kept


def listings(catalog: Catalog, compressor: Path) -> dict[str, Tools]:
    context = catalog.context
    untouched = list_tools(context, [context.freeboard, "mcp", "--", *catalog.server])
    minimum = catalog.min_budget("take")
    ours = {
        "untouched": untouched,
        "halfway": catalog.ours((minimum + tokens(context, untouched)) // 2),
        "least with all names": catalog.ours(minimum),
    }
    for label, shown in ours.items():
        require(catalog.count_kept_in(shown) == len(catalog.tools), f"freeboard, {label}, lost a tool")
    minimum = catalog.min_budget("needs", "--call-through")
    ours["least with `--call-through`"] = catalog.ours(minimum, "--call-through")

    theirs = {
        level: list_tools(context, [compressor, "-c", level, "--", *catalog.server]) for level in LEVELS
    }
    for level, shown in theirs.items():
        text = " ".join(tool["description"] for tool in shown)
        require(all(tool["name"] in text for tool in catalog.tools), f"mcp-compressor, {level}, lost a tool")
    return {
        "direct": catalog.tools,
        **{f"freeboard, {label}": shown for label, shown in ours.items()},
        **{f"mcp-compressor, {level}": shown for level, shown in theirs.items()},
    }


def tool_lists(context: Context) -> Iterator[tuple[str, Tools]]:
    files = sorted(context.catalogs.glob("*.json")) if context.catalogs else []
    require(files or not context.catalogs, f"there is no *.json in {context.catalogs}")
    for name, command in real_servers(context).items():
        yield name, list_tools(context, command)
    for file in files:
        try:
            yield file.name, json.loads(file.read_bytes())["tools"]
        except (ValueError, KeyError, TypeError):
            raise HarnessError(f'{file} is not a result of tools/list: {{"tools": […]}}') from None


def real_servers(context: Context) -> dict[str, Command]:
    pins = [
        f"@modelcontextprotocol/server-{name}@{NODE_SERVERS_VERSION}" for name in ("filesystem", "everything")
    ]
    programs = install.from_npm("servers", *pins) / ".bin"
    git = install.from_pypi("git-server", f"mcp-server-git=={GIT_SERVER_VERSION}") / "mcp-server-git"
    context.versions.extend(
        [
            f"the filesystem and everything servers {NODE_SERVERS_VERSION}",
            f"the git server {GIT_SERVER_VERSION}",
            f"Playwright MCP {playwright.VERSION}",
        ]
    )
    return {
        "filesystem": [programs / "mcp-server-filesystem", "."],
        "git": [git],
        "Playwright": [find_program("node"), playwright.script(), "--headless", "--isolated"],
        "everything": [programs / "mcp-server-everything", "stdio"],
    }


def list_tools(context: Context, command: Command) -> Tools:
    with Client(command, context.new_environment()) as client:
        _, page = client.request("tools/list")
    require(not page.get("nextCursor"), f"{command[0]} lists its tools in several pages")
    return list(page["tools"])


def tokens(context: Context, tools: Tools) -> int:
    return int(
        run_once([context.freeboard, "count", save_tools(context, tools)], context.new_environment())[1]
    )


def save_tools(context: Context, tools: Tools) -> Path:
    file = context.new_folder() / "tools.json"
    file.write_bytes(json.dumps(tools, separators=(",", ":"), ensure_ascii=False).encode())
    return file
