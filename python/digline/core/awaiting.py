"""Awaiting users' coroutines from plain code, on one background event loop.

An async client is bound to its first loop, so all share one. asyncio is imported on first use.
"""

import os
import threading
from collections.abc import Awaitable
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import asyncio
    from queue import SimpleQueue

T = TypeVar("T")

TASK_NAME = "digline-call"

_starting = threading.Lock()
_here = threading.local()


def awaited(value: T | Awaitable[T]) -> T:
    """`value`, or what it gives when awaited. Safe on any thread, and inside a running loop."""
    result: Any = value
    kind: type = type(value)
    return _run_to_end(result) if _is_awaitable(kind) else result  # type: ignore[no-any-return]


@lru_cache
def _is_awaitable(kind: type) -> bool:
    """Cached, since every call and every check asks, and a missing attribute is slow to find."""
    return hasattr(kind, "__await__")


def _run_to_end(awaitable: Awaitable[T]) -> T:
    """Await on the shared loop, in a copy of the caller's context, and block until it is done."""
    from queue import SimpleQueue

    # A coroutine that calls plain code that comes back here blocks its loop, and needs another.
    depth = getattr(_here, "depth", -1) + 1
    with _starting:
        loop = _loop(os.getpid(), depth)
    # A queue, where `run_coroutine_threadsafe` would chain two futures and cost twice as much.
    ended: SimpleQueue[tuple[T] | BaseException] = SimpleQueue()
    tasks: list[asyncio.Task[None]] = []
    loop.call_soon_threadsafe(
        lambda: tasks.append(loop.create_task(_await_into(awaitable, ended), name=TASK_NAME))
    )
    try:
        outcome = ended.get()
    except BaseException:
        loop.call_soon_threadsafe(lambda: tasks[0].cancel())
        raise
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome[0]


async def _await_into(
    awaitable: Awaitable[T], ended: "SimpleQueue[tuple[T] | BaseException]"
) -> None:
    import asyncio
    from concurrent.futures import CancelledError

    try:
        ended.put((await awaitable,))
    except asyncio.CancelledError:
        ended.put(CancelledError())  # This one is an `Exception`, which errors a single call.
    except BaseException as error:
        ended.put(error)  # Raised here, `SystemExit` would end the loop for everyone.


@cache
def _loop(process: int, depth: int) -> "asyncio.AbstractEventLoop":
    """A running loop. It is kept by `process` because a forked child has none of our threads."""
    import asyncio

    loop = asyncio.new_event_loop()

    def serve() -> None:
        _here.depth = depth
        loop.run_forever()

    threading.Thread(target=serve, name="digline-coroutines", daemon=True).start()
    return loop
