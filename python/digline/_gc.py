"""Building many objects that are meant to live, without the garbage collector walking them."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


def collect_seldom() -> None:
    """For a process that is ours. By default the collector runs for every 700 new objects."""
    gc.set_threshold(50_000)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Hold the garbage collector off for the block."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
