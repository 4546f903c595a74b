"""The task that every agent is given: its tools, and the script that plays the model."""

import base64
import json
import struct
import zlib

from testkit.freeboard import suggested_handle
from testkit.provider.conversation import Call, Reply

WINDOW = 16_000
MAX_REPLY = 2_000
SYSTEM = "You keep the books of a harbour."
TASK = "Go through the ledger, and tell me what the orders add up to."
MODELS = {"anthropic": "claude-fable-5-2", "chat": "gpt-4o", "responses": "gpt-6.1-sol"}
MARKER = {"type": "ephemeral"}
THINKING = {"type": "adaptive"}
PORTS = ["Bergen", "Gdańsk", "Kōbe", "Valparaíso", "青岛"]
ORDERS = [{"id": n, "port": PORTS[n % 5], "amount": n * 7919 % 997, "paid": n % 3 == 0} for n in range(1000)]
TOTAL = sum(order["amount"] for order in ORDERS)


def png(shade):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", 64, 64, 8, 0, 0, 0, 0)
    pixels = zlib.compress((b"\0" + bytes([shade]) * 64) * 64)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


# One comes with the task, and the other from a tool.
PHOTO, SCAN = png(40), png(200)


def encoded(image):
    return base64.b64encode(image).decode()


def data_url(image):
    return f"data:image/png;base64,{encoded(image)}"


def list_orders() -> list[dict]:
    """Lists every order."""
    return ORDERS


def get_page(page: int) -> str:
    """Gives a page of the ledger."""
    entries = [
        {"entry": f"{page}-{n}", "from": PORTS[n % 5], "fee": page * n * 7919 % 9973} for n in range(20)
    ]
    return json.dumps({"page": page, "entries": entries}, ensure_ascii=False)


class Accountant:
    """Reads pages, and late in the run lists the orders and has freeboard add them up.

    Its remarks are so long that stubs alone free too few tokens, and turns must go.
    """

    def __init__(self, n_steps=60, *, scans=False, n_remarks=22):
        self.n_steps = n_steps
        self.scan_step = 2 if scans else None
        self.orders_step = n_steps - 5
        self.pages = []
        self.view = self.total = None
        self._n_remarks = n_remarks
        self._step = 0

    def __call__(self, prompt):
        self._step += 1
        step = self._step
        text = " ".join(f"In step {step}, berth {berth} adds up." for berth in range(self._n_remarks))
        if step == self.orders_step:
            return Reply(text, (Call("list_orders", {}),))
        if step == self.orders_step + 1:
            self.view = prompt.texts("result")[-1]
            assert "freeboard_read" in [part.name for part in prompt.parts if part.kind == "tool"]
            query = {"handle": suggested_handle(self.view), "jq": "map(.amount) | add"}
            return Reply(text, (Call("freeboard_read", query),))
        if step == self.orders_step + 2:
            self.total = prompt.texts("result")[-1]
        if step == self.n_steps:
            return Reply(f"The total is {self.total}.")
        if step == self.scan_step:
            return Reply(text, (Call("scan", {}),))
        pages = [2 * step, 2 * step + 1] if step % 3 == 0 else [2 * step]
        self.pages += pages
        return Reply(text, tuple(Call("get_page", {"page": page}) for page in pages))
