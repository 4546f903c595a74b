"""A TCP fault proxy, which takes a service down and brings it back without a restart."""

import select
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

from testkit.loopback import HOST, serve_in_thread


class TcpFaultProxy(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, upstream_port: int) -> None:
        super().__init__((HOST, 0), _Forwarder)
        self.port: int = self.server_address[1]
        self.upstream_port = upstream_port
        # While false, each connection is dropped at its next byte.
        self.is_up = True


class _Forwarder(BaseRequestHandler):
    server: TcpFaultProxy

    def handle(self) -> None:
        address = (HOST, self.server.upstream_port)
        with suppress(ConnectionError), socket.create_connection(address) as upstream:
            destinations = {self.request: upstream, upstream: self.request}
            for source in destinations:
                source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            while True:
                readable, _, _ = select.select(list(destinations), [], [])
                for source in readable:
                    data = source.recv(1 << 16)
                    if not data or not self.server.is_up:
                        return
                    destinations[source].sendall(data)


@contextmanager
def serve_tcp_proxy(upstream_port: int) -> Iterator[TcpFaultProxy]:
    proxy = TcpFaultProxy(upstream_port)
    with serve_in_thread(proxy):
        yield proxy
