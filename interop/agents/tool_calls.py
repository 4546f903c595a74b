"""How a model reaches the MCP server's tools in each agent."""

import json
from collections.abc import Callable
from typing import NamedTuple

from agents.setups import SERVER_NAME
from testkit.provider.conversation import Call, Json


class ToolCallStyle(NamedTuple):
    call: Callable[[str, Json], Call]
    # What has to come before the first step.
    setup_call: Call | None = None
    # For an agent that hides freeboard_read from the proxy, whose notices then suggest a command.
    shell: Callable[[str], Call] | None = None


def _prefixed(prefix: str) -> Callable[[str, Json], Call]:
    return lambda tool, arguments: Call(prefix + tool, arguments)


def _code_mode_call(tool: str, arguments: Json, shown: str) -> Call:
    return Call("exec", {}, input=f"const r = await tools.{tool}({json.dumps(arguments)}); text({shown});")


CLAUDE_CODE = ToolCallStyle(
    _prefixed(f"mcp__{SERVER_NAME}__"),
    setup_call=Call("ToolSearch", {"query": f"select:mcp__{SERVER_NAME}__list_orders"}),
)
CODEX = ToolCallStyle(lambda tool, arguments: Call(tool, arguments, namespace=f"mcp__{SERVER_NAME}"))
CODEX_CODE_MODE = ToolCallStyle(
    lambda tool, arguments: _code_mode_call(
        f"mcp__{SERVER_NAME}__{tool}", arguments, r"r.content.map((block) => block.text).join('\n')"
    ),
    shell=lambda command: _code_mode_call("exec_command", {"cmd": command}, "r.output"),
)
GEMINI_CLI = ToolCallStyle(_prefixed(f"mcp_{SERVER_NAME}_"))
OPENCODE = ToolCallStyle(_prefixed(f"{SERVER_NAME}_"))
