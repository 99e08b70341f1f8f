"""Concurrency: how many cases run at once, the threads that run them, and calls' time limits."""

import contextvars
import inspect
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from queue import Empty, SimpleQueue
from typing import NamedTuple, TypeAlias, TypeVar

from digline.core.assertions import needs
from digline.run.suite import Suite

DEFAULT_JOBS = 8


class Limits(NamedTuple):
    """A run's `--jobs`, `--timeout` and `--max-cost`.

    `jobs` is the number of cases in flight. One case's samples and checks run one after another.
    With None, plain judges and your own checks are entered by one thread at a time. Coroutines all
    run on one event loop, so one async client can serve them, and a call that blocks inside one
    holds up the rest. Code that works on one thread only, such as a `sqlite3` connection opened at
    import, is run one case at a time, with a note. If that cannot help, the run stops and asks for
    `--jobs 1`.

    `timeout` is the seconds that one call may take. A late call errors its case or, for a judge,
    its verdict. A coroutine is cancelled. With one job a plain function is interrupted on the main
    thread, as by Ctrl-C; with more, or on Windows, it is left behind on a thread of its own. HTTP
    and provider calls apply the limit to each attempt, as your code can with `call_timeout`.

    `max_cost` is the USD that the run may spend. A reply is billed before it is read, so one that
    errors its case counts too. An attempt that timed out counts as the most that its prompt and
    `max_tokens` can cost, and no less than the dearest call; if neither is known, the run stops. A
    case that is stopped between two calls starts afresh on resuming, unless its answers were
    recorded. On a cluster the bill can pass the cap by one case for each job.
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
    timed = any(needs(check, "latency_ms") for check in suite.assertions)
    return DEFAULT_JOBS if is_thread_safe(target) and not timed else 1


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


class CallTimeoutError(TimeoutError):
    """A call was given up on. It goes on if it was `left_behind` on a thread."""

    def __init__(self, limit: float, left_behind: threading.Thread | None = None) -> None:
        super().__init__(f"no answer within the --timeout of {limit:g} s")
        self.left_behind = left_behind


class _Interrupt(BaseException):
    """Raised inside a late call. As no `Exception`, it gets past the call's own retry loop."""


_SECONDS_TO_CLEAN_UP = 1.0


def can_interrupt() -> bool:
    """Whether a signal can stop a call on this thread: on the main one, except on Windows."""
    return hasattr(signal, "pthread_kill") and threading.current_thread() is threading.main_thread()


def within_limit(
    function: Callable[[Item], Result], item: Item, seconds: float, waived: Callable[[], bool]
) -> Result:
    """The plain function's result. Raises `CallTimeoutError` if it is late, unless `waived()`."""
    call = _interrupted_if_late if can_interrupt() else _abandoned_if_late
    return call(function, item, min(seconds, threading.TIMEOUT_MAX), waived)


def _interrupted_if_late(
    function: Callable[[Item], Result], item: Item, seconds: float, waived: Callable[[], bool]
) -> Result:
    """Call on this thread, where the function's connections, event loop and thread-locals are."""
    caller, ended = threading.get_ident(), threading.Event()
    running = late = False

    def watch() -> None:
        nonlocal late
        while not ended.wait(_SECONDS_TO_CLEAN_UP if late else seconds) and not waived():
            late = True
            # Not SIGALRM, which the function may use itself. A stray SIGURG is ignored.
            signal.pthread_kill(caller, signal.SIGURG)

    def interrupt(*_: object) -> None:
        if running and late:
            raise _Interrupt

    previous = signal.signal(signal.SIGURG, interrupt)
    watchdog = in_background(watch)
    try:
        running = True
        outcome = outcome_of(function, item)
    except _Interrupt as error:  # It came just as the function returned.
        outcome = error
    finally:
        running = False
        ended.set()
        watchdog.join()
        signal.signal(signal.SIGURG, previous or signal.SIG_DFL)
    if late and not isinstance(outcome, KeyboardInterrupt | SystemExit):
        raise CallTimeoutError(seconds)
    return result_of(outcome)


def _abandoned_if_late(
    function: Callable[[Item], Result], item: Item, seconds: float, waived: Callable[[], bool]
) -> Result:
    """Call on a thread of its own, which can be left behind."""
    ended: SimpleQueue[Outcome[Result]] = SimpleQueue()
    thread = in_background(lambda: ended.put(outcome_of(function, item)))
    try:
        outcome = ended.get(timeout=seconds)
    except Empty:
        if not waived():
            raise CallTimeoutError(seconds, thread) from None
        outcome = ended.get()
    return result_of(outcome)
