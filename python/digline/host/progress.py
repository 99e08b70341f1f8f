"""A run's progress: a progress bar on a terminal, and elsewhere a plain line now and then."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import timedelta
from typing import TypeAlias

from digline.run.engine.evaluate import Evaluated
from digline.run.engine.runner import Observer
from digline.text import counted

LINE_SECONDS = 10.0


Echo: TypeAlias = Callable[[str], None]
"""Takes a whole line for the person running the suite. It may hold users' text."""

Watch: TypeAlias = Callable[[int], AbstractContextManager[Observer | None]]
"""Given the number of cases to do, gives for the time of the run what to tell of each, and of
each re-ask."""


def unwatched(cases: int) -> AbstractContextManager[None]:
    return nullcontext()


class _Tally:
    def __init__(self, total: int) -> None:
        self.total = total
        self.done = self.errored = self.reasks = self.suspects = 0
        self.spent = 0.0
        self.started = time.monotonic()

    def add(self, evaluated: Evaluated) -> None:
        self.suspects = evaluated.suspects
        if evaluated.reask:
            self.reasks += 1
        elif evaluated.cause != "stopped":
            self.done += 1
            self.errored += bool(evaluated.cause)
        for call in (*evaluated.target_calls, *evaluated.judge_calls):
            if call and call.cost:
                self.spent += call.cost

    def __str__(self) -> str:
        line = f"{self.done}/{self.total} cases, {self.errored} errored, {self.spent:.4f} USD"
        if self.suspects:
            again = f"asking again {counted(self.suspects, 'case')} that came out worse"
            return f"{line}; {again} ({counted(self.reasks, 'call')} so far)"
        if not self.done:
            return line
        left = (time.monotonic() - self.started) / self.done * (self.total - self.done)
        return f"{line}, {timedelta(seconds=round(left))} left"


@contextmanager
def progress(echo: Callable[[str], None], total: int) -> Iterator[Observer]:
    """Show on stderr the cases done, errored and left out of `total`, and what they have cost."""
    tally = _Tally(total)
    if sys.stderr.isatty():
        with _bar(tally):
            yield tally.add
        return
    said_at = tally.started

    def tell(evaluated: Evaluated) -> None:
        nonlocal said_at
        tally.add(evaluated)
        if (now := time.monotonic()) - said_at >= LINE_SECONDS or evaluated.reask == 1:
            said_at = now
            echo(f"digline: {tally}")

    yield tell


@contextmanager
def _bar(tally: _Tally) -> Iterator[None]:
    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    def draw() -> Table:
        row = Table.grid(padding=(0, 1))
        row.add_row(ProgressBar(tally.total, tally.done, width=24), Text(str(tally), no_wrap=True))
        return row

    with Live(console=Console(stderr=True), get_renderable=draw, transient=True):
        yield
