"""Each way to the benchmarks' own server, as a function that starts it. Every proxy keeps its defaults."""

import json
import shlex
from collections.abc import Callable
from functools import partial

from bench.kit import install, processes
from bench.kit.client import Client
from bench.kit.report import Memory
from bench.kit.rig import SERVER, Rig

CTXTUAL_VERSION = "0.5.0"
FASTMCP_VERSION = "4.2.10"
JMUNCH_VERSION = "0.2.3"
RTK_VERSION = "1.6.0"

Starter = Callable[[], Client]


def resident(proxy: Client) -> Memory:
    """Of a proxy and every child of it but the server."""
    return processes.resident(processes.tree(proxy.pid, apart_from=SERVER))


def direct(rig: Rig) -> Starter:
    return partial(Client, SERVER, rig.new_environment())


def bare_pipes(rig: Rig) -> Starter:
    return partial(Client, ["sh", "-c", f"cat | {shlex.join(map(str, SERVER))} | cat"], rig.new_environment())


def one_more_program(rig: Rig) -> Starter:
    """The least that any wrapper adds: `env` does nothing but start, and become the server."""
    return partial(Client, ["env", *SERVER], rig.new_environment())


def freeboard(rig: Rig) -> Starter:
    return partial(Client, rig.proxy(), rig.new_environment())


def ctxtual(rig: Rig) -> Starter:
    programs = install.from_pypi("ctxtual", f"ctxtual[mcp]=={CTXTUAL_VERSION}", f"fastmcp=={FASTMCP_VERSION}")
    rig.versions.append(f"ctxtual {CTXTUAL_VERSION} on FastMCP {FASTMCP_VERSION}")
    offline = rig.new_environment(FASTMCP_CHECK_FOR_UPDATES="off", FASTMCP_TELEMETRY_MODE="off")
    return partial(Client, [programs / "ctxtual", "wrap", "--", *SERVER], offline)


def jmunch(rig: Rig) -> Starter:
    programs = install.from_pypi("jmunch-mcp", f"jmunch-mcp=={JMUNCH_VERSION}")
    rig.versions.append(f"jmunch-mcp {JMUNCH_VERSION}")
    config, (command, *arguments) = rig.new_folder() / "config.json", map(str, SERVER)
    config.write_text(json.dumps({"upstream": {"command": command, "args": arguments}}))
    return partial(Client, [programs / "jmunch-mcp", "--config", config], rig.new_environment())


def rtk(rig: Rig) -> Starter:
    program = install.from_crates_io("mcp-rtk", RTK_VERSION)
    rig.versions.append(f"mcp-rtk {RTK_VERSION}")
    return partial(Client, [program, "--", *SERVER], rig.new_environment())
