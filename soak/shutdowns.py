"""The faults that end a proxy on stdio. Each gets a process of its own, so that the measured one lives on."""

import asyncio
import signal

from soak.clients import StdioClient
from soak.context import Context, mock_command
from soak.expected_faults import ExpectedFault
from soak.proxy import Proxy
from soak.results import texts_of
from soak.stats import Check
from soak.tool_agent import work_call
from testkit.faults import CRASH_STATUS

KINDS = ("stdio server crashes", "stdio client leaves", "proxy is killed")


async def run_shutdown(context: Context, kind: str, key: int) -> None:
    proxy = await Proxy.start(context, kind, "mcp", "--", *mock_command("mcp_server"))
    client = await StdioClient(proxy, ExpectedFault()).open()
    if kind == "stdio server crashes":
        calls = [client.request("tools/call", work_call(action, key)) for action in ("hang", "hang", "crash")]
        for answer in filter(None, await asyncio.gather(*calls)):
            context.stats.check(Check.CORRECT, "error" in answer, kind, texts_of(client, answer))
        await proxy.expect_exit(CRASH_STATUS)
        return
    await client.request("tools/call", work_call("linger", key))
    if kind == "stdio client leaves":
        await proxy.stop(by_signal=False)
    else:
        proxy.process.kill()
        await proxy.expect_exit(-signal.SIGKILL)
