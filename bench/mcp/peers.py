"""Each way to the benchmarks' own server, as a function that starts it. Every proxy keeps its defaults."""

import json
import shlex
from collections.abc import Callable
from functools import partial

from bench.kit import install
from bench.kit.client import Client
from bench.kit.context import SERVER_COMMAND, Context
from bench.kit.memory import Memory, process_tree, resident_memory

CTXTUAL_VERSION = "0.5.0"
FASTMCP_VERSION = "4.2.10"
JMUNCH_VERSION = "0.2.3"
RTK_VERSION = "1.6.0"

ClientFactory = Callable[[], Client]


def proxy_memory(proxy: Client) -> Memory:
    """The memory of a proxy and its descendants, without the server."""
    return resident_memory(process_tree(proxy.pid, exclude=SERVER_COMMAND))


def direct(context: Context) -> ClientFactory:
    return partial(Client, SERVER_COMMAND, context.new_environment())


def bare_pipes(context: Context) -> ClientFactory:
    return partial(
        Client, ["sh", "-c", f"cat | {shlex.join(map(str, SERVER_COMMAND))} | cat"], context.new_environment()
    )


def env_wrapper(context: Context) -> ClientFactory:
    """The least that any wrapper adds: `env` does nothing but start, and become the server."""
    return partial(Client, ["env", *SERVER_COMMAND], context.new_environment())


def freeboard(context: Context) -> ClientFactory:
    return partial(Client, context.proxy(), context.new_environment())


def ctxtual(context: Context) -> ClientFactory:
    programs = install.from_pypi("ctxtual", f"ctxtual[mcp]=={CTXTUAL_VERSION}", f"fastmcp=={FASTMCP_VERSION}")
    context.versions.append(f"ctxtual {CTXTUAL_VERSION} on FastMCP {FASTMCP_VERSION}")
    offline = context.new_environment(FASTMCP_CHECK_FOR_UPDATES="off", FASTMCP_TELEMETRY_MODE="off")
    return partial(Client, [programs / "ctxtual", "wrap", "--", *SERVER_COMMAND], offline)


def jmunch(context: Context) -> ClientFactory:
    programs = install.from_pypi("jmunch-mcp", f"jmunch-mcp=={JMUNCH_VERSION}")
    context.versions.append(f"jmunch-mcp {JMUNCH_VERSION}")
    config = context.new_folder() / "config.json"
    (command, *arguments) = map(str, SERVER_COMMAND)
    config.write_text(json.dumps({"upstream": {"command": command, "args": arguments}}))
    return partial(Client, [programs / "jmunch-mcp", "--config", config], context.new_environment())


def rtk(context: Context) -> ClientFactory:
    program = install.from_crates_io("mcp-rtk", RTK_VERSION)
    context.versions.append(f"mcp-rtk {RTK_VERSION}")
    return partial(Client, [program, "--", *SERVER_COMMAND], context.new_environment())
