"""A model that fits each request before the model within it gets it."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, suppress
from typing import Any, NamedTuple

from agents import (
    AgentOutputSchemaBase,
    FunctionTool,
    Handoff,
    Model,
    ModelProvider,
    ModelResponse,
    ModelSettings,
    Tool,
    TResponseInputItem,
)
from agents.items import TResponseStreamEvent

from .. import _native
from .._exchange import Engine, Exchange, Plan, Refusal
from .._fitter import messages_of, report_of, with_originals
from .._json import Json, write_request
from ._values import JsonForms

OPENING_EVENTS = ("response.created", "response.in_progress")
FAILURE_EVENTS = ("error", "response.error", "response.failed")


class Request(NamedTuple):
    """The first arguments of a model's methods."""

    system_instructions: str | None
    input: str | list[TResponseInputItem]
    model_settings: ModelSettings
    tools: list[Tool]
    output_schema: AgentOutputSchemaBase | None
    handoffs: list[Handoff[Any, Any]]


class FittedModel(Model):
    def __init__(self, wrapped: Model, engine: Engine, forms: JsonForms) -> None:
        self.wrapped = wrapped
        self._engine = engine
        self._forms = forms
        # The base class has defaults for these, which would hide the wrapped model's.
        for name in (
            "close",
            "get_default_model_settings",
            "get_live_input_mode",
            "get_retry_advice",
            "_cleanup_on_run_end",
            "_get_request_settings",
        ):
            if hasattr(wrapped, name):
                setattr(self, name, getattr(wrapped, name))

    def __getattr__(self, name: str) -> Any:
        if name == "wrapped":
            raise AttributeError(name)
        return getattr(self.wrapped, name)

    async def get_response(self, *arguments: Any, **keywords: Any) -> ModelResponse:
        exchange, others = self._exchange(arguments, keywords)
        response = await exchange.send(lambda request: self.wrapped.get_response(*request, **others))
        await exchange.record_usage(response.usage.input_tokens)
        return response

    async def stream_response(self, *arguments: Any, **keywords: Any) -> AsyncIterator[TResponseStreamEvent]:
        exchange, others = self._exchange(arguments, keywords)
        held: list[TResponseStreamEvent] = []
        events: Any = None

        async def open_stream(request: Request) -> None:
            """Holds the opening events back, because an overflow may follow them."""
            nonlocal events
            await stack.aclose()
            held.clear()
            events = self.wrapped.stream_response(*request, **others)
            if hasattr(events, "aclose"):
                stack.push_async_callback(events.aclose)
            async for event in events:
                held.append(event)
                if event.type in FAILURE_EVENTS:
                    raise Refusal(200, write_request(event))
                if event.type not in OPENING_EVENTS:
                    break

        async def all_events() -> AsyncIterator[TResponseStreamEvent]:
            for event in held:
                yield event
            async for event in events:
                yield event

        async with AsyncExitStack() as stack:
            # The wrapped model goes on to raise its own error.
            with suppress(Refusal):
                await exchange.send(open_stream)
            async for event in all_events():
                if event.type == "response.completed":
                    usage = event.response.usage
                    await exchange.record_usage(usage.input_tokens if usage else None)
                yield event

    def _exchange(self, arguments: tuple[Any, ...], keywords: Json) -> tuple[Exchange[Request], Json]:
        """The SDK gives the same arguments now by position and now by name."""
        others = dict(zip((*Request._fields, "tracing"), arguments, strict=False)) | keywords
        request = Request._make([others.pop(name) for name in Request._fields])
        return Exchange(request, lambda request: self._plan(request, others)), others

    def _plan(self, request: Request, others: Json) -> Plan[Request]:
        items: list[Any] = (
            [{"role": "user", "content": request.input}] if isinstance(request.input, str) else request.input
        )
        body = {
            "model": str(getattr(self.wrapped, "model", "")),
            "instructions": request.system_instructions,
            "max_output_tokens": request.model_settings.max_tokens,
            "tools": _definitions(request),
            "truncation": request.model_settings.truncation,
            "previous_response_id": others.get("previous_response_id"),
            "conversation": others.get("conversation_id"),
            "prompt": others.get("prompt"),
            "input": list(map(self._with_json, items)),
        }

        def apply(fitted: _native.Fitted) -> Request:
            written = json.loads(fitted.body() or b"")["input"]
            cut = request._replace(input=with_originals(messages_of(fitted), written, items))
            if lower := report_of(fitted).reply_limit:
                return cut._replace(
                    model_settings=cut.model_settings.resolve(ModelSettings(max_tokens=lower))
                )
            return cut

        given = {key: value for key, value in body.items() if value is not None}
        client = getattr(self.wrapped, "_client", None) or self.wrapped
        return self._engine.fitter(getattr(client, "base_url", None)).fit(write_request(given)), apply

    def _with_json(self, item: Any) -> Any:
        form = self._forms.get(item.get("output")) if isinstance(item, dict) else None
        return item | {"output": form} if form else item


class FittedProvider(ModelProvider):
    def __init__(self, wrapped: ModelProvider, wrap: Callable[[Model], Model]) -> None:
        self.wrapped = wrapped
        self._wrap = wrap

    def __getattr__(self, name: str) -> Any:
        if name == "wrapped":
            raise AttributeError(name)
        return getattr(self.wrapped, name)

    def get_model(self, model_name: str | None) -> Model:
        return self._wrap(self.wrapped.get_model(model_name))

    async def aclose(self) -> None:
        await self.wrapped.aclose()


def _definitions(request: Request) -> list[Json]:
    """The tools, the handoffs, and the schema of the reply, which costs about what a tool does."""

    def function(name: str, description: str, schema: object) -> Json:
        return {"type": "function", "name": name, "description": description, "parameters": schema}

    tools = [
        function(tool.name, tool.description, tool.params_json_schema)
        | ({"defer_loading": True} if tool.defer_loading else {})
        if isinstance(tool, FunctionTool)
        else {"type": tool.name}
        for tool in request.tools
    ]
    tools += [
        function(each.tool_name, each.tool_description, each.input_json_schema) for each in request.handoffs
    ]
    if (output := request.output_schema) and not output.is_plain_text():
        tools.append(function(output.name(), "", output.json_schema()))
    return tools
