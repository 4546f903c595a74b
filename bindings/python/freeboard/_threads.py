"""Runs blocking work off the event loop. asyncio is imported late, because it is slow to import."""

from __future__ import annotations

import functools
import os
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import ContextVar, copy_context
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, cast

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from concurrent.futures import Executor

P = ParamSpec("P")
T = TypeVar("T")

_callers_loop: ContextVar[AbstractEventLoop] = ContextVar("freeboard_loop")


@functools.cache
def _executor() -> Executor:
    """Not the loop's own: threads that wait there for a summary would starve the look-up of its host."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(max_workers=32, thread_name_prefix="freeboard")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_executor.cache_clear)


async def off_loop(function: Callable[P, T], *arguments: P.args, **keywords: P.kwargs) -> T:
    import asyncio

    loop = asyncio.get_running_loop()
    context = copy_context()
    context.run(_callers_loop.set, loop)
    return await loop.run_in_executor(_executor(), lambda: context.run(function, *arguments, **keywords))


def wait_for(awaitable: Awaitable[T]) -> T:
    """Blocks until the awaitable is done: on the loop that called `off_loop`, or else on a new one."""
    import asyncio

    async def wait() -> T:
        return await awaitable

    if loop := _callers_loop.get(None):
        return asyncio.run_coroutine_threadsafe(wait(), loop).result()
    # On another thread, because this one may be running a loop.
    return _executor().submit(asyncio.run, wait()).result()


def run_now(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that never waits, so that one piece of code serves sync and async callers."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return cast(T, done.value)
    coroutine.close()
    raise RuntimeError("a synchronous call tried to wait")
