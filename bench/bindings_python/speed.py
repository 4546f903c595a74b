"""Takes one sample for each line of JSON that names it. It runs where the package and LangChain are."""

import functools
import itertools
import json
import sys
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

from bench.kit import mcp_server
from bench.llm.history import MODELS, TASK, History, Json
from bench.llm.provider import count
from bench.llm.trimmers import count_exactly, keep_last
from testkit.errors import require

TOKENS = 150_000
WINDOW = 100_000
N_SMALL_CALLS = 2_000

# Prepares for a request, and gives the work to time. That gives the messages that are left.
Contender = Callable[[Json], Callable[[], list[Any]]]

_serials = itertools.count()


def small(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    for _ in range(N_SMALL_CALLS):
        work()
    return (time.perf_counter() - started) / N_SMALL_CALLS


def fitter() -> Contender:
    ours = import_module("freeboard").Fitter(window=WINDOW)
    return lambda request: lambda: ours.fit(request).request["messages"]


def middleware() -> Contender:
    ours = import_module("freeboard.langchain").FreeboardMiddleware(window=WINDOW)
    library = import_module("langchain.agents.middleware")

    def prepare(request: Json) -> Callable[[], list[Any]]:
        given = library.ModelRequest(
            model=_model(), messages=_in_langchain(request["messages"]), tools=request["tools"]
        )

        return lambda: (
            ours.wrap_model_call(given, lambda fitted: library.ModelResponse(fitted.messages)).result
        )

    return prepare


def trim_messages(*, remembers: bool) -> Contender:
    """Within a call each text is counted once, although its search asks for most of them many times."""

    def prepare(request: Json) -> Callable[[], list[Any]]:
        messages = _in_langchain(request["messages"])
        if not remembers:
            count.cache_clear()
        return lambda: keep_last(messages, WINDOW, token_counter=count_exactly, start_on=("human", "ai"))

    return prepare


def fit(make: Callable[[], Contender], *, is_next: bool) -> float:
    """Each sample has a history that nothing has seen, and starts with nothing counted."""
    history = History(f"number {next(_serials)}", [])
    history.extend(_n_turns() + 1)
    history.turns = [
        [exchange._replace(result=f"{exchange.result}\n{history.name}") for exchange in turn]
        for turn in history.turns
    ]
    count.cache_clear()
    contender = make()
    if is_next:
        contender(history.request("chat", _n_turns()))()
    request = history.request("chat", _n_turns() + is_next)
    work = contender(request)
    started = time.perf_counter()
    left = work()
    seconds = time.perf_counter() - started
    tokens = count_exactly(_in_langchain(left))
    require(WINDOW // 3 < tokens <= WINDOW, f"{tokens:,} tokens were left for a window of {WINDOW:,}")
    require(make not in (fitter, middleware) or TASK in str(left[1]), "freeboard lost the task")
    return seconds


@functools.cache
def _model() -> Any:
    return import_module("langchain_openai").ChatOpenAI(model=MODELS["chat"], api_key="unused")


@functools.cache
def _n_turns() -> int:
    history = History("", [])
    while sum(count(exchange.result) for turn in history.turns for exchange in turn) < TOKENS:
        history.extend(1)
    return len(history.turns)


def _in_langchain(messages: list[Any]) -> list[Any]:
    return list(import_module("langchain_core.messages").convert_to_messages(messages))


def main() -> None:
    capper = import_module("freeboard").Capper()
    value = mcp_server.shipment(1)
    text = json.dumps(value)
    require(capper.cap("ping", text).text is text, "a small result was changed")
    samplers: dict[str, Callable[[], float]] = {
        "small text": lambda: small(lambda: capper.cap("ping", text)),
        "small value": lambda: small(lambda: capper.cap("ping", value)),
        "json.dumps": lambda: small(lambda: json.dumps(value)),
    }
    contenders: dict[str, Callable[[], Contender]] = {
        "Fitter": fitter,
        "middleware": middleware,
        "trim_messages": functools.partial(trim_messages, remembers=False),
        "remembering": functools.partial(trim_messages, remembers=True),
    }
    for name, make in contenders.items():
        samplers[f"{name} first"] = functools.partial(fit, make, is_next=False)
        samplers[f"{name} next"] = functools.partial(fit, make, is_next=True)
    for line in sys.stdin.buffer:
        print(samplers[json.loads(line)](), flush=True)
