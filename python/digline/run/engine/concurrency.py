"""Concurrency: how many cases run at once, and the threads that run them."""

import contextvars
import inspect
import threading
from collections.abc import Callable, Iterable, Iterator
from queue import SimpleQueue
from typing import NamedTuple, TypeAlias, TypeVar

from digline.core.assertions import innermost
from digline.run.suite import Suite

DEFAULT_JOBS = 8


class Limits(NamedTuple):
    """The cases in flight, the seconds that one call may take, and the USD that a run may spend.

    With `jobs` None, `default_jobs` decides, and code that is not known to bear threads is entered
    by one at a time.
    """

    jobs: int | None = None
    timeout: float | None = None
    max_cost: float | None = None


NO_LIMITS = Limits()


def is_async(function: object) -> bool:
    """Whether this is an `async def`, or an object whose `__call__` is one."""
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


def is_thread_safe(system: object) -> bool:
    """Whether calls to a target, a judge or a check may overlap without anyone having said so."""
    declared = getattr(system, "concurrent", None)
    return declared if isinstance(declared, bool) else is_async(system)


def default_jobs(suite: Suite, target: object) -> int:
    """One for a plain function, which may keep state, and where latency is being measured."""
    if not is_thread_safe(target):
        return 1
    from digline.core.checks.budgets import LatencyBudget

    timed = any(isinstance(innermost(check), LatencyBudget) for check in suite.assertions)
    return 1 if timed else DEFAULT_JOBS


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
