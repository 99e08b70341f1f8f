"""Importing digline as any library is imported, past pytest's rewriting of `assert`.

pytest rewrites every package of a distribution that holds a plugin. Wherever it cannot cache the
result, as in a read-only environment, that takes longer than a thousand rows do.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder

import pytest


class _PlainFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        ours = name.partition(".")[0] in ("digline", "pytest_digline")
        return PathFinder.find_spec(name, path) if ours else None


def import_plainly(config: pytest.Config) -> None:
    """Until the session ends."""
    finder = _PlainFinder()
    sys.meta_path.insert(0, finder)
    config.add_cleanup(lambda: sys.meta_path.remove(finder))
