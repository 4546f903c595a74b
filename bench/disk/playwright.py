"""Playwright MCP, the peer whose `--output-max-size` does the same job for its own folder."""

import json
import os
from pathlib import Path

from bench.disk.folder import FullFolder
from bench.kit import install, machine
from bench.kit.client import Client
from bench.kit.context import Context
from testkit.errors import require
from testkit.processes import Command, find_program

VERSION = "0.0.86"
# The browser shows an empty page, and has no business on the network.
BROWSER_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


def script() -> Path:
    return install.from_npm("playwright", f"@playwright/mcp@{VERSION}") / "@playwright/mcp/cli.js"


class Playwright:
    def __init__(self, context: Context) -> None:
        node = find_program("node")
        browser = find_program("chromium", "chromium-browser")
        context.versions.extend([f"Playwright MCP {VERSION}", *map(machine.version_of, [node, browser])])
        config = context.new_folder() / "config.json"
        config.write_text(json.dumps({"browser": {"launchOptions": {"args": BROWSER_FLAGS}}}))
        self._context = context
        self._command: Command = [node, script(), "--headless", "--isolated", "--config", config]
        self._command += ["--executable-path", browser]
        if os.geteuid() == 0:
            # Chromium's sandbox refuses to run as root.
            self._command.append("--no-sandbox")

    def start_with_budget(self, folder: FullFolder) -> Client:
        return self._start(["--output-dir", folder.path, "--output-max-size", str(folder.budget)])

    def start_without_budget(self) -> Client:
        return self._start(["--output-dir", self._context.new_folder()])

    def _start(self, flags: Command) -> Client:
        return Client(self._command + flags, self._context.new_environment())


def cheap_call(client: Client) -> None:
    """It writes no file and asks next to nothing of the browser."""
    text = client.call_tool("browser_tabs", action="list").text
    require("about:blank" in text, f"Playwright MCP did not list its tab: {text[:300]}")
