"""For Pydantic AI: `Agent(model, capabilities=[Freeboard()])`."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

from pydantic_ai import FunctionToolset, ModelResponse, RetryModelRequest, RunContext, Tool
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.models import Model, ModelRequestContext

from .._capper import read_tool
from .._exchange import Engine
from .._options import Options
from ._model import FittedModel, Overflow

if TYPE_CHECKING:
    import copy
from typing_extensions import Unpack

__all__ = ["Freeboard"]


class Freeboard(AbstractCapability[Any]):
    """Caps results, adds the read tool and fits every request."""

    def __init__(self, **options: Unpack[Options]) -> None:
        self._engine = Engine(options, "chat")
        self.capper = self._engine.capper
        # Only the copy for a run has these.
        self._overflows: list[Overflow] | None = None

    async def for_run(self, ctx: RunContext[Any]) -> Freeboard:
        clone = copy.copy(self)
        clone._overflows = []
        return clone

    def get_ordering(self) -> CapabilityOrdering:
        # Other capabilities get the whole history, and what they add is counted.
        return CapabilityOrdering(position="innermost")

    def get_toolset(self) -> FunctionToolset[Any]:
        async def read(**arguments: object) -> str:
            return await self.capper.aanswer(arguments)

        definition = read_tool()
        tool = Tool.from_schema(
            read, definition["name"], definition["description"], definition["inputSchema"]
        )
        # A strict schema would make the model give every argument.
        tool.strict = False
        return FunctionToolset([tool], id="freeboard")

    def get_wrapper_model(self, model: Model) -> Model:
        return FittedModel(model, self._engine, [] if self._overflows is None else self._overflows)

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        if self._overflows and self._overflows[-1].error is error:
            raise RetryModelRequest
        raise error
