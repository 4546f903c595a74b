"""Agents on the official SDKs. Each keeps its history in its API's own form, and resends it whole."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import anthropic
import openai
from google import genai
from google.genai import errors, types
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletion

from testkit.provider.conversation import Json
from testkit.provider.mock import API_KEY

SYSTEM = "You audit a harbour's ledger. Be brief."
TOOL = {"name": "read_page", "description": "Reads one page of the ledger."}
PARAMETERS = {"type": "object", "properties": {"page": {"type": "integer"}}, "required": ["page"]}
REQUEST_TIMEOUT = 120

API_ERRORS = (anthropic.APIError, openai.APIError, errors.APIError)


class Answer(NamedTuple):
    text: str
    # The arguments of each call, by its id.
    calls: dict[str, Json]
    prompt_tokens: int


@dataclass
class Agent(ABC):
    model: str
    streams: bool
    thinks: bool = True
    max_output_tokens: int = 1000
    history: list[Any] = field(default_factory=list)

    @abstractmethod
    def connect(self, url: str) -> None:
        """Without retries, which would hide an error, and without the proxy that the environment may name."""

    @abstractmethod
    def ask(self) -> Answer:
        """Sends the history, and adds the answer to it."""

    @abstractmethod
    def add_results(self, results: dict[str, str]) -> None: ...

    def add_user_message(self, text: str) -> None:
        self.history.append({"role": "user", "content": text})


class MessagesAgent(Agent):
    def connect(self, url: str) -> None:
        http_client = anthropic.DefaultHttpxClient(trust_env=False)
        self._client = anthropic.Anthropic(
            base_url=url, api_key=API_KEY, max_retries=0, timeout=REQUEST_TIMEOUT, http_client=http_client
        )

    def ask(self) -> Answer:
        request: Json = {
            "model": self.model,
            "max_tokens": self.max_output_tokens,
            "system": SYSTEM,
            "tools": [TOOL | {"input_schema": PARAMETERS}],
            "messages": self._history_with_cache_marker(),
            "thinking": {"type": "adaptive"} if self.thinks else anthropic.omit,
        }
        message: anthropic.types.Message
        if self.streams:
            with self._client.messages.stream(**request) as stream:
                message = stream.get_final_message()
        else:
            message = self._client.messages.create(**request)
        self.history.append({"role": "assistant", "content": message.content})
        usage = message.usage
        cached = (usage.cache_creation_input_tokens or 0) + (usage.cache_read_input_tokens or 0)
        return Answer(
            "".join(block.text for block in message.content if block.type == "text"),
            {block.id: block.input for block in message.content if block.type == "tool_use"},
            usage.input_tokens + cached,
        )

    def add_results(self, results: dict[str, str]) -> None:
        blocks = [
            {"type": "tool_result", "tool_use_id": key, "content": text} for key, text in results.items()
        ]
        self.history.append({"role": "user", "content": blocks})

    def add_user_message(self, text: str) -> None:
        self.history.append({"role": "user", "content": [{"type": "text", "text": text}]})

    def _history_with_cache_marker(self) -> list[Json]:
        """The cache marker moves to the last block on every turn, as that of Claude Code does."""
        *earlier, last = self.history
        *blocks, final = last["content"]
        return [*earlier, last | {"content": [*blocks, final | {"cache_control": {"type": "ephemeral"}}]}]


class OpenAiAgent(Agent):
    def connect(self, url: str) -> None:
        http_client = openai.DefaultHttpxClient(trust_env=False)
        self._client = openai.OpenAI(
            base_url=f"{url}/v1",
            api_key=API_KEY,
            max_retries=0,
            timeout=REQUEST_TIMEOUT,
            http_client=http_client,
        )


class ChatAgent(OpenAiAgent):
    def ask(self) -> Answer:
        request: Json = {
            "model": self.model,
            "max_completion_tokens": self.max_output_tokens,
            "tools": [{"type": "function", "function": TOOL | {"parameters": PARAMETERS}}],
            "messages": [{"role": "system", "content": SYSTEM}, *self.history],
        }
        completion: ChatCompletion
        if self.streams:
            state = ChatCompletionStreamState[None]()
            request["stream_options"] = {"include_usage": True}
            for chunk in self._client.chat.completions.create(**request, stream=True):
                state.handle_chunk(chunk)
            completion = state.current_completion_snapshot
        else:
            completion = self._client.chat.completions.create(**request)
        message = completion.choices[0].message
        self.history.append(message.to_dict(exclude_none=True))
        assert completion.usage
        functions = [call for call in message.tool_calls or [] if call.type == "function"]
        calls = {call.id: json.loads(call.function.arguments) for call in functions}
        return Answer(message.content or "", calls, completion.usage.prompt_tokens)

    def add_results(self, results: dict[str, str]) -> None:
        self.history += [
            {"role": "tool", "tool_call_id": key, "content": text} for key, text in results.items()
        ]


class ResponsesAgent(OpenAiAgent):
    def ask(self) -> Answer:
        request: Json = {
            "model": self.model,
            "max_output_tokens": self.max_output_tokens,
            "instructions": SYSTEM,
            "tools": [{"type": "function", **TOOL, "parameters": PARAMETERS}],
            "input": self.history,
            "store": False,
            "include": ["reasoning.encrypted_content"] if self.thinks else openai.omit,
        }
        if self.streams:
            events = list(self._client.responses.create(**request, stream=True))
            # A second one would come from a failed attempt, which the client must never see.
            assert [event.type for event in events].count("response.created") == 1
            assert events[-1].type == "response.completed", events[-1]
            response = events[-1].response
        else:
            response = self._client.responses.create(**request)
        self.history += [item.to_dict(exclude_none=True) for item in response.output]
        calls = [item for item in response.output if item.type == "function_call"]
        assert response.usage
        arguments = {call.call_id: json.loads(call.arguments) for call in calls}
        return Answer(response.output_text, arguments, response.usage.input_tokens)

    def add_results(self, results: dict[str, str]) -> None:
        for call_id, text in results.items():
            self.history.append({"type": "function_call_output", "call_id": call_id, "output": text})


class GeminiAgent(Agent):
    def connect(self, url: str) -> None:
        options = types.HttpOptions(
            base_url=url,
            timeout=REQUEST_TIMEOUT * 1000,
            retry_options=types.HttpRetryOptions(attempts=1),
            client_args={"trust_env": False},
        )
        self._client = genai.Client(vertexai=False, api_key=API_KEY, http_options=options)

    def ask(self) -> Answer:
        declaration = types.FunctionDeclaration.model_validate(TOOL | {"parameters_json_schema": PARAMETERS})
        config = types.GenerateContentConfig(
            system_instruction=SYSTEM,
            max_output_tokens=self.max_output_tokens,
            tools=[types.Tool(function_declarations=[declaration])],
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
        )
        request: Json = {"model": self.model, "contents": self.history, "config": config}
        models = self._client.models
        if self.streams:
            chunks = list(models.generate_content_stream(**request))
        else:
            chunks = [models.generate_content(**request)]
        parts = [part for chunk in chunks for part in chunk.parts or []]
        text = "".join(part.text or "" for part in parts)
        text_parts = [types.Part(text=text)] if text else []
        self.history.append(
            types.ModelContent([*text_parts, *(part for part in parts if part.function_call)])
        )
        calls = {call.id or "": call.args or {} for part in parts if (call := part.function_call)}
        usage = chunks[-1].usage_metadata
        assert usage and usage.prompt_token_count
        return Answer(text, calls, usage.prompt_token_count)

    def add_results(self, results: dict[str, str]) -> None:
        responses = [
            types.FunctionResponse(id=call_id, name=TOOL["name"], response={"output": text})
            for call_id, text in results.items()
        ]
        self.history.append(
            types.UserContent([types.Part(function_response=response) for response in responses])
        )

    def add_user_message(self, text: str) -> None:
        self.history.append(types.UserContent(text))


AGENTS: dict[str, type[Agent]] = {
    "anthropic": MessagesAgent,
    "chat": ChatAgent,
    "responses": ResponsesAgent,
    "gemini": GeminiAgent,
}
