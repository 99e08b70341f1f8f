"""Calling `async def` code from plain code."""

from collections.abc import Awaitable
from typing import TypeVar, cast

T = TypeVar("T")


def settled(value: T | Awaitable[T]) -> T:
    """`value`, or what it gives when awaited. Safe on any thread, and inside a running loop."""
    if not hasattr(type(value), "__await__"):
        return cast("T", value)
    from digline.core.event_loop import run_to_end

    return run_to_end(cast("Awaitable[T]", value))
