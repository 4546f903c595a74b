"""Agents on the official SDKs of Bedrock and Ollama, and on Gemini's inside the envelope of Code Assist."""

import importlib
import json
from typing import Any
from urllib.parse import urlsplit

import anthropic
import httpx2
import ollama
from google import genai
from google.genai import types

from support.sdk_agents import (
    PARAMETERS,
    REQUEST_TIMEOUT,
    SYSTEM,
    TOOL,
    Agent,
    Answer,
    GeminiAgent,
    MessagesAgent,
)
from testkit.http import client
from testkit.provider.conversation import Json
from testkit.provider.events import data_event
from testkit.provider.hosts.bedrock import KEYS, REGION
from testkit.provider.hosts.code_assist import PROJECT
from testkit.provider.mock import API_KEY

# These ship no types.
boto3 = importlib.import_module("boto3")
botocore_config = importlib.import_module("botocore.config")


def bedrock_client(url: str) -> Any:
    config = botocore_config.Config(retries={"total_max_attempts": 1}, proxies={}, defaults_mode="legacy")
    return boto3.client(
        "bedrock-runtime",
        endpoint_url=url,
        region_name=REGION,
        aws_access_key_id=KEYS.id,
        aws_secret_access_key=KEYS.secret,
        aws_session_token=KEYS.session_token,
        config=config,
    )


class ConverseAgent(Agent):
    def connect(self, url: str) -> None:
        self._client = bedrock_client(url)

    def ask(self) -> Answer:
        *earlier, last = self.history
        cache_point = {"cachePoint": {"type": "default"}}
        request = {
            "modelId": self.model,
            "system": [{"text": SYSTEM}],
            "inferenceConfig": {"maxTokens": self.max_output_tokens},
            "toolConfig": {"tools": [{"toolSpec": TOOL | {"inputSchema": {"json": PARAMETERS}}}]},
            "messages": [*earlier, last | {"content": [*last["content"], cache_point]}],
        }
        if self.streams:
            content, usage = _gather(self._client.converse_stream(**request)["stream"])
        else:
            response = self._client.converse(**request)
            content, usage = response["output"]["message"]["content"], response["usage"]
        self.history.append({"role": "assistant", "content": content})
        calls = [block["toolUse"] for block in content if "toolUse" in block]
        return Answer(
            "".join(block.get("text", "") for block in content),
            {call["toolUseId"]: call["input"] for call in calls},
            usage["totalTokens"] - usage["outputTokens"],
        )

    def add_results(self, results: dict[str, str]) -> None:
        blocks = [{"toolUseId": key, "content": [{"text": text}]} for key, text in results.items()]
        self.history.append({"role": "user", "content": [{"toolResult": block} for block in blocks]})

    def add_user_message(self, text: str) -> None:
        self.history.append({"role": "user", "content": [{"text": text}]})


def _gather(stream: Any) -> tuple[list[Json], Json]:
    """The content and the usage of a stream in which each block has one delta."""
    events = list(stream)
    # A second one would come from a failed attempt, which the client must never see.
    assert sum("messageStart" in event for event in events) == 1
    content: list[Json] = []
    for event in events:
        if start := event.get("contentBlockStart"):
            content.append(start["start"])
        elif delta := event.get("contentBlockDelta", {}).get("delta"):
            if "toolUse" in delta:
                content[-1]["toolUse"]["input"] = json.loads(delta["toolUse"]["input"])
            else:
                content.append(delta)
    return content, events[-1]["metadata"]["usage"]


class InvokeAgent(MessagesAgent):
    def login(self) -> Json:
        return {
            "aws_access_key": KEYS.id,
            "aws_secret_key": KEYS.secret,
            "aws_session_token": KEYS.session_token,
        }

    def connect(self, url: str) -> None:
        bedrock: Any = anthropic.AnthropicBedrock(
            base_url=url,
            aws_region=REGION,
            max_retries=0,
            timeout=REQUEST_TIMEOUT,
            http_client=anthropic.DefaultHttpxClient(trust_env=False),
            **self.login(),
        )
        self._client = bedrock


class InvokeWithKeyAgent(InvokeAgent):
    def login(self) -> Json:
        return {"api_key": API_KEY}


class OllamaAgent(Agent):
    window: int | None = None

    def connect(self, url: str) -> None:
        self._client = ollama.Client(url, timeout=REQUEST_TIMEOUT, trust_env=False)

    def ask(self) -> Answer:
        options = ollama.Options(num_ctx=self.window, num_predict=self.max_output_tokens, temperature=0)
        request: Json = {
            "model": self.model,
            "messages": [{"role": "system", "content": SYSTEM}, *self.history],
            "tools": [{"type": "function", "function": TOOL | {"parameters": PARAMETERS}}],
            "options": options,
        }
        chunks = (
            list(self._client.chat(**request, stream=True))
            if self.streams
            else [self._client.chat(**request)]
        )
        text = "".join(chunk.message.content or "" for chunk in chunks)
        calls = [call for chunk in chunks for call in chunk.message.tool_calls or []]
        self.history.append(ollama.Message(role="assistant", content=text, tool_calls=calls))
        arguments = {str(index): dict(call.function.arguments) for index, call in enumerate(calls)}
        return Answer(text, arguments, chunks[-1].prompt_eval_count or 0)

    def add_results(self, results: dict[str, str]) -> None:
        self.history += [
            {"role": "tool", "tool_name": TOOL["name"], "content": text} for text in results.values()
        ]


class CodeAssistAgent(GeminiAgent):
    """No SDK has this route. Gemini CLI too wraps what Gemini's SDK describes."""

    def connect(self, url: str) -> None:
        self._port = urlsplit(url).port or 0
        http_client = httpx2.Client(transport=httpx2.MockTransport(self._send_in_envelope), trust_env=False)
        options = types.HttpOptions(
            base_url=url, retry_options=types.HttpRetryOptions(attempts=1), httpx_client=http_client
        )
        self._client = genai.Client(vertexai=False, api_key=API_KEY, http_options=options)

    def _send_in_envelope(self, request: httpx2.Request) -> httpx2.Response:
        method = request.url.raw_path.decode().rpartition(":")[2]
        envelope = {"model": self.model, "project": PROJECT, "request": json.loads(request.content)}
        headers = {"authorization": f"Bearer {API_KEY}"}
        response = client.request(
            self._port, "POST", f"/v1internal:{method}", headers, json.dumps(envelope).encode()
        )
        answers = [answer.get("response", answer) for answer in map(json.loads, response.payloads())]
        if self.streams and response.status == 200:
            return httpx2.Response(200, content=b"".join(map(data_event, answers)))
        return httpx2.Response(response.status, json=answers[0])
