"""`freeboard mcp --listen` beside plain nginx, and what a shared store costs."""

import resource
from collections.abc import Iterator

from bench.gateway import calls, shared_store, streams
from bench.gateway.proxies import install_nginx
from bench.kit.context import Context
from bench.kit.report import Table
from testkit.errors import require

# Both ends of each stream, for each of two proxies, are in this process.
OPEN_FILES = 8192


def run(context: Context) -> Iterator[Table]:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    require(most >= OPEN_FILES, f"this needs {OPEN_FILES} open files, and the hard limit is {most}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, most))
    nginx = install_nginx(context)
    yield calls.measure(context, nginx)
    yield streams.measure(context, nginx)
    yield shared_store.measure(context)
