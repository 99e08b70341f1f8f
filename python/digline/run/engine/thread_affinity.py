"""Thread affinity: finding out that a user's code only works on the thread that loaded it."""

import gc
import re
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from inspect import getattr_static
from types import FunctionType, ModuleType
from typing import Any

from digline.core.result import CaseResult
from digline.errors import OWN_FOLDERS
from digline.run.engine.concurrency import in_background
from digline.run.engine.protocols import names_in

# What sqlite3, signal, asyncio, threading.local, greenlet and generators raise on the wrong thread.
_WRONG_THREAD = re.compile(
    r"only be used in that same thread|only works in main thread|no current event loop in thread"
    r"|This event loop is already running|'_thread\._local' object has no attribute"
    r"|annot switch to a different thread|generator already executing"
)
_MOST_OBJECTS = 20_000
_LONGEST_CONTAINER = 1000


def failed_on_wrong_thread(result: CaseResult) -> bool:
    """Whether a verdict is an error because of the thread that its case ran on."""
    return any(v.status == "error" and _WRONG_THREAD.search(v.reason) for v in result.verdicts)


def thread_bound_state(callables: Iterable[object]) -> str | None:
    """The type of something that these hold, and that another thread could not use.

    Waiting for an exception is not enough: the code may catch it, or read a default instead.
    """
    for held in _reachable(callables):
        kind = type(held)
        if (
            (issubclass(kind, threading.local) and _differs_by_thread(_attributes, held))
            or (_is_a(kind, "sqlite3", "Connection") and _differs_by_thread(_can_query, held))
            or (_is_a(kind, "asyncio", "AbstractEventLoop") and not held.is_running())
        ):
            return (
                "threading.local"
                if kind is threading.local
                else f"{kind.__module__}.{kind.__name__}"
            )
    return None


def _is_a(kind: type, module: str, name: str) -> bool:
    return issubclass(kind, getattr(sys.modules.get(module), name, ()))


def _attributes(local: object) -> set[str]:
    return set(getattr(local, "__dict__", ()))


def _can_query(connection: Any) -> bool:
    try:
        connection.cursor().close()
    except Exception:
        return False
    return True


def _differs_by_thread(probe: Callable[[Any], object], held: object) -> bool:
    elsewhere = []
    in_background(lambda: elsewhere.append(probe(held))).join()
    return bool(elsewhere != [probe(held)])


def _reachable(roots: Iterable[object]) -> Iterator[Any]:
    """What the roots refer to, nearest first, leaving out libraries' globals and bulk data."""
    import sysconfig

    paths = sysconfig.get_paths()
    libraries = (*OWN_FOLDERS, paths["stdlib"], paths["purelib"], paths["platlib"])
    waiting = deque(roots)
    seen = set(map(id, waiting))
    while waiting and len(seen) < _MOST_OBJECTS:
        yield (holder := waiting.popleft())
        parts = _parts(holder, libraries)
        if len(parts) <= _LONGEST_CONTAINER:
            waiting.extend(part for part in parts if id(part) not in seen and gc.is_tracked(part))
            seen.update(map(id, parts))
    yield from waiting


def _parts(holder: Any, libraries: tuple[str, ...]) -> list[object]:
    if (
        isinstance(declared := getattr_static(holder, "concurrent", None), property)
        or declared is True
    ):
        # It answers for its own state, as providers' targets and judges do.
        return []
    file = _defined_in(holder)
    if file is None:
        return gc.get_referents(holder)
    users = bool(file) and not file.startswith(libraries) and "site-packages" not in file
    if type(holder) is not FunctionType:
        return gc.get_referents(holder) if users else []
    # A library's decorator holds the user's function in its closure.
    parts: list[object] = [holder.__closure__, holder.__defaults__, holder.__kwdefaults__]
    return parts + [holder.__globals__.get(name) for name in names_in(holder.__code__) if users]


def _defined_in(holder: Any) -> str | None:
    """The file of a function, a class or a module, `""` if it has none. None for the rest."""
    kind = type(holder)
    if kind is FunctionType:
        return str(holder.__globals__.get("__file__") or "")
    if issubclass(kind, type):
        holder = sys.modules.get(holder.__module__)
    elif not issubclass(kind, ModuleType):
        return None
    return str(getattr(holder, "__dict__", {}).get("__file__") or "")
