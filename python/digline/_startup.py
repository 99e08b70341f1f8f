"""Helpers that keep start-up quick: lazy exports, cheap frozen dataclasses, garbage collection.

Every command executes the user's suite, so a package imports a module only when one of its names
is asked for (PEP 562). `dataclass` compiles six methods for each class, which is a quarter of a
small gate's time, and three of them need no code of their own.
"""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from importlib import import_module
from reprlib import recursive_repr
from typing import Any, TypeVar, dataclass_transform


def lazy_exports(
    package: str, init_file: str
) -> tuple[Callable[[str], object], Callable[[], list[str]], list[str]]:
    """A package's `__getattr__`, `__dir__` and `__all__`, for the names in its `__init__.pyi`."""
    # `ast` would cost every command a millisecond.
    with open(f"{init_file}i", encoding="utf-8") as stub:
        lines = [line.split() for line in stub if line.startswith("from ")]
    homes = {name: module for _, module, _, name, _, _ in lines}

    def get(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        value = getattr(import_module(homes[name]), name)
        setattr(sys.modules[package], name, value)
        return value

    return get, lambda: sorted({*vars(sys.modules[package]), *homes}), sorted(homes)


T = TypeVar("T")


def _compared(value: Any) -> tuple[object, ...]:
    return tuple(getattr(value, each.name) for each in fields(value) if each.compare)


def _eq(self: object, other: object) -> Any:
    return _compared(self) == _compared(other) if type(other) is type(self) else NotImplemented


def _hash(self: object) -> int:
    return hash(_compared(self))


@recursive_repr()
def _repr(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    """As `dataclass(frozen=True)`."""
    for name, method in (("__eq__", _eq), ("__hash__", _hash), ("__repr__", _repr)):
        if name not in vars(cls):
            setattr(cls, name, method)
    return dataclass(frozen=True, eq=False, repr=False)(cls)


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


@contextmanager
def long_lived() -> Iterator[None]:
    """For a block that makes many objects to keep. No collection walks them until `gc.unfreeze`.

    Whatever is garbage beforehand is collected first, so that its finalizers still run.
    """
    gc.collect()
    with collector_paused():
        yield
        gc.freeze()
