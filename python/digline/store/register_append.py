"""Appending a line to a suite's register. pytest and MCP cannot import this."""

import os
from collections.abc import Callable
from pathlib import Path

from digline import _native
from digline.core.comparison import Comparison
from digline.core.health import Declared
from digline.store.atomic import naming, replacing, write_all
from digline.store.layout import Layout
from digline.store.lock import write_lock
from digline.store.register import Disposition, check_register

_NOT_RECORDED = "nothing was recorded"


def entry_line(
    comparison: Comparison, declared: Declared, disposition: Disposition, recorded_at: str
) -> bytes:
    """The line that records a decision, with the comparison's exit code, counts and flags."""
    return _native.register_line(comparison.native, declared.ids(), disposition, recorded_at)


def append_entry(store: Layout, tenant: str, suite: str, make_line: Callable[[], bytes]) -> None:
    """Refuses a register that is unreadable or torn, and leaves it as it is.

    The line is made under the write lock, so that its times follow the file's order.
    """
    path = store.inside(store.register_path(tenant, suite))
    with write_lock(store, tenant, suite):
        check_register(path)
        line = make_line()
        store.ensure_layout(tenant)
        path.parent.mkdir(exist_ok=True)
        if path.exists():
            _append(path, line)
        else:
            with replacing(path, outcome=_NOT_RECORDED) as file:
                file.write(line)


def _append(path: Path, line: bytes) -> None:
    """Add the line in one write, or else leave the file as it was.

    Replacing the file instead would copy all of it for each entry.
    """
    with naming(path, _NOT_RECORDED), open(path, "a+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 1, 0))
        joint = b"" if file.read(1) in (b"", b"\n") else b"\n"
        try:
            write_all(file, joint + line)
            os.fsync(file.fileno())
        except BaseException:
            file.truncate(size)
            raise
