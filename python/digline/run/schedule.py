"""Keeping several cases in flight."""

import contextvars
import threading
from collections.abc import Callable, Iterable, Iterator
from queue import SimpleQueue
from typing import TypeAlias, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

Outcome: TypeAlias = tuple[Result] | BaseException
"""What a function returned, or what it raised, on its way to another thread."""


def outcome_of(function: Callable[[Item], Result], item: Item) -> Outcome[Result]:
    try:
        return (function(item),)
    except BaseException as error:
        return error


def result_of(outcome: Outcome[Result]) -> Result:
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome[0]


def overlapped(
    start: Callable[[Item], None], finished: SimpleQueue[Result], items: Iterable[Item], jobs: int
) -> Iterator[Result]:
    """What comes to `finished` for each item that is started, `jobs` at a time.

    An item starts only once the caller has dealt with a result and made room for it, so an
    interruption loses at most `jobs` of them.
    """
    in_flight = 0
    for item in items:
        start(item)
        in_flight += 1
        if in_flight == jobs:
            yield finished.get()
            in_flight -= 1
    for _ in range(in_flight):
        yield finished.get()


def on_threads(
    function: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> Iterator[Result]:
    """The function's result for each item, as it comes.

    Unlike those of a `ThreadPoolExecutor`, these threads are not joined at exit, where a call that
    hangs would outlast Ctrl-C.
    """
    waiting: SimpleQueue[Item | None] = SimpleQueue()
    finished: SimpleQueue[Outcome[Result]] = SimpleQueue()
    threads: list[threading.Thread] = []

    def work() -> None:
        while (item := waiting.get()) is not None:
            finished.put(outcome_of(function, item))

    def start(item: Item) -> None:
        waiting.put(item)
        if len(threads) < jobs:
            threads.append(in_background(work))

    try:
        yield from map(result_of, overlapped(start, finished, items, jobs))
    finally:
        for _ in threads:
            waiting.put(None)


def in_background(function: Callable[[], None]) -> threading.Thread:
    """Start a thread, in a copy of this context, that the process will not wait for."""
    thread = threading.Thread(target=contextvars.copy_context().run, args=(function,), daemon=True)
    thread.start()
    return thread
