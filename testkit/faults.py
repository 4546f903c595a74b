"""Fault injection for mock servers. A request names the fault that it wants, so the client's seed decides."""

import os
import signal
import threading
import time
from collections.abc import Callable

from testkit.http.messages import EventStream, RawResponse, Request, Response, sse_head
from testkit.http.server import Handler, HttpServer

CRASH_STATUS = 7
# "stall" delays one response, and "freeze" all of them.
STALL_SECONDS = 0.1
FREEZE_SECONDS = 0.2
# More than the system buffers for a client that does not read, in fewer messages than get it cut off.
FLOOD = ["x" * (128 << 10)] * 48
NOISE = [b"warming up", b"\xff\xfe\x00\x1b[31m", b'{"unclosed": [', b"[" * 5000, b"42"]
# After each of these the connection is closed.
BROKEN_RESPONSES = {
    "not http": b"\x00\xffSSH-2.0\r\n\r\n",
    "error page": Response(
        500, b"<h1>Oops</h1>", {"content-type": "text/html", "connection": "close"}
    ).encode(),
    "truncated stream": sse_head() + b'40\r\ndata: {"jsonrpc":',
    "truncated body": Response(200, b'{"jsonrpc":"2.0","result":{}}').encode()[:-9],
}
# Only the proxy ends these, so one that it forgets shows among its file descriptors.
HANGING_RESPONSES = {"hang": b"", "hang in stream": sse_head()}

_freeze_lock = threading.Lock()


def inject_process_fault(fault: str) -> None:
    """Applies the faults that do not depend on the transport. Call it before every response."""
    if fault == "stall":
        time.sleep(STALL_SECONDS)
    with _freeze_lock:
        if fault == "freeze":
            time.sleep(FREEZE_SECONDS)
        elif fault == "crash":
            os._exit(CRASH_STATUS)


def serve_with_faults(port: int, handler: Handler, fault_of: Callable[[Request], str]) -> None:
    """Serves forever on a port that the parent has reserved, and prints a line once it listens.

    SIGUSR1 closes the idle connections.
    """

    def handle(request: Request) -> Response | EventStream | RawResponse:
        fault = fault_of(request)
        inject_process_fault(fault)
        if fault in BROKEN_RESPONSES:
            return RawResponse(BROKEN_RESPONSES[fault])
        if fault in HANGING_RESPONSES:
            return RawResponse(HANGING_RESPONSES[fault], hangs=True)
        return handler(request)

    server = HttpServer(handle, port)
    signal.signal(signal.SIGUSR1, lambda *_: server.close_idle_connections())
    print("ready", flush=True)
    server.serve_forever(poll_interval=0.1)
