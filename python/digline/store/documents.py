"""Reading and writing the store's runs and baselines."""

import os
import re
from collections.abc import Collection, Sequence
from typing import TypeAlias

from digline import _native
from digline.core.run import Run
from digline.core.standing import Declared
from digline.errors import DocumentRefusedError, Refusal, SchemaRefusedError
from digline.store.layout import Layout, RunRef
from digline.store.refusals import (
    MisfiledRunError,
    NotAReferenceError,
    RunNotFoundError,
    SuiteMismatchError,
    TenantMismatchError,
)

Reading: TypeAlias = Run | Refusal | OSError
"""A document, or why it could not be read."""

_RUN_FILE = r"\d{4}-\d\d-\d\d[0-9TZ-]*-[0-9a-f]{16}\.json"


class FileResultStore(Layout):
    """The store in `project_root`. Nothing is cached: every answer comes from the files."""

    def run_keys(self, tenant: str, suite: str) -> tuple[list[str], list[str]]:
        """The keys of the suite's runs, oldest first, and the names of any other files there."""
        is_run = re.compile(_RUN_FILE).fullmatch
        names = self.names_in(self.suite_dir(tenant, suite))
        keys = [name.removesuffix(".json") for name in names if is_run(name)]
        return keys, [name for name in names if not is_run(name)]

    def list_runs(self, tenant: str, suite: str) -> Sequence[RunRef]:
        return tuple(RunRef(tenant, suite, key) for key in self.run_keys(tenant, suite)[0])

    def read_run(self, ref: RunRef) -> Run:
        return readable(self.read_many(ref.tenant, ref.suite, [ref.key])[0])

    def read_baseline(self, tenant: str, suite: str) -> Run | None:
        if not self.has_baseline(tenant, suite):
            return None
        return readable(self.read_many(tenant, suite, [None])[0])

    def has_baseline(self, tenant: str, suite: str) -> bool:
        return os.path.lexists(self.baseline_path(tenant, suite))

    def read_with_baseline(self, ref: RunRef) -> tuple[Run, Reading | None]:
        """A run and the baseline, read side by side."""
        keys = [ref.key, None] if self.has_baseline(ref.tenant, ref.suite) else [ref.key]
        run, *baseline = self.read_many(ref.tenant, ref.suite, keys)
        return readable(run), baseline[0] if baseline else None

    def read_many(self, tenant: str, suite: str, keys: Sequence[str | None]) -> list[Reading]:
        """The runs with these keys, and the baseline for None, read in parallel."""
        filed = [_Filed(self, tenant, suite, key) for key in keys]
        found = iter(_native.read_runs([file.path for file in filed if not file.fault]))
        return [file.fault or file.reading(next(found)) for file in filed]

    def write_run(self, run: Run) -> RunRef:
        """Store `run` for its owner's eyes only, since it may hold answers in clear."""
        from digline.store.files import replacing

        ref = RunRef(run.tenant, run.suite, run.key)
        path = self.run_path(ref)
        self.ensure_layout(run.tenant)
        self.inside(path.parent).mkdir(exist_ok=True)
        with replacing(path, 0o600) as file:
            run.document.write(file.write)
        return ref

    def promote_baseline(
        self,
        ref: RunRef,
        expected_config_hash: str,
        *,
        expected_baseline: str | None,
        declared: Declared | None,
        promoted_at: str,
        accepting_pins: Collection[str] = frozenset(),
    ) -> Run:
        """Make the run the baseline in place of `expected_baseline`, and return it as such."""
        from digline.store import promotion

        with promotion.turn(self, ref):
            run, baseline = self.read_with_baseline(ref)
            promotion.check_run(run, expected_config_hash, declared)
            promotion.check_baseline(run, baseline, expected_baseline, accepting_pins)
            return promotion.write(self, run, promoted_at)


def readable(reading: Reading) -> Run:
    if isinstance(reading, Run):
        return reading
    raise reading


class _Filed:
    """A file of the store, and what its place there says that it must hold."""

    def __init__(self, store: Layout, tenant: str, suite: str, key: str | None) -> None:
        self.tenant, self.suite, self.key = tenant, suite, key
        self.fault: Refusal | None = None
        try:
            if key is None:
                self.path = store.baseline_path(tenant, suite)
            else:
                self.path = store.run_path(RunRef(tenant, suite, key))
            self._check_place(store)
        except Refusal as refusal:
            self.fault = refusal

    def _check_place(self, store: Layout) -> None:
        if self.key is not None and not os.path.lexists(self.path):
            raise RunNotFoundError(
                f"there is no run at {self.path}: see `digline list` for the keys"
            )
        if not store.inside(self.path).is_file():
            raise DocumentRefusedError(self._told("not a regular file"))

    def _told(self, fault: object) -> str:
        if self.key is None:
            way_out = "Restore it from git, or remove it and `digline promote` a run"
        else:
            way_out = "Remove it, or make a new run with `digline run`"
        return f"{self.path}: {fault}. {way_out}"

    def reading(self, found: _native.Document | Exception) -> Reading:
        if isinstance(found, SchemaRefusedError) and found.found > _native.SCHEMA:
            return SchemaRefusedError(f"{self.path}: {found}. Upgrade digline-rs", found.found)
        if isinstance(found, SchemaRefusedError):
            return SchemaRefusedError(self._told(found), found.found)
        if isinstance(found, OSError):
            return OSError(f"cannot read {self.path}: {found}")
        if isinstance(found, Exception):
            return DocumentRefusedError(self._told(found))
        run = Run.of(found)
        return self._misplaced(run) or run

    def _misplaced(self, run: Run) -> Refusal | None:
        if run.tenant != self.tenant:
            fault = f"it belongs to the tenant {run.tenant!r}, not {self.tenant!r}"
            return TenantMismatchError(self._told(fault))
        if run.suite != self.suite:
            fault = f"it belongs to the suite {run.suite!r}, not {self.suite!r}"
            return SuiteMismatchError(self._told(fault))
        if self.key is not None and run.key != self.key:
            return MisfiledRunError(f"{self.path} holds the run {run.key}: rename it to that key")
        if (
            self.key is None
            and run.projected
            and (not run.promoted_at or run.document.has_responses)
        ):
            return NotAReferenceError(self._told("it is a projected run, not a projected baseline"))
        return None
