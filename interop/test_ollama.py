"""A real Ollama server with a small window, with its official SDK. It silently drops what does not fit."""

import subprocess
from urllib.parse import urlsplit

import pytest

from support.conversation import Conversation, ScriptedModel
from support.freeboard import Freeboard
from support.host_agents import OllamaAgent
from testkit.http.recorder import serve_recorder
from testkit.http.server import serve_http
from testkit.loopback import HOST
from testkit.processes import path_from_env, run_server
from testkit.provider.hosts.ollama import Ollama
from testkit.provider.mock import MockProvider

MODEL = "smollm2"
DEFAULT_WINDOW = 1280
QUESTION = "What is the capital of France?"
TRUNCATION = b"truncating input"
TEMPLATE = """{{ if .Tools }}<|im_start|>system
Tools: {{ .Tools }}<|im_end|>
{{ end }}{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}{{ range .ToolCalls }}
<call>{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}</call>{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
"""


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("ollama") / "log"


@pytest.fixture(scope="module")
def server(log):
    program = path_from_env("OLLAMA")
    env = {
        "HOME": str(log.parent),
        "OLLAMA_CONTEXT_LENGTH": str(DEFAULT_WINDOW),
        "OLLAMA_DEBUG": "1",
        "OLLAMA_NO_CLOUD": "1",
    }
    recipe = log.with_name("Modelfile")
    # Its threads spin while they wait for each other, so on a busy machine one is faster than two.
    recipe.write_text(
        f'FROM {path_from_env("LLAMA_MODEL")}\nPARAMETER num_thread 1\nTEMPLATE """{TEMPLATE}"""\n'
    )

    def command(port):
        return ["/usr/bin/env", f"OLLAMA_HOST={HOST}:{port}", program, "serve"]

    with run_server(command, env, "/api/version", log) as running:
        create = [program, "create", MODEL, "--file", recipe]
        subprocess.run(create, env=env | {"OLLAMA_HOST": running.url}, check=True, capture_output=True)
        yield running.url
        # If it were killed, the process that holds the model would stay.
        running.process.terminate()
        running.process.wait(30)


def ask_after_a_long_run(url, streams, window):
    """The model is too small to call tools, so the mock plays the earlier turns."""
    agent = OllamaAgent(MODEL, streams, max_output_tokens=24)
    agent.window = window
    with serve_http(Ollama(MockProvider(ScriptedModel(n_sentences=1)))) as mock:
        Conversation(agent, entries_per_page=4).run(mock, 19)
    agent.add_user_message(QUESTION)
    agent.connect(url)
    return agent.ask()


@pytest.mark.parametrize(
    ("streams", "window"), [(True, 1024), (False, None)], ids=["the request's window", "the server's window"]
)
def test_drops_nothing_behind_the_proxy(server, log, tmp_path, streams, window):
    logged_before = log.stat().st_size
    exchanges = []
    with (
        serve_recorder(urlsplit(server).port, exchanges) as upstream,
        Freeboard(tmp_path).run_llm_proxy(upstream) as url,
    ):
        answer = ask_after_a_long_run(url, streams, window)
    # What a model this small answers depends on the handles in the request, which are random.
    assert answer.text
    assert QUESTION in exchanges[-1].request["messages"][-1]["content"]
    assert 256 < answer.prompt_tokens < (window or DEFAULT_WINDOW)
    assert TRUNCATION not in log.read_bytes()[logged_before:]


def test_drops_messages_silently_without_it(server, log):
    logged_before = log.stat().st_size
    ask_after_a_long_run(server, streams=False, window=256)
    assert TRUNCATION in log.read_bytes()[logged_before:]
