"""Ports and in-process servers on the loopback interface."""

import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from socketserver import BaseServer

HOST = "127.0.0.1"


def base_url(port: int) -> str:
    return f"http://{HOST}:{port}"


def free_ports(count: int) -> list[int]:
    """Distinct ports for a program that cannot pick its own."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [bound.getsockname()[1] for bound in sockets]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextmanager
def serve_in_thread(server: BaseServer, poll_interval: float = 0.01) -> Iterator[None]:
    """Runs `server` for the length of the block. Leaving the block takes up to `poll_interval` seconds."""
    with server:
        threading.Thread(target=server.serve_forever, args=[poll_interval], daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
