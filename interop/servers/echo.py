"""One tool for each schema in cases/schemas.json. Each returns its arguments as structured content.

It checks nothing, so that the client's validator is the only one.
"""

import json
from pathlib import Path

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

CASES = json.loads((Path(__file__).parents[1] / "cases/schemas.json").read_bytes())


async def list_tools(_context: object, _params: object) -> types.ListToolsResult:
    return types.ListToolsResult(
        tools=[
            types.Tool(name=name, input_schema={"type": "object"}, output_schema=case["schema"])
            for name, case in CASES.items()
        ]
    )


async def call_tool(_context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
    text = types.TextContent(text=json.dumps(params.arguments))
    return types.CallToolResult(content=[text], structured_content=params.arguments)


async def serve() -> None:
    server = Server("echo", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


if __name__ == "__main__":
    anyio.run(serve)
