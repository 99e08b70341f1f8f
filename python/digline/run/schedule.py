"""Keeping several cases in flight."""

import contextvars
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def overlapped(
    submit: Callable[[Item], Future[Result]], items: Iterable[Item], jobs: int
) -> Iterator[tuple[Item, Future[Result]]]:
    """Each item with its future, as soon as that is done.

    An item is submitted only once the caller has dealt with a result and made room for it, so an
    interruption loses at most `jobs` of them.
    """
    finished: SimpleQueue[tuple[Item, Future[Result]]] = SimpleQueue()

    def finish(item: Item, future: Future[Result]) -> None:
        finished.put((item, future))

    in_flight = 0
    for item in items:
        submit(item).add_done_callback(partial(finish, item))
        in_flight += 1
        if in_flight == jobs:
            yield finished.get()
            in_flight -= 1
    for _ in range(in_flight):
        yield finished.get()


class Threads(Generic[Item, Result]):
    """Up to `count` threads that apply one function.

    Unlike those of a `ThreadPoolExecutor`, they are not joined at exit, where a call that hangs
    would outlast Ctrl-C.
    """

    def __init__(self, function: Callable[[Item], Result], count: int) -> None:
        self._function = function
        self._count = count
        self._started = 0
        self._inbox: SimpleQueue[tuple[Item, Future[Result]] | None] = SimpleQueue()

    def submit(self, item: Item) -> Future[Result]:
        future: Future[Result] = Future()
        self._inbox.put((item, future))
        if self._started < self._count:
            self._started += 1
            context = contextvars.copy_context()
            threading.Thread(target=context.run, args=(self._work,), daemon=True).start()
        return future

    def close(self) -> None:
        """Let each thread end when its item is done."""
        for _ in range(self._started):
            self._inbox.put(None)

    def _work(self) -> None:
        for item, future in iter(self._inbox.get, None):
            try:
                future.set_result(self._function(item))
            except BaseException as error:
                future.set_exception(error)
