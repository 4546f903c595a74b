"""`freeboard llm -- AGENT` finds the provider in each agent's own settings, and is not gone around."""

import json

import pytest

from agents import setups
from agents.runner import run_behind_proxy
from agents.shell_trial import run_until
from testkit.http.server import serve_http
from testkit.processes import path_from_env
from testkit.provider.conversation import Reply
from testkit.provider.hosts import bedrock
from testkit.provider.mock import API_KEY, MockProvider

ANSWER = "It came through."


def edit_json(config, name, change):
    path = config.home / name
    settings = json.loads(path.read_text()) if path.exists() else {}
    change(settings)
    config.write(name, json.dumps(settings))


def claude_with_settings(config, url):
    launch = setups.claude_code(config._replace(model="claude-fable-5-2"))
    config.write(".claude/settings.json", json.dumps({"env": {"ANTHROPIC_BASE_URL": url}}))
    return launch


def claude_with_settings_flag(config, url):
    launch = setups.claude_code(config._replace(model="claude-fable-5-2"))
    settings = {"env": {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": launch.env.pop("ANTHROPIC_API_KEY")}}
    return launch._replace(command=[*launch.command, "--settings", json.dumps(settings)])


def codex_with(settings):
    def setup(config, url):
        launch = setups.codex(config)
        path = config.home / ".codex/config.toml"
        path.write_text(f"{path.read_text()}\n{settings.format(url=url)}")
        return launch

    return setup


def codex_with_flag(config, url):
    launch = setups.codex(config)
    return launch._replace(command=[*launch.command, "-c", f'openai_base_url="{url}/v1"'])


def gemini_with_key_alone(config, url):
    launch = setups.gemini_cli(config._replace(model="gemini-3.8-flash"))
    edit_json(config, ".gemini/settings.json", lambda settings: settings.pop("security"))
    config.write(".gemini/.env", f'GOOGLE_GEMINI_BASE_URL="{url}"\n')
    return launch


def gemini_on_vertex(config, url):
    launch = setups.gemini_cli(config._replace(model="gemini-3.8-flash"))
    edit_json(config, ".gemini/settings.json", lambda settings: settings.pop("security"))
    del launch.env["GEMINI_API_KEY"]
    vertex = {"GOOGLE_GENAI_USE_VERTEXAI": "true", "GOOGLE_API_KEY": API_KEY, "GOOGLE_VERTEX_BASE_URL": url}
    return launch._replace(env=launch.env | vertex)


def opencode_with_settings(config, url):
    launch = setups.opencode(config)

    def change(settings):
        settings["model"] = f"mock/{config.model}"
        settings["provider"]["mock"]["options"]["baseURL"] = f"{url}/v1"

    edit_json(config, ".config/opencode/opencode.json", change)
    return launch._replace(command=[launch.command[0], "run", config.task])


OWN_PROVIDER = """model_provider = "own"
[model_providers.own]
name = "Own"
base_url = "{url}/v1"
env_key = "CODEX_API_KEY"
"""
SETUPS = {
    "claude, settings.json": claude_with_settings,
    "claude, --settings": claude_with_settings_flag,
    "codex, openai_base_url": codex_with('openai_base_url = "{url}/v1"'),
    "codex, model_provider": codex_with(OWN_PROVIDER),
    "codex, -c": codex_with_flag,
    "gemini, a key alone": gemini_with_key_alone,
    "gemini, Vertex": gemini_on_vertex,
    "opencode": opencode_with_settings,
}


@pytest.mark.parametrize("name", SETUPS)
def test_requests_pass_the_proxy_and_reach_the_agents_own_provider(tmp_path, name):
    config = setups.AgentConfig(tmp_path / "home", "house-model", "Say something.", server=[])
    provider = MockProvider(lambda _: Reply(ANSWER))
    with provider.serve() as url:
        status, output, log = run_behind_proxy(SETUPS[name](config, url), config.home, ["--window", "900k"])
    assert (status, provider.validation_errors) == (0, []), log[-2000:]
    assert output.strip().endswith(ANSWER)
    assert "no request" not in log


@pytest.mark.parametrize(
    "login", [bedrock.KEYS.env, {"AWS_BEARER_TOKEN_BEDROCK": API_KEY}], ids=["signed", "key"]
)
def test_claude_code_reaches_bedrock(tmp_path, login):
    model = "eu.anthropic.claude-sonnet-4-5-20250929-v1:0"
    config = setups.AgentConfig(tmp_path / "home", model, "Say something.", server=[])
    launch = setups.claude_code(config)
    del launch.env["ANTHROPIC_API_KEY"]
    provider = MockProvider(lambda _: Reply(ANSWER))
    with serve_http(bedrock.Bedrock(provider)) as url:
        cloud = {
            "CLAUDE_CODE_USE_BEDROCK": "1",
            "ANTHROPIC_BEDROCK_BASE_URL": url,
            "AWS_REGION": bedrock.REGION,
        }
        launch.env.update(cloud | login | {"AWS_EC2_METADATA_DISABLED": "true"})
        status, output, log = run_behind_proxy(launch, config.home, [])
    assert (status, provider.validation_errors) == (0, []), log[-2000:]
    assert output.strip().endswith(ANSWER)
    assert "no request" not in log and "is not known" not in log


def test_no_warning_is_written_over_an_agents_screen(tmp_path):
    config = setups.AgentConfig(tmp_path, "house-model", "Say something.", server=[])
    provider = MockProvider(lambda _: Reply(ANSWER))
    with provider.serve() as url:
        launch = opencode_with_settings(config, url)
        command = [path_from_env("FREEBOARD_BIN"), "llm", "--", *launch.command]
        screen = run_until(
            lambda: False, command, launch.env | {"HOME": str(tmp_path)}, tmp_path, on_terminal=True
        )
    assert screen.index(ANSWER) < screen.index("its context window is not known")
