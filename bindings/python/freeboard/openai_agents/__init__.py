"""For the OpenAI Agents SDK: `agent, run_config = wrap(agent)`."""

from __future__ import annotations

import copy
import weakref
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from agents import Agent, FunctionTool, Handoff, Model, RunConfig, RunContextWrapper, Tool
from agents.tool import FunctionToolCustomDataContext

from .._capper import read_tool
from .._exchange import Engine
from .._options import Options
from .._threads import off_loop
from ._model import FittedModel, FittedProvider
from ._values import MIN_CHARS, JsonForms

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["wrap"]

Context = TypeVar("Context")


def wrap(
    agent: Agent[Context], run_config: RunConfig | None = None, **options: Unpack[Options]
) -> tuple[Agent[Context], RunConfig]:
    """Gives copies that cap results, have the read tool and fit every request, after a handoff too."""
    wrapper = _Wrapper(options)
    return wrapper.agent(agent), wrapper.config(run_config or RunConfig())


class _Wrapper:
    def __init__(self, options: Options) -> None:
        self._engine = Engine(options, "responses")
        self._forms = JsonForms()
        # By id. The original is kept, so that its id is not used again.
        self._copies: dict[int, tuple[Agent[Any], Agent[Any]]] = {}
        definition = read_tool()
        self._read_tool = FunctionTool(
            definition["name"],
            definition["description"],
            definition["inputSchema"],
            lambda _, arguments: self._engine.capper.aanswer(arguments),
            # A strict schema would make the model give every argument.
            strict_json_schema=False,
        )

    def config(self, config: RunConfig) -> RunConfig:
        model = self._model(config.model) if isinstance(config.model, Model) else config.model
        return replace(config, model=model, model_provider=FittedProvider(config.model_provider, self._model))

    def agent(self, agent: Agent[Any]) -> Agent[Any]:
        if known := self._copies.get(id(agent)):
            return known[1]
        tools = [self._tool(tool) for tool in agent.tools if tool.name != self._read_tool.name]
        clone = agent.clone(tools=[*tools, self._read_tool])
        if isinstance(agent.model, Model):
            clone.model = self._model(agent.model)
        # Before the handoffs, which may lead back here.
        self._copies[id(agent)] = agent, clone
        clone.handoffs = [
            self._handoff(each) if isinstance(each, Handoff) else self.agent(each) for each in agent.handoffs
        ]
        return clone

    def _model(self, model: Model) -> Model:
        return model if isinstance(model, FittedModel) else FittedModel(model, self._engine, self._forms)

    def _handoff(self, handoff: Handoff[Any, Any]) -> Handoff[Any, Any]:
        async def invoke(context: RunContextWrapper[Any], arguments: str) -> Agent[Any]:
            return self.agent(await handoff.on_invoke_handoff(context, arguments))

        clone = copy.copy(handoff)
        clone.on_invoke_handoff = invoke
        # The SDK follows this to find the agents of a run that is resumed.
        reference = getattr(handoff, "_agent_ref", None)
        if reference and isinstance(target := reference(), Agent):
            clone._agent_ref = weakref.ref(self.agent(target))
        return clone

    def _tool(self, tool: Tool) -> Tool:
        """An extractor sees both the value and its text, and changes neither."""
        if not isinstance(tool, FunctionTool):
            return tool
        own_extractor = tool.custom_data_extractor

        async def extract(context: FunctionToolCustomDataContext) -> Any:
            text = context.raw_item.get("output")
            if isinstance(text, str) and len(text) >= MIN_CHARS:
                # Such as a value that holds itself. Its text is capped all the same.
                with suppress(Exception):
                    await off_loop(self._forms.add, text, context.output)
            data = own_extractor(context) if own_extractor else None
            return await data if isinstance(data, Awaitable) else data

        clone = copy.copy(tool)
        clone.custom_data_extractor = extract
        return clone
