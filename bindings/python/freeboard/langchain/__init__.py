"""For LangChain and LangGraph: `create_agent(model, tools, middleware=[FreeboardMiddleware()])`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from .. import _native
from .._capper import Capper, read_tool
from .._exchange import Engine, Exchange, Plan
from .._fitter import report_of
from .._json import Json
from .._options import Options
from .._projection import Projection, function_tool
from .._threads import run_now
from ._messages import Messages

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["FreeboardMiddleware"]

Request = ModelRequest[Any]
Response = ModelResponse[Any]

# Each provider's package has its own names for these.
MODEL_NAMES = ("model_name", "model", "model_id")
BASE_URL_NAMES = ("base_url", "azure_endpoint", "openai_api_base", "anthropic_api_url")
REPLY_LIMIT_NAMES = ("max_completion_tokens", "max_tokens", "max_output_tokens", "num_predict")


class FreeboardMiddleware(AgentMiddleware[Any, Any, Any]):
    """Caps results, adds the read tool and fits every request. Put it last, so that it sees what is sent."""

    def __init__(self, **options: Unpack[Options]) -> None:
        self._engine = Engine(options, "chat")
        self.capper = self._engine.capper
        self.tools = [_read_tool(self.capper)]

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Response:
        async def send(fitted: Request) -> Response:
            return handler(fitted)

        return run_now(_call(Exchange(request, self._plan, is_async=False), send))

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        return await _call(Exchange(request, self._plan), handler)

    def _plan(self, request: Request) -> Plan[Request]:
        system: list[BaseMessage] = [request.system_message] if request.system_message else []
        projection = Projection(Messages(), [*system, *request.messages])
        limit_name, limit = _reply_limit(request)

        def apply(fitted: _native.Fitted) -> Request:
            messages: list[Any] = projection.apply(fitted)[len(system) :]
            cut = request.override(messages=messages)
            lower = report_of(fitted).reply_limit
            if lower is None or limit is None:
                return cut
            if limit_name in request.model_settings:
                return cut.override(model_settings=request.model_settings | {limit_name: lower})
            return cut.override(model=request.model.model_copy(update={limit_name: lower}))

        body = projection.body(_first_text(request.model, MODEL_NAMES), limit, _definitions(request))
        return self._engine.fitter(_first_text(request.model, BASE_URL_NAMES)).fit(body), apply


async def _call(exchange: Exchange[Request], send: Callable[[Request], Awaitable[Response]]) -> Response:
    response = await exchange.send(send)
    reply = next((message for message in response.result if isinstance(message, AIMessage)), None)
    await exchange.record_usage(
        reply.usage_metadata["input_tokens"] if reply and reply.usage_metadata else None
    )
    return response


def _read_tool(capper: Capper) -> BaseTool:
    def read(**arguments: object) -> str:
        return capper.answer(arguments)

    async def aread(**arguments: object) -> str:
        return await capper.aanswer(arguments)

    tool = read_tool()
    return StructuredTool(
        name=tool["name"],
        description=tool["description"],
        args_schema=tool["inputSchema"],
        func=read,
        coroutine=aread,
    )


def _first_text(model: object, names: tuple[str, ...]) -> str:
    values = (getattr(model, name, None) for name in names)
    return next((value for value in values if isinstance(value, str)), "")


def _reply_limit(request: Request) -> tuple[str, int | None]:
    limits = [(name, request.model_settings.get(name)) for name in REPLY_LIMIT_NAMES]
    limits += [(name, getattr(request.model, name, None)) for name in REPLY_LIMIT_NAMES]
    return next(((name, limit) for name, limit in limits if isinstance(limit, int) and limit > 0), ("", None))


def _definitions(request: Request) -> list[Json]:
    """The tools, and the schema of the reply, which costs about what a tool does."""
    tools = [tool if isinstance(tool, dict) else convert_to_openai_tool(tool) for tool in request.tools]
    strategy: Any = request.response_format
    specs = getattr(strategy, "schema_specs", None) or filter(None, [getattr(strategy, "schema_spec", None)])
    return tools + [function_tool(spec.name, spec.description, spec.json_schema) for spec in specs]
