"""A model that fits each request before the model within it gets it."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, NamedTuple

from pydantic_ai import ModelMessage, ModelResponse, ModelSettings, RunContext, SystemPromptPart
from pydantic_ai.exceptions import ModelAPIError
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel

from .. import _native
from .._exchange import Engine, Exchange, Plan
from .._fitter import report_of
from .._projection import Projection, function_tool
from ._messages import Unit, Units, gather, split

Request = tuple[list[ModelMessage], ModelSettings | None, ModelRequestParameters]


class Overflow(NamedTuple):
    """One that came inside a stream. The stream has been handed on by then, so the agent has to ask again."""

    error: Exception
    model: Model
    exchange: Exchange[Request]


class FittedModel(WrapperModel):
    def __init__(self, wrapped: Model, engine: Engine, overflows: list[Overflow]) -> None:
        super().__init__(wrapped)
        self._engine = engine
        self._overflows = overflows

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        exchange = Exchange((messages, model_settings, model_request_parameters), self._plan)
        response = await exchange.send(lambda request: self.wrapped.request(*request))
        await exchange.record_usage(response.usage.input_tokens)
        return response

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        exchange = Exchange((messages, model_settings, model_request_parameters), self._plan)
        if self._overflows and (overflow := self._overflows.pop()).model is self.wrapped:
            exchange = overflow.exchange
        async with AsyncExitStack() as stack:
            stream = await exchange.send(
                lambda request: stack.enter_async_context(self.wrapped.request_stream(*request, run_context))
            )
            try:
                yield stream
            except ModelAPIError as error:
                if await exchange.shrink_after(error):
                    self._overflows.append(Overflow(error, self.wrapped, exchange))
                raise
        await exchange.record_usage(stream.usage.input_tokens)

    def _plan(self, request: Request) -> Plan[Request]:
        messages, settings, parameters = request
        instructions = [Unit(SystemPromptPart(part.content)) for part in parameters.instruction_parts or []]
        projection = Projection(Units(), [*instructions, *split(messages)])
        tools = [
            function_tool(tool.name, tool.description, tool.parameters_json_schema)
            for tool in parameters.declared_tool_defs.values()
            if parameters.visibility_of(tool.name) == "visible" or tool.name in parameters.revealed_tool_names
        ]
        if output := parameters.output_object:
            tools.append(function_tool(output.name or "output", output.description, output.json_schema))
        limit = (settings or {}).get("max_tokens") or (self.settings or {}).get("max_tokens")

        def apply(fitted: _native.Fitted) -> Request:
            cut = gather(projection.apply(fitted)[len(instructions) :])
            if lower := report_of(fitted).reply_limit:
                return cut, {**(settings or {}), "max_tokens": lower}, parameters
            return cut, settings, parameters

        return self._engine.fitter(self.base_url).fit(projection.body(self.model_name, limit, tools)), apply
