"""The five long-lived proxies, each with its server, its agents and its mix of calls."""

from collections.abc import Callable
from dataclasses import dataclass

from soak.clients import HttpClient, StdioClient
from soak.context import Context, mock_command
from soak.expected_faults import ExpectedFault
from soak.llm_agent import LlmAgent
from soak.proxy import LISTEN_ON_ANY_PORT, Proxy
from soak.tool_agent import ToolAgent
from soak.upstream import Upstream
from testkit.faults import BROKEN_RESPONSES
from testkit.processes import Command

AGENTS_PER_SCENARIO = 4
# How many calls in 10,000 have each action. The rest are small.
COMMON_MIX = {"stall": 50, "freeze": 5, "noise": 50, "flood": 5}
TOOL_MIX = COMMON_MIX | {"large": 400, "list": 50, "cancel": 100, "truncated": 30}
HTTP_FAULT_MIX = dict.fromkeys(BROKEN_RESPONSES, 15) | {"crash": 5}

Agent = ToolAgent | LlmAgent


@dataclass
class Scenario:
    proxy: Proxy
    upstream: Upstream | None
    # Its fraction of all calls.
    share: float
    mix: dict[str, int]
    new_agent: Callable[[int], Agent]
    listens: bool

    async def stop(self) -> None:
        await self.proxy.stop(by_signal=self.listens)
        if self.upstream:
            await self.upstream.stop()


def server_arguments(upstream: Upstream | None) -> Command:
    return ["--url", f"{upstream.url}/mcp"] if upstream else ["--", *mock_command("mcp_server")]


async def start_stdio_scenario(
    context: Context, name: str, upstream: Upstream | None, share: float
) -> tuple[Scenario, StdioClient]:
    proxy = await Proxy.start(context, name, "mcp", *server_arguments(upstream))
    client = await StdioClient(proxy, upstream.down if upstream else ExpectedFault()).open()
    mix = TOOL_MIX | HTTP_FAULT_MIX if upstream else TOOL_MIX

    def new_agent(_: int) -> Agent:
        return ToolAgent(client, context.disk, upstream)

    return Scenario(proxy, upstream, share, mix, new_agent, listens=False), client


async def start_gateway_scenario(
    context: Context, name: str, upstream: Upstream | None, share: float
) -> Scenario:
    proxy = await Proxy.start(context, name, "mcp", *LISTEN_ON_ANY_PORT, *server_arguments(upstream))
    port = await proxy.port()

    def new_agent(number: int) -> Agent:
        # Without an upstream, each agent has a server process to itself.
        down = upstream.down if upstream else ExpectedFault()
        return ToolAgent(HttpClient(proxy, down, port, is_stateless=number == 0), context.disk, upstream)

    mix = TOOL_MIX | {"abandon": 10} | (HTTP_FAULT_MIX if upstream else {"crash": 10})
    return Scenario(proxy, upstream, share, mix, new_agent, listens=True)


async def start_llm_scenario(context: Context, reader: StdioClient, share: float) -> Scenario:
    provider = await Upstream(context, "provider").start()
    proxy = await Proxy.start(context, "llm", "llm", *LISTEN_ON_ANY_PORT, "--upstream", provider.url)
    port = await proxy.port()
    mix = COMMON_MIX | HTTP_FAULT_MIX | {"turn": 1500, "abandon": 100}

    def new_agent(_: int) -> Agent:
        return LlmAgent(proxy, port, provider, reader)

    return Scenario(proxy, provider, share, mix, new_agent, listens=True)


async def start(context: Context) -> list[Scenario]:
    command, reader = await start_stdio_scenario(context, "mcp -- COMMAND", None, 0.3)
    remote_server = await Upstream(context, "mcp_server").start()
    remote, _ = await start_stdio_scenario(context, "mcp --url", remote_server, 0.2)
    gateway_server = await Upstream(context, "mcp_server").start()
    return [
        command,
        remote,
        await start_gateway_scenario(context, "mcp --listen -- COMMAND", None, 0.15),
        await start_gateway_scenario(context, "mcp --listen --url", gateway_server, 0.15),
        await start_llm_scenario(context, reader, 0.2),
    ]
