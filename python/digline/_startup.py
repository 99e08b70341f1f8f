"""Helpers that keep start-up quick: lazy exports, cheap frozen dataclasses, memory management.

Every command executes the user's suite, so a package imports a module only when one of its names
is asked for (PEP 562). `dataclass` compiles six methods for each class, which would be a third of a
small gate's time. Five of them need no code of their own, and most constructors are never called.
"""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import MISSING, FrozenInstanceError, dataclass, field, fields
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


class _Factory:
    """In a signature, the default of a field that has a `default_factory`."""

    def __repr__(self) -> str:
        return "<factory>"


def _constructor(cls: Any) -> Any:
    """The `__init__` that `dataclass` would give, but twice as quick: it fills in `__dict__`."""
    names: dict[str, object] = {"_FACTORY": _Factory()}
    positional, keywords, lines = ["self"], ["*"], ["_state = self.__dict__"]
    for each in fields(cls):
        name = parameter = value = each.name
        if each.default_factory is not MISSING:
            names[f"_new_{name}"], parameter = each.default_factory, f"{name}=_FACTORY"
            value = f"_new_{name}()" + f" if {name} is _FACTORY else {name}" * each.init
        elif each.default is not MISSING:
            names[f"_default_{name}"], parameter = each.default, f"{name}=_default_{name}"
        if each.init:
            (keywords if each.kw_only else positional).append(parameter)
        if each.init or value != name:
            lines.append(f"_state[{name!r}] = {value}")
    if hasattr(cls, "__post_init__"):
        lines.append("self.__post_init__()")
    parameters = ", ".join(positional + keywords if keywords[1:] else positional)
    exec(f"def __init__({parameters}): {'; '.join(lines)}", names)
    init: Any = names["__init__"]
    init.__module__, init.__qualname__ = cls.__module__, f"{cls.__qualname__}.__init__"
    init.__annotations__ = {each.name: each.type for each in fields(cls) if each.init}
    init.__annotations__["return"] = None
    return init


class _LazyConstructor:
    """Stands in for a class's `__init__` until that is first looked up."""

    def __init__(self, cls: Any) -> None:
        self._cls = cls

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        self._cls.__init__ = init = _constructor(self._cls)
        return init.__get__(instance, owner)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    """As `dataclass(frozen=True)`. The fields may not be descriptors or `InitVar`s."""

    def set_attribute(self: T, name: str, value: object) -> None:
        if type(self) is cls or name in made.__dataclass_fields__:
            raise FrozenInstanceError(f"cannot assign to field {name!r}")
        super(made, self).__setattr__(name, value)

    def delete_attribute(self: T, name: str) -> None:
        if type(self) is cls or name in made.__dataclass_fields__:
            raise FrozenInstanceError(f"cannot delete field {name!r}")
        super(made, self).__delattr__(name)

    cls.__doc__ = cls.__doc__ or cls.__name__  # or `dataclass` would render a signature
    has_frozen_base = hasattr(cls, "__dataclass_params__")
    made: Any = dataclass(init=False, eq=False, repr=False, frozen=has_frozen_base)(cls)
    made.__dataclass_params__.frozen = True  # so that a user's frozen dataclass can extend it
    methods = {"__eq__": _eq, "__hash__": _hash, "__repr__": _repr}
    methods |= {"__setattr__": set_attribute, "__delattr__": delete_attribute}
    for name, method in {**methods, "__init__": _LazyConstructor(cls)}.items():
        if name not in vars(cls):
            setattr(cls, name, method)
    return cls


def on_large_stack(function: Callable[[], T]) -> T:
    """Call with room for thousands of frames.

    CPython maps and unmaps 16 KB of frames whenever a call crosses the end of the last such chunk
    (gh-142183), which the import of an SDK does thousands of times.
    """
    return function()


on_large_stack.__code__ = on_large_stack.__code__.replace(co_stacksize=2**15)

_kept: list[object] = []


def collect_seldom() -> None:
    """For a process that is ours. By default the collector runs for every 700 new objects."""
    gc.set_threshold(50_000)
    _kept.append(_kept)  # A cycle that is frozen is never freed.


def freeze_existing() -> None:
    """After `collect_seldom`, have no collection walk the objects that exist now."""
    if _kept:
        gc.freeze()


def keep_until_exit(data: object) -> None:
    """After `collect_seldom`, never free `data`, which is slow for large documents.

    It must hold nothing of the user's, whose finalizers may flush or remove files.
    """
    if _kept:
        _kept.append(data)
        gc.freeze()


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
