"""A file of the store, and what its place there says that it must hold."""

import os
from pathlib import Path
from typing import NamedTuple, TypeAlias

from digline import _native
from digline.core.run import Run
from digline.errors import DocumentRefusedError, Refusal, SchemaRefusedError
from digline.store.layout import Layout
from digline.store.refusals import (
    MisfiledRunError,
    NotAReferenceError,
    RunNotFoundError,
    SuiteMismatchError,
    TenantMismatchError,
)

Reading: TypeAlias = Run | Refusal | OSError
"""A document, or why it could not be read."""


class Filed(NamedTuple):
    """The place of the run `key`, or of the baseline if that is None."""

    path: Path
    tenant: str
    suite: str
    key: str | None

    def barred(self, store: Layout) -> Refusal | None:
        """Why the file must not be opened, if so."""
        if self.key is not None and not os.path.lexists(self.path):
            return RunNotFoundError(f"there is no run at {self.path}. For the keys: `digline list`")
        try:
            is_file = store.inside(self.path).is_file()
        except Refusal as refusal:
            return refusal
        return None if is_file else DocumentRefusedError(self._told("not a regular file"))

    def reading(self, found: _native.Document | Exception) -> Reading:
        if isinstance(found, Exception):
            return self.refusal(found)
        run = Run.of(found)
        if self.key is None and run.projected and (not run.promoted_at or found.has_responses):
            return NotAReferenceError(self._told("it is a projected run, not a projected baseline"))
        return self.misplaced(run) or run

    def refusal(self, fault: Exception) -> Refusal | OSError:
        """What the reader found wrong, with the file's name and the way out."""
        if isinstance(fault, SchemaRefusedError) and fault.found > _native.SCHEMA:
            return SchemaRefusedError(f"{self.path}: {fault}. Upgrade digline-rs", fault.found)
        if isinstance(fault, SchemaRefusedError):
            return SchemaRefusedError(self._told(fault), fault.found)
        if isinstance(fault, OSError):
            return OSError(f"cannot read {self.path}: {fault}")
        return DocumentRefusedError(self._told(fault))

    def misplaced(self, run: Run | _native.Header) -> Refusal | None:
        if run.tenant != self.tenant:
            fault = f"it belongs to the tenant {run.tenant!r}, not {self.tenant!r}"
            return TenantMismatchError(self._told(fault))
        if run.suite != self.suite:
            fault = f"it belongs to the suite {run.suite!r}, not {self.suite!r}"
            return SuiteMismatchError(self._told(fault))
        if self.key is not None and run.key != self.key:
            return MisfiledRunError(f"{self.path} holds the run {run.key}: rename it to that key")
        return None

    def _told(self, fault: object) -> str:
        if self.key is None:
            way_out = (
                "Restore it from git, or remove it and promote a good run: "
                "`digline promote --run latest`"
            )
        else:
            way_out = "Remove it, or make a new run with `digline run`"
        return f"{self.path}: {fault}. {way_out}"
