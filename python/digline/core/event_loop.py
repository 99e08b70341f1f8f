"""The one background loop for users' coroutines: an async client is bound to its first loop."""

import asyncio
import os
import threading
from collections.abc import Awaitable
from functools import cache
from typing import TypeVar

T = TypeVar("T")

_starting = threading.Lock()
_here = threading.local()


def run_to_end(awaitable: Awaitable[T]) -> T:
    """Await on the shared loop, in a copy of the caller's context, and block until it is done."""
    # A coroutine that calls plain code that comes back here blocks its loop, and needs another.
    depth = getattr(_here, "depth", -1) + 1
    with _starting:
        loop = _loop(os.getpid(), depth)
    future = asyncio.run_coroutine_threadsafe(_outcome(awaitable), loop)
    try:
        outcome = future.result()
    finally:
        future.cancel()
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome[0]


async def _outcome(awaitable: Awaitable[T]) -> tuple[T] | BaseException:
    try:
        return (await awaitable,)
    except (SystemExit, KeyboardInterrupt) as stop:
        return stop  # Raised here, these two would end the loop for everyone.


@cache
def _loop(process: int, depth: int) -> asyncio.AbstractEventLoop:
    """A running loop. It is kept by `process` because a forked child has none of our threads."""
    loop = asyncio.new_event_loop()

    def serve() -> None:
        _here.depth = depth
        loop.run_forever()

    threading.Thread(target=serve, name="digline-coroutines", daemon=True).start()
    return loop
