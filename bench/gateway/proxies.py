"""The two proxies that are compared."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.gateway.requests import TOKEN
from bench.kit import install
from bench.kit.context import Context
from testkit import procfs
from testkit.nginx import temp_path_directives, user_directive
from testkit.processes import Command, run_server
from testkit.timeouts import wait_until

NGINX = "nginx=1.30.0"
# Connections are kept, on both sides, as freeboard keeps them.
PROXYING = """
upstream behind {{ server 127.0.0.1:{upstream}; keepalive 256; keepalive_requests 1000000000; }}
proxy_http_version 1.1;
proxy_set_header Connection "";
proxy_buffering off;
"""
CONFIGURATION = """
daemon off;
pid {home}/pid;
error_log stderr;
worker_processes {n_workers};
events {{ worker_connections 4096; }}
http {{
    access_log off;
    keepalive_requests 1000000000;
    {settings}
    server {{ listen 127.0.0.1:{port} reuseport backlog=1024; location / {{ {action} }} }}
}}
"""


@dataclass(frozen=True)
class ProxyProcess:
    port: int
    pids: list[int]

    def cpu_seconds(self) -> float:
        return sum(map(procfs.cpu_seconds, self.pids))

    def memory(self) -> int:
        return sum(map(procfs.proportional_bytes, self.pids))


def install_nginx(context: Context) -> Path:
    program = install.from_conda_forge(NGINX) / "nginx"
    context.versions.append(NGINX.replace("=", " "))
    return program


@contextmanager
def freeboard(context: Context, *arguments: str | Path, **settings: str) -> Iterator[ProxyProcess]:
    """Starts a proxy that requires a token, as it would have to on a network."""
    environment = context.new_environment(**settings)
    home = Path(environment["HOME"])
    token_file = home / "token"
    token_file.write_text(TOKEN)
    command: Command = [context.freeboard, *arguments, "--token-file", token_file, "--listen"]
    with run_server(lambda port: [*command, f"127.0.0.1:{port}"], environment, log=home / "log") as server:
        yield ProxyProcess(server.port, [server.process.pid])


@contextmanager
def start_both(context: Context, program: Path, upstream: int) -> Iterator[list[ProxyProcess]]:
    """Starts freeboard, and nginx with a worker for each core, in front of the port `upstream`."""
    n_cores = len(os.sched_getaffinity(0))
    with (
        freeboard(context, "mcp", "--url", f"http://127.0.0.1:{upstream}/mcp") as ours,
        nginx(
            context, program, n_cores, PROXYING.format(upstream=upstream), "proxy_pass http://behind;"
        ) as theirs,
    ):
        yield [ours, theirs]


@contextmanager
def nginx(
    context: Context, program: Path, n_workers: int, settings: str, action: str
) -> Iterator[ProxyProcess]:
    environment = context.new_environment()
    home = Path(environment["HOME"])
    settings += temp_path_directives(home)

    def command(port: int) -> Command:
        text = CONFIGURATION.format(
            home=home, n_workers=n_workers, settings=settings, port=port, action=action
        )
        (home / "nginx.conf").write_text(text + user_directive())
        return [program, "-e", "stderr", "-c", home / "nginx.conf"]

    with run_server(command, environment, log=home / "log") as (port, process):
        master = process.pid
        try:
            _wait_for_workers(master, n_workers)
            yield ProxyProcess(port, [master, *procfs.children(master)])
        finally:
            # Killing the master would leave its workers.
            os.kill(master, signal.SIGTERM)
            _wait_for_workers(master, 0)


def _wait_for_workers(master: int, n_workers: int) -> None:
    wait_until(lambda: len(procfs.children(master)) == n_workers, f"nginx to have {n_workers} workers", 30)
