"""`Capper`, counting and prompts."""

import asyncio
import dataclasses
import datetime
import decimal
import enum
import json
import os
import pickle
import subprocess
import sys
import threading
import time
from pathlib import Path

import freeboard
import pydantic
import pytest

from ledger import ORDERS, TOTAL
from testkit.processes import REPOSITORY
from testkit.provider.mock import count_o200k

SUM = "map(.amount) | add"
LOG = "".join(f"line {n}: all is well\n" for n in range(1, 5001))


@pytest.fixture
def capper():
    return freeboard.Capper(max_tokens=2000)


def test_is_installed_outside_the_checkout_with_its_types():
    folder = Path(freeboard.__file__).parent
    assert REPOSITORY not in folder.parents
    assert (folder / "py.typed").exists() and (folder / "_native.pyi").exists()


def test_importing_it_imports_nothing_slow():
    script = "import sys; before = set(sys.modules); import freeboard; print(*set(sys.modules) - before)"
    imported = set(subprocess.check_output([sys.executable, "-S", "-c", script], text=True).split())
    assert "freeboard._native" in imported
    assert not imported & {"asyncio", "dataclasses", "inspect", "logging", "pathlib", "typing_extensions"}


def test_what_fits_is_untouched_and_not_stored(capper, store):
    text = "pöng \ud800"
    assert capper.cap("ping", text).text is text
    assert asyncio.run(capper.acap("ping", text)).text is text
    assert asyncio.run(capper.acap("ping", "pong")) == ("pong", None, False)
    assert capper.cap("ping", b"pong") == ("pong", None, False)
    assert capper.cap("ping", {"a": [1, None]}) == ('{"a":[1,null]}', None, False)
    assert not [path for path in store.rglob("*") if path.is_file() and b"pong" in path.read_bytes()]


@dataclasses.dataclass
class Order:
    id: int
    port: str
    amount: int
    paid: bool


class OrderModel(pydantic.BaseModel):
    id: int
    port: str
    amount: int
    paid: bool


@pytest.mark.parametrize(
    "result",
    [
        ORDERS,
        json.dumps(ORDERS),
        json.dumps(ORDERS).encode(),
        [Order(**order) for order in ORDERS],
        tuple(OrderModel(**order) for order in ORDERS),
    ],
    ids=["value", "text", "bytes", "dataclasses", "models"],
)
def test_a_large_result_is_a_view_that_can_be_queried(capper, result):
    view = capper.cap("list_orders", result)
    assert view.is_capped and view.text.startswith("[freeboard]") and view.handle in view.text
    assert count_o200k(view.text) <= 2000
    assert capper.read(view.handle, jq=SUM) == str(TOTAL)
    assert json.loads(freeboard.Capper().read_raw(view.handle)) == ORDERS


def test_writes_the_usual_types_as_json(capper):
    color = enum.Enum("Color", {"RED": "red"})
    value = [datetime.date(2026, 1, 2), decimal.Decimal("1.10"), color.RED, {2, 1}, Path("a"), float("nan")]
    assert capper.cap("tool", value).text == '["2026-01-02","1.10","red",[1,2],"a",null]'
    with pytest.raises(TypeError, match="type object"):
        capper.cap("tool", [object()])


def test_bytes_that_are_no_text_are_stored_exactly(capper):
    data = bytes(range(256)) * 400
    assert capper.read_raw(capper.cap("download", data).handle) == data


def test_reads_by_keyword(capper):
    handle = capper.cap("tail", LOG).handle
    assert "line 4321: all is well\nline 4322: all is well" in capper.read(handle, lines="4321-4322")
    found = capper.read(handle, grep="line 77:", context=1, limit=None)
    assert "line 76:" in found and "line 78:" in found and "line 79:" not in found


def test_a_wrong_read_raises_but_the_models_own_gets_advice(capper):
    handle = capper.cap("list_orders", ORDERS).handle
    with pytest.raises(freeboard.ReadError, match="amount") as raised:
        capper.read(handle, jq=".[0].amont")
    assert capper.answer({"handle": handle, "jq": ".[0].amont"}) == str(raised.value)
    assert capper.answer(json.dumps({"handle": handle, "jq": SUM})) == str(TOTAL)
    assert capper.answer("{not JSON").startswith("[freeboard]")
    with pytest.raises(freeboard.ReadError):
        capper.read_raw("a" * 20)


