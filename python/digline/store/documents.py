"""Reading and writing the store's runs and baselines."""

import re
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from digline.core.health import Declared
from digline.core.run import Run
from digline.store import reader
from digline.store.layout import Layout, RunRef
from digline.store.reader import Reading, readable

if TYPE_CHECKING:
    from digline.store.journal import Pending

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

    def pending(self, tenant: str, suite: str) -> "tuple[Pending, ...]":
        """What the journals of the suite's unfinished runs hold, oldest first."""
        from digline.store.journal import Pending, journals

        found, _ = journals(self, tenant, suite)
        return tuple(Pending(one) for one in found if one.segments() and not one.is_finished())

    def read_run(self, ref: RunRef) -> Run:
        return readable(self.read_many(ref.tenant, ref.suite, [ref.key])[0])

    def read_baseline(self, tenant: str, suite: str) -> Run | None:
        if not self.has_baseline(tenant, suite):
            return None
        return readable(self.read_many(tenant, suite, [None])[0])

    def read_with_baseline(self, ref: RunRef) -> tuple[Run, Reading | None]:
        """A run and the baseline, read side by side."""
        return reader.read_with_baseline(self, ref)

    def read_many(self, tenant: str, suite: str, keys: Sequence[str | None]) -> list[Reading]:
        """The runs with these keys, and the baseline for None, read in parallel."""
        return reader.read_many(self, tenant, suite, keys)

    def write_run(self, run: Run) -> RunRef:
        """Store `run` for its owner's eyes only, since it may hold answers in clear."""
        from digline.store.atomic import replacing
        from digline.store.lock import write_lock

        ref = RunRef(run.tenant, run.suite, run.key)
        path = self.run_path(ref)
        self.ensure_suite_dir(run.tenant, run.suite)
        with write_lock(self, run.tenant, run.suite), replacing(path, 0o600) as file:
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
        from digline.store.promotion import promote

        return promote(
            self,
            ref,
            expected_config_hash,
            expected_baseline,
            declared,
            promoted_at,
            accepting_pins,
        )
