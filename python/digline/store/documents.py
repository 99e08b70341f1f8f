"""Reading and writing the store's runs and baselines."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from digline.core.health import Declared
from digline.core.run import Exclusion, Run
from digline.errors import Refusal
from digline.store import reader
from digline.store.layout import Layout, RunRef
from digline.store.reader import Reading, readable

if TYPE_CHECKING:
    from digline.store.journal import Journal, Pending

RUN_KEY = r"\d{4}-\d\d-\d\d[0-9TZ-]*-[0-9a-f]{16}"
_WORTH_READING_AHEAD = 1 << 20  # bytes
_ORDER = ".latest"
RUNS_IN_ORDER = 50
"""How many of the last runs are known in the order in which they were stored."""


class FileResultStore(Layout):
    """Reads and writes the runs and baselines under `.digline/` in `project_root`.

    Nothing is cached: every answer comes from the files.
    """

    def run_keys(self, tenant: str, suite: str) -> tuple[list[str], list[str]]:
        """The keys of the suite's runs, oldest first, and the names of any other files there."""
        is_run = re.compile(rf"{RUN_KEY}\.json").fullmatch
        names = [name for name, _ in self.run_files(tenant, suite)]
        keys = [name.removesuffix(".json") for name in names if is_run(name)]
        return keys, [name for name in names if not is_run(name)]

    def stored_keys(self, tenant: str, suite: str) -> set[str]:
        """The keys of the suite's runs and trials."""
        trials = self.names_in(self.trials_dir(tenant, suite))
        names = (*(name for name, _ in self.run_files(tenant, suite)), *trials)
        return {name.removesuffix(".json") for name in names if name.endswith(".json")}

    def latest(self, tenant: str, suite: str, keys: Sequence[str]) -> tuple[str, Collection[str]]:
        """Which of the runs `keys` was stored last, and the greater keys that it was stored after.

        That is the greatest key, unless a run was resumed, was overtaken, or had its clock behind
        another's. Storing it then leaves a note of the runs and journals that it comes after.
        """
        notes = (note for note in self._order_notes(tenant, suite) if note[0] in keys)
        key, *earlier = next(notes, keys[-1:])
        return max(set(keys) - set(earlier) | {key}), earlier

    def _order_notes(self, tenant: str, suite: str) -> list[list[str]]:
        """Recent runs, the last to be stored first, each with the greater keys that it follows."""
        try:
            lines = (self.suite_dir(tenant, suite) / _ORDER).read_text("ascii").splitlines()
        except (OSError, ValueError):
            return []
        return [*filter(None, map(str.split, lines))]

    def journal_keys(self, tenant: str, suite: str) -> list[str]:
        """The keys of the runs that have a journal, whether or not it can be read."""
        names = self.names_in(self.journal_dir(tenant, suite))
        return sorted({name.partition(".")[0] for name in names if name.endswith(".jsonl")})

    def list_runs(self, tenant: str, suite: str) -> Sequence[RunRef]:
        return tuple(RunRef(tenant, suite, key) for key in self.run_keys(tenant, suite)[0])

    def pending(self, tenant: str, suite: str) -> "tuple[Pending, ...]":
        """What the journals of the suite's unfinished runs hold, oldest first."""
        from digline.store.journal import Pending, journals

        found, _ = journals(self, tenant, suite)
        return tuple(Pending(one) for one in found if one.segments() and not one.is_finished())

    def read_run(self, ref: RunRef, *, answers: bool = True) -> Run:
        return readable(self.read_many(ref.tenant, ref.suite, [ref.key], answers=answers)[0])

    def read_without_cases(self, ref: RunRef) -> Run:
        """The run as if it had no case, in memory that does not grow with them."""
        return readable(reader.read_many(self, ref.tenant, ref.suite, [ref.key], cases=False)[0])

    def read_baseline(self, tenant: str, suite: str, *, answers: bool = True) -> Run | None:
        if not self.has_baseline(tenant, suite):
            return None
        return readable(self.read_many(tenant, suite, [None], answers=answers)[0])

    def read_with_baseline(
        self, ref: RunRef, *, answers: bool = True
    ) -> tuple[Run, Reading | None]:
        """A run and the baseline, read side by side."""
        return reader.read_with_baseline(self, ref, answers=answers)

    def read_ahead(self, *, latest: bool, answers: bool) -> None:
        """Start to read the baseline of the suite that was run last, and its `latest` run."""
        with suppress(Refusal, OSError, ValueError):  # That is for the real read to report.
            folder = max(self.root.glob("*/runs/[!.]*/"), key=os.path.getmtime)
            tenant, suite = folder.parents[1].name, folder.name
            paths = [self.baseline_path(tenant, suite)]
            if paths[0].stat().st_size > _WORTH_READING_AHEAD:
                if latest and (keys := self.run_keys(tenant, suite)[0]):
                    key, _ = self.latest(tenant, suite, keys)
                    paths.insert(0, self.run_path(RunRef(tenant, suite, key)))
                reader.ReadAhead(self, paths, answers=answers)

    def read_many(
        self, tenant: str, suite: str, keys: Sequence[str | None], *, answers: bool = True
    ) -> list[Reading]:
        """The runs with these keys, and the baseline for None, read in parallel.

        Without `answers`, a large run keeps no recorded one, and must not be stored again.
        """
        return reader.read_many(self, tenant, suite, keys, answers=answers)

    def schema_of(self, tenant: str, suite: str) -> int:
        """The schema that the suite's documents are written at: as a rule, its baseline's."""
        return reader.suite_schema(self, tenant, suite)

    def write_run(
        self,
        run: Run,
        journal: "Journal | None" = None,
        carried: Mapping[str, reader.StoredAnswers] | None = None,
    ) -> RunRef:
        """Store `run` for its owner's eyes only, since it may hold answers in clear.

        A run that has just been made comes with its `journal`, which has its recorded answers, and
        by case id with those that were `carried` over. It is then `latest`, whatever its
        time. It is written at the suite's schema, or at its own if that is newer.
        """
        from digline.store.atomic import replacing
        from digline.store.lock import write_lock

        ref = RunRef(run.tenant, run.suite, run.key)
        path = self.trial_path(ref) if run.trial else self.run_path(ref)
        if run.stopped_early:
            path = self.stopped_path(ref)
        self.ensure_suite_dir(run.tenant, run.suite)
        self.inside(path.parent).mkdir(exist_ok=True)
        answers = journal.line_with_answers if journal and journal.answered else None
        schema = max(self.schema_of(run.tenant, run.suite), run.schema_version)
        document = run.document.at_schema(schema)
        with write_lock(self, run.tenant, run.suite):
            if journal and not run.trial:
                self._note_as_latest(ref)
            with replacing(path, 0o600) as file:
                if carried and run.has_responses:
                    document.write(file.write, answers, lambda key: carried[key].files_of(key))
                else:
                    document.write(file.write, answers)
        return ref

    def _note_as_latest(self, ref: RunRef) -> None:
        """Make the run `latest` from the moment that it is stored.

        The earlier notes stay, in case the run is never stored, and for `run --changed`.
        """
        from digline.store.atomic import replacing

        path = self.suite_dir(ref.tenant, ref.suite) / _ORDER
        stored = self.run_keys(ref.tenant, ref.suite)[0]
        keys = [*stored, *self.journal_keys(ref.tenant, ref.suite)]
        greater = [key for key in keys if key > ref.key]
        before = [note for note in self._order_notes(ref.tenant, ref.suite) if note[0] in stored]
        notes = [[ref.key, *greater], *before[:RUNS_IN_ORDER]]
        if any(len(note) > 1 for note in notes):
            with replacing(path) as file:
                file.write("\n".join(map(" ".join, notes)).encode("ascii", "replace"))
        else:
            path.unlink(missing_ok=True)

    def promote_baseline(
        self,
        ref: RunRef,
        expected_config_hash: str,
        *,
        expected_baseline: str | None,
        declared: Declared | None,
        promoted_at: str,
        accepting_pins: Collection[str] = frozenset(),
        exclusions: Sequence[Exclusion] = (),
    ) -> Run:
        """Make the run the baseline in place of `expected_baseline`, and return it as such.

        The cases in `exclusions`, which the suite must no longer declare, are left out of it.
        """
        from digline.store.promotion import Approval, check_run, excluding, replace_baseline

        def checked(run: Run, baseline: Run | None) -> Run:
            run = excluding(run, exclusions, declared)
            check_run(run, expected_config_hash, declared)
            return run

        return replace_baseline(
            self, ref, Approval(expected_baseline, promoted_at, accepting_pins), checked
        )


class TrialStore(FileResultStore):
    """The same store, with a suite's trials and their journals in place of its runs."""

    def journal_dir(self, tenant: str, suite: str) -> Path:
        return self.trials_dir(tenant, suite) / ".pending"

    def run_path(self, ref: RunRef) -> Path:
        return self.trial_path(ref)