def test_options(tmp_path):
    policies = {"whole": {"exempt": True}, "secret": {"store": False}, "roomy": {"max_tokens": 5000}}
    capper = freeboard.Capper(store=tmp_path / "own", max_tokens=500, tools=policies)
    assert capper.cap("whole", LOG).text is LOG
    assert capper.cap("secret", LOG)[1:] == (None, True)
    assert not capper.cap("roomy", LOG[:10_000]).is_capped
    handle = capper.cap("other", LOG[:10_000]).handle
    assert capper.read_raw(handle) == LOG[:10_000].encode()
    with pytest.raises(freeboard.ReadError):
        freeboard.Capper().read_raw(handle)


@pytest.mark.parametrize(
    "options", [{"max_token": 5}, {"max_tokens": -1}, {"store": object()}, {"tokenizer": "none"}]
)
def test_a_wrong_option_is_refused(options):
    with pytest.raises(freeboard.SettingError):
        freeboard.Capper(**options)


def test_the_read_tool_has_each_apis_form():
    schema = freeboard.read_tool()["inputSchema"]
    assert freeboard.read_tool("chat")["function"]["parameters"] == schema
    assert freeboard.read_tool("responses")["parameters"] == schema
    assert freeboard.read_tool("anthropic")["input_schema"] == schema
    assert set(schema["properties"]) == {"handle", *freeboard._capper.Query.__annotations__}


def test_counts_tokens():
    assert freeboard.count_tokens(LOG) == asyncio.run(freeboard.acount_tokens(LOG)) == count_o200k(LOG)
    assert freeboard.count_tokens("青岛港的集装箱", "cl100k") > freeboard.count_tokens("青岛港的集装箱")


def test_renders_by_priority():
    tree = [
        {"type": "user", "priority": 2, "children": ["Keep me."]},
        {"type": "user", "priority": 1, "label": "log", "children": [LOG]},
    ]
    rendered = asyncio.run(freeboard.arender(tree, 100))
    assert rendered.messages == [{"role": "user", "content": "Keep me."}]
    assert [node["label"] for node in rendered.dropped] == ["log"]
    with pytest.raises(freeboard.TooLargeError) as too_large:
        freeboard.render([tree[1] | {"pin": True}], 100)
    assert pickle.loads(pickle.dumps(too_large.value)).budget == 100
    with pytest.raises(freeboard.PromptError) as invalid:
        freeboard.render([{"type": "usr"}], 100)
    assert invalid.value.path == "tree[0].type"


def large_request():
    return json.dumps({"model": "gpt-4o", "messages": [{"role": "user", "content": LOG * 30}]}).encode()


@pytest.mark.parametrize("work", ["cap", "read", "fit", "count"])
def test_other_threads_run_during_native_work(capper, work):
    text, request, fitter = LOG * 100, large_request(), freeboard.Fitter(window=10_000_000)
    handle = capper.cap("list_orders", ORDERS).handle
    call = {
        "cap": lambda: capper.cap("tail", text),
        "read": lambda: capper.read(handle, jq="[range(100000)] | add"),
        "fit": lambda: fitter.fit(request),
        "count": lambda: freeboard.count_tokens(text),
    }[work]
    ticks, is_done = [], threading.Event()

    def tick():
        while not is_done.wait(0.0002):
            ticks.append(None)

    # From here the GIL passes only where a thread gives it up.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(60)
    thread = threading.Thread(target=tick)
    thread.start()
    try:
        # On a busy machine the other thread may not get a core at once.
        deadline, before = time.monotonic() + 5, len(ticks)
        while len(ticks) == before and time.monotonic() < deadline:
            call()
        assert len(ticks) > before
    finally:
        is_done.set()
        sys.setswitchinterval(interval)
        thread.join()


def test_the_async_twins_leave_the_loop_free(capper):
    class Waits:
        """It can be written only once the loop has run something else."""

        def tolist(self):
            assert has_run.wait(5)
            return ORDERS

    async def use():
        asyncio.get_running_loop().call_soon(has_run.set)
        handle = (await capper.acap("list_orders", Waits())).handle
        assert json.loads(await capper.aread_raw(handle)) == ORDERS
        return await asyncio.gather(
            capper.aread(handle, jq=SUM), capper.aanswer({"handle": handle, "jq": SUM})
        )

    has_run = threading.Event()
    assert asyncio.run(use()) == [str(TOTAL)] * 2


def test_works_in_a_forked_child():
    script = """
import asyncio, os, signal, freeboard
capper = freeboard.Capper()
def total(n):
    view = asyncio.run(capper.acap("numbers", list(range(n))))
    assert capper.read(view.handle, jq="add") == str(sum(range(n)))
total(500_000)
if os.fork() == 0:
    signal.alarm(20)
    total(600_000)
    os._exit(0)
assert os.wait()[1] == 0
total(700_000)
"""
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ, timeout=60)
