"""Bedrock, Ollama's own API, Code Assist and `/responses/compact`, with their SDKs, against strict mocks."""

import json

import anthropic
import openai
import pytest
from botocore.exceptions import ClientError

from support import host_agents
from support.conversation import Conversation, ScriptedModel
from support.freeboard import Freeboard
from support.prompt_checks import assert_essentials_kept, assert_nothing_lost, is_cut, n_prefix_changes
from support.sdk_agents import ResponsesAgent
from support.summaries import asks_for_summary
from testkit.http.server import serve_http
from testkit.provider.conversation import Reply
from testkit.provider.hosts.bedrock import KEYS, Bedrock
from testkit.provider.hosts.code_assist import CodeAssist
from testkit.provider.hosts.ollama import Ollama
from testkit.provider.mock import API_KEY, MockProvider

WINDOW = 8000
# Enough to fill the window three times.
TURNS = 32
CLAUDE = "eu.anthropic.claude-fable-5-2-v1:0"
PROFILE_ARN = "arn:aws:bedrock:eu-west-1:000000000000:application-inference-profile/dummy"
ROUTES = {
    "converse": (host_agents.ConverseAgent, Bedrock, CLAUDE),
    "converse by ARN": (host_agents.ConverseAgent, Bedrock, PROFILE_ARN),
    "invoke": (host_agents.InvokeAgent, Bedrock, CLAUDE),
    "invoke with a key": (host_agents.InvokeWithKeyAgent, Bedrock, CLAUDE),
    "ollama": (host_agents.OllamaAgent, Ollama, "house-model"),
    "code assist": (host_agents.CodeAssistAgent, CodeAssist, "gemini-3.8-flash"),
}

each_route = pytest.mark.parametrize("route", ROUTES)
streaming_and_not = pytest.mark.parametrize("streams", [False, True], ids=["whole", "streamed"])


@pytest.fixture(autouse=True)
def no_real_aws(monkeypatch, tmp_path):
    files = dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], str(tmp_path / "none"))
    for name, value in (KEYS.env | files).items():
        monkeypatch.setenv(name, value)
    for name in ["AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_BEARER_TOKEN_BEDROCK"]:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def provider():
    provider = MockProvider(ScriptedModel(), WINDOW)
    yield provider
    assert provider.validation_errors == []


@pytest.fixture
def freeboard(tmp_path):
    return Freeboard(tmp_path, KEYS.env)


def start(route, streams, provider):
    agent, host, model = ROUTES[route]
    return Conversation(agent(model, streams)), serve_http(host(provider))


@each_route
@streaming_and_not
def test_never_overflows_a_given_window(provider, freeboard, route, streams):
    conversation, host = start(route, streams, provider)
    # Only the usage in the responses can tell the proxy of this.
    provider.token_ratio = 2
    provider.window = 2 * WINDOW
    with host as upstream, freeboard.run_llm_proxy(upstream, "--window", 2 * WINDOW) as url:
        conversation.run(url, TURNS)
    assert provider.overflowed == []
    for n_answers, (turn, answer) in enumerate(zip(provider.accepted, conversation.answers, strict=True)):
        assert_essentials_kept(turn.prompt, conversation, n_answers)
        assert (answer.text, answer.prompt_tokens) == (turn.reply.text, turn.usage.prompt_tokens)
    assert 0 < n_prefix_changes(provider.accepted) <= TURNS // 4
    assert_nothing_lost(provider.accepted[-1].prompt, conversation, TURNS - 1, freeboard)


@each_route
@pytest.mark.parametrize("inside_stream", [False, True], ids=["by status", "inside the stream"])
def test_an_overflow_is_retried_and_its_limit_kept(provider, freeboard, route, inside_stream):
    conversation, host = start(route, inside_stream, provider)
    provider.overflows_inside_streams = inside_stream
    with host as upstream, freeboard.run_llm_proxy(upstream) as url:
        conversation.run(url, TURNS)
    assert len(provider.overflowed) == 1


@each_route
def test_turns_that_go_are_summarized(provider, freeboard, route):
    work = provider.script
    provider.script = lambda prompt: Reply("All adds up.") if asks_for_summary(prompt) else work(prompt)
    conversation, host = start(route, True, provider)
    with host as upstream, freeboard.run_llm_proxy(upstream, "--window", WINDOW, "--summarize") as url:
        conversation.run(url, TURNS)
    assert "All adds up." in "".join(provider.accepted[-1].prompt.texts("user"))


def test_boto3_invokes_claude_and_reads_the_proxys_own_errors(provider, freeboard, tmp_path):
    reply = [{"role": "assistant", "content": "Still at it. " * 500}, {"role": "user", "content": "Go on."}]
    messages = [{"role": "user", "content": "Go."}, *reply * 10]
    body = json.dumps({"anthropic_version": "bedrock-2023-05-31", "max_tokens": 100, "messages": messages})
    with serve_http(Bedrock(provider)) as upstream:
        with freeboard.run_llm_proxy(upstream, "--window", WINDOW) as url:
            client = host_agents.bedrock_client(url)
            assert json.load(client.invoke_model(modelId=CLAUDE, body=body)["body"])["role"] == "assistant"
            assert list(client.invoke_model_with_response_stream(modelId=CLAUDE, body=body)["body"])
        with (
            Freeboard(tmp_path).run_llm_proxy(upstream) as url,
            pytest.raises(ClientError, match=r"AccessDeniedException.*freeboard has no keys"),
        ):
            host_agents.bedrock_client(url).invoke_model(modelId=CLAUDE, body=body)
    assert [is_cut(turn.prompt) for turn in provider.accepted] == [True, True]


def test_the_mock_refuses_a_signature_by_another_secret(provider, tmp_path):
    conversation, host = start("invoke", False, provider)
    with (
        host as upstream,
        Freeboard(tmp_path, KEYS._replace(secret="another-dummy").env).run_llm_proxy(upstream) as url,
    ):
        conversation.run(upstream)
        with pytest.raises(anthropic.PermissionDeniedError, match="signature does not match"):
            conversation.run(url)


def test_a_history_over_the_window_can_be_compacted(provider, freeboard):
    conversation = Conversation(ResponsesAgent("gpt-5", streams=False))
    provider.window = 10 * WINDOW
    with provider.serve() as upstream, freeboard.run_llm_proxy(upstream, "--window", WINDOW) as url:
        conversation.run(upstream, TURNS)
        provider.window = WINDOW
        http_client = openai.DefaultHttpxClient(trust_env=False)
        client = openai.OpenAI(base_url=f"{url}/v1", api_key=API_KEY, max_retries=0, http_client=http_client)
        compacted = client.responses.compact(model="gpt-5", input=conversation.agent.history)
    assert compacted.output[-1].type == "compaction"
    assert is_cut(provider.accepted[-1].prompt) and provider.overflowed == []
