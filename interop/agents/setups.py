"""Configures each agent with one MCP server or none, and without prompts or telemetry.

None is told where its model is: that is the job of `freeboard llm`.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from testkit.processes import path_from_env
from testkit.provider.conversation import Json
from testkit.provider.mock import API_KEY

SERVER_NAME = "shop"


class AgentConfig(NamedTuple):
    home: Path
    model: str
    task: str
    server: list[str]

    def write(self, name: str, text: str) -> str:
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return str(path)

    @property
    def server_entry(self) -> Json:
        return {"command": self.server[0], "args": self.server[1:]}

    def servers(self, entry: Callable[[], Json]) -> Json:
        return {SERVER_NAME: entry()} if self.server else {}


class Launch(NamedTuple):
    command: list[str]
    env: dict[str, str]


Setup = Callable[[AgentConfig], Launch]


def claude_code(agent_config: AgentConfig) -> Launch:
    servers = agent_config.servers(lambda: agent_config.server_entry)
    agent_config.write(".claude.json", json.dumps({"mcpServers": servers}))
    command = [
        *(
            _installed("@anthropic-ai/claude-code-linux-x64/claude"),
            "-p",
            agent_config.task,
            "--model",
            agent_config.model,
        ),
        *("--allowedTools", f"mcp__{SERVER_NAME}"),
    ]
    env_flags = [
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL",
        "DISABLE_AUTOUPDATER",
        "DISABLE_TELEMETRY",
    ]
    return Launch(command, {"ANTHROPIC_API_KEY": API_KEY} | dict.fromkeys(env_flags, "1"))


def codex(agent_config: AgentConfig) -> Launch:
    settings = [
        "check_for_update_on_startup = false",
        "analytics.enabled = false",
        "feedback.enabled = false",
        "features.plugins = false",
    ]
    if agent_config.server:
        settings += [
            f"[mcp_servers.{SERVER_NAME}]",
            "required = true",
            'default_tools_approval_mode = "approve"',
            *(f"{key} = {json.dumps(value)}" for key, value in agent_config.server_entry.items()),
        ]
    agent_config.write(".codex/config.toml", "\n".join(settings))
    program = _installed("@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/bin/codex")
    command = [program, "exec", "--skip-git-repo-check", "--model", agent_config.model, agent_config.task]
    return Launch(command, {"CODEX_API_KEY": API_KEY})


def gemini_cli(agent_config: AgentConfig) -> Launch:
    settings = {
        "general": {"enableAutoUpdate": False},
        "mcpServers": agent_config.servers(lambda: agent_config.server_entry | {"trust": True}),
        # Its own request to look for loops starts with a call, which Gemini's rules forbid.
        "model": {"disableLoopDetection": True},
        "privacy": {"usageStatisticsEnabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "telemetry": {"enabled": False},
    }
    agent_config.write(".gemini/settings.json", json.dumps(settings))
    command = [_installed(".bin/gemini"), "--model", agent_config.model, "--prompt", agent_config.task]
    return Launch(command, {"GEMINI_API_KEY": API_KEY, "GEMINI_CLI_TRUST_WORKSPACE": "true"})


def opencode(agent_config: AgentConfig) -> Launch:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"apiKey": API_KEY},
        "models": {agent_config.model: {}},
    }
    settings = {
        "provider": {"mock": provider},
        "mcp": agent_config.servers(lambda: {"type": "local", "command": agent_config.server}),
    }
    agent_config.write(".config/opencode/opencode.json", json.dumps(settings))
    command = [
        _installed("opencode-linux-x64/bin/opencode"),
        "run",
        "--model",
        f"mock/{agent_config.model}",
        agent_config.task,
    ]
    env_flags = ["AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "MODELS_FETCH"]
    # With a plugin it installs packages for that, which cannot be had here.
    no_retries = {"npm_config_fetch_retries": "0"}
    return Launch(command, {f"OPENCODE_DISABLE_{switch}": "1" for switch in env_flags} | no_retries)


def copilot(agent_config: AgentConfig) -> Launch:
    agent_config.write(".copilot/config.json", "{}")
    env = {
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_MODEL": agent_config.model,
        "COPILOT_OFFLINE": "true",
        "COPILOT_PROVIDER_API_KEY": API_KEY,
    }
    return Launch([_installed("@github/copilot-linux-x64/copilot"), "-p", agent_config.task], env)


def _installed(path: str) -> str:
    return str(Path(path_from_env("AGENT_MODULES"), path))
