"""Which suites an agent may name. Naming one executes it."""

import os
from collections.abc import Sequence
from pathlib import Path

from digline.errors import UsageError
from digline.host.loader.python import Spec


class Scope:
    """The suite files under `root`, which is resolved; or only those `allowed`, if any are."""

    def __init__(self, root: Path, allowed: Sequence[str] = ()) -> None:
        self.root = root
        self.allowed = tuple(map(self._located, allowed))

    def admit(self, suite: str) -> str:
        """The suite's spec from the root, with links resolved."""
        spec = self._located(suite)
        if self.allowed and spec not in self.allowed:
            raise UsageError(f"this server loads only {', '.join(self.allowed)}, not {spec}")
        return spec

    def _located(self, suite: str) -> str:
        where = Spec(suite)
        if where.path is None or "\0" in suite:
            raise UsageError(f"{suite!r} is not a file: give a suite's path, as in evals/suite.py")
        file = Path(os.path.realpath(self.root / where.path))
        if not file.is_relative_to(self.root):
            raise UsageError(f"{suite} leads outside the server's root: name a suite inside it")
        relative = file.relative_to(self.root).as_posix()
        if file.suffix not in (".py", ".toml") or not os.path.isfile(file):
            raise UsageError(f"there is no .py or .toml file at {relative}, going from the root")
        return relative if where.attribute == "suite" else f"{relative}:{where.attribute}"
