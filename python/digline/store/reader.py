"""Reading runs and baselines, and checking that each belongs where it is filed."""

import os
import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar, NamedTuple, TypeAlias

from digline import _native
from digline.core.health import Declared
from digline.core.run import PromotedFrom, Run
from digline.errors import Command, DocumentRefusedError, Private, Refusal, SchemaRefusedError
from digline.store.errors import (
    MisfiledRunError,
    NotAReferenceError,
    RunNotFoundError,
    SuiteMismatchError,
    TenantMismatchError,
)
from digline.store.layout import Layout, RunRef

Reading: TypeAlias = Run | Refusal | OSError
"""A document, or why it could not be read."""


class DocumentFile(NamedTuple):
    """The place of the run `key`, or of the baseline if that is None.

    A baseline from git is read from a temporary file, and its `origin` says where it came from.
    """

    path: Path
    tenant: str
    suite: str
    key: str | None
    origin: str = ""

    @property
    def name(self) -> str:
        return self.origin or str(self.path)

    def obstacle(self, store: Layout) -> Refusal | None:
        """Why the file must not be opened, if so."""
        if self.key is not None and not os.path.lexists(self.path):
            return RunNotFoundError(
                f"there is no run at {self.path}. For the keys: ", Command("list")
            )
        try:
            is_file = store.inside(self.path).is_file()
        except Refusal as refusal:
            return refusal
        return None if is_file else DocumentRefusedError(self._with_advice("not a regular file"))

    def reading(self, found: _native.Document | Exception) -> Reading:
        if isinstance(found, Exception):
            return self.refusal(found)
        run = Run.of(found)
        if self.key is None and run.projected and (not run.promoted_at or found.has_responses):
            return NotAReferenceError(
                self._with_advice("it is a projected run, not a projected baseline")
            )
        return self.misplaced(run) or run

    def refusal(self, fault: Exception) -> Refusal | OSError:
        """What the reader found wrong, with the file's name and what to do."""
        if isinstance(fault, SchemaRefusedError) and fault.found > _native.NEWEST_SCHEMA:
            return SchemaRefusedError(f"{self.name}: {fault}. Upgrade digline-rs", fault.found)
        if isinstance(fault, SchemaRefusedError):
            return SchemaRefusedError(self._with_advice(str(fault)), fault.found)
        if isinstance(fault, OSError):
            return OSError(f"cannot read {self.path}: {fault}")
        if damage := self._damage_by_git():
            return damage
        # The parser quotes the value that it rejects.
        return DocumentRefusedError(self._with_advice(str(fault), private=True))

    def _damage_by_git(self) -> Refusal | None:
        """The refusal of a file that holds a merge conflict or a Git LFS pointer, if it does."""
        with suppress(OSError), self.path.open("rb") as file:
            for number, line in enumerate(iter(lambda: file.readline(1 << 20), b""), 1):
                if number == 1 and line.startswith(b"version https://git-lfs"):
                    return DocumentRefusedError(
                        f"{self.name} is a Git LFS pointer, not the file itself. Fetch that with "
                        "`git lfs pull`, or in GitHub Actions check out with `lfs: true`"
                    )
                if line.startswith((b"<<<<<<< ", b">>>>>>> ")):
                    return DocumentRefusedError(
                        f"{self.name} has merge conflict markers, from line {number}. Neither side "
                        "measured the merged code. Restore it from git, as it is on either side, "
                        "and promote a new ",
                        Command("run"),
                    )
        return None

    def misplaced(self, run: Run | _native.Header) -> Refusal | None:
        if run.tenant != self.tenant:
            fault = f"it belongs to the tenant {run.tenant!r}, not {self.tenant!r}"
            return TenantMismatchError(self._with_advice(fault))
        if run.suite != self.suite:
            fault = f"it belongs to the suite {run.suite!r}, not {self.suite!r}"
            return SuiteMismatchError(self._with_advice(fault))
        if self.key is not None and run.key != self.key:
            return MisfiledRunError(f"{self.path} holds the run {run.key}: rename it to that key")
        return None

    def _with_advice(self, fault: str, *, private: bool = False) -> Refusal:
        """The file's name, the `fault`, and what to do about it."""
        said = Private(f": {fault}", " is not a valid document") if private else f": {fault}"
        if self.origin:
            return Refusal(self.origin, said, ". Name another revision")
        if self.key is None:
            advice = "Restore it from git, or remove it and promote a good run: "
            fix = Command("promote", "--run", "latest")
        else:
            advice, fix = "Remove it, or make a new run with ", Command("run")
        return Refusal(str(self.path), said, f". {advice}", fix)


_Request: TypeAlias = tuple[list[Path], bool, bool]
"""The arguments of `_native.read_runs`."""


class ReadAhead(threading.Thread):
    """Reads documents while the suite, which alone knows their names, is loading.

    The next read takes them if it is for those files. Only a command that writes no baseline may
    read ahead, since this holds no lock.
    """

    _pending: ClassVar[list["ReadAhead"]] = []

    def __init__(self, store: Layout, paths: list[Path], *, answers: bool) -> None:
        super().__init__()
        self._request: _Request = paths, True, answers
        self._found: Sequence[_native.Document | Exception] = ()
        if all(store.inside(path).is_file() for path in paths):
            self._pending.append(self)
            self.start()
            if hasattr(os, "register_at_fork"):  # A child would inherit the reader's locks.
                os.register_at_fork(before=self.join)

    def run(self) -> None:
        self._found = _native.read_runs(*self._request)

    @classmethod
    def take(cls, request: _Request) -> Sequence[_native.Document | Exception]:
        """What was read ahead for `request`, if anything was."""
        if not cls._pending:
            return ()
        ahead = cls._pending.pop()
        ahead.join()
        found, ahead._found = ahead._found, ()
        return found if ahead._request == request else ()


def read_many(
    store: Layout,
    tenant: str,
    suite: str,
    keys: Sequence[str | None],
    *,
    cases: bool = True,
    answers: bool = True,
) -> list[Reading]:
    """The runs or trials with these keys, and the baseline for None, read in parallel.

    Without `answers`, a large run keeps none of the recorded ones, and must not be stored again.
    """
    files = [DocumentFile(_path_of(store, tenant, suite, key), tenant, suite, key) for key in keys]
    checked = [(file, file.obstacle(store)) for file in files]
    request = [file.path for file, obstacle in checked if not obstacle], cases, answers
    found = iter(ReadAhead.take(request) or _native.read_runs(*request))
    return [obstacle or file.reading(next(found)) for file, obstacle in checked]


def _path_of(store: Layout, tenant: str, suite: str, key: str | None) -> Path:
    if key is None:
        return store.baseline_path(tenant, suite)
    run, trial = (path(RunRef(tenant, suite, key)) for path in (store.run_path, store.trial_path))
    return trial if not os.path.lexists(run) and os.path.lexists(trial) else run


def read_file(file: DocumentFile, *, answers: bool) -> Run:
    """A document that is outside the store."""
    return readable(file.reading(*_native.read_runs([file.path], True, answers)))


def read_with_baseline(
    store: Layout, ref: RunRef, *, answers: bool = True
) -> tuple[Run, Reading | None]:
    """A run and the baseline, if there is one, read side by side."""
    keys = [ref.key, None] if store.has_baseline(ref.tenant, ref.suite) else [ref.key]
    run, *baseline = read_many(store, ref.tenant, ref.suite, keys, answers=answers)
    return readable(run), baseline[0] if baseline else None


def suite_schema(store: Layout, tenant: str, suite: str) -> int:
    """The schema to write the suite's documents at, so that its readers go on reading them.

    That is its baseline's, or with none the newest among the store's other baselines, or else 21.
    """
    paths: Iterable[Path] = [store.baseline_path(tenant, suite)]
    if not store.has_baseline(tenant, suite):
        paths = store.root.glob("[!.]*/baselines/[!.]*.json")
    written = range(_native.SCHEMA, _native.NEWEST_SCHEMA + 1)
    found = [_native.SCHEMA]
    for path in paths:
        with suppress(Refusal, OSError):
            if store.inside(path).is_file():
                found.append(_native.schema_of_file(path) or 0)
    return max(filter(written.__contains__, found))


def readable(reading: Reading) -> Run:
    if isinstance(reading, Run):
        return reading
    raise reading


class Scan(NamedTuple):
    """The runs of a suite, oldest first, and the files that were left out.

    `skipped` counts them by a schema that this release cannot read. The others give, by file
    name, a message with the path, the cause and what to do.
    """

    runs: list[_native.Header]
    skipped: Counter[int]
    unreadable: dict[str, str]  # not even a JSON object
    refused: dict[str, str]  # not a valid run of this suite
    misfiled: dict[str, str]  # a run under another name than its key

    def leave_out(self, file: DocumentFile, fault: Refusal | OSError) -> None:
        if isinstance(fault, SchemaRefusedError):
            self.skipped[fault.found] += 1
        elif isinstance(fault, MisfiledRunError):
            self.misfiled[file.path.name] = str(fault)
        elif isinstance(fault, OSError):
            self.unreadable[file.path.name] = str(fault)
        else:
            self.refused[file.path.name] = str(fault)


def scan(
    store: Layout,
    tenant: str,
    suite: str,
    baseline: Run | None = None,
    declared: Declared | None = None,
) -> Scan:
    """Validate every `*.json` of the suite's folder, in parallel, keeping no case.

    Each run's `exit_code` is against `baseline`, for a suite with the `declared` cases.
    """
    store.inside(store.suite_dir(tenant, suite))
    store.inside(store.stopped_dir(tenant, suite))
    result, files = Scan([], Counter(), {}, {}, {}), []
    for name, folder in store.run_files(tenant, suite):
        if name.endswith(".json"):
            file = DocumentFile(folder / name, tenant, suite, name.removesuffix(".json"))
            # A plain file in this folder is in the store, which spares resolving its path.
            plain = os.path.isfile(file.path) and not os.path.islink(file.path)
            if not plain and (obstacle := file.obstacle(store)):
                result.unreadable[name] = str(obstacle)
            else:
                files.append(file)
    paths, against = [file.path for file in files], baseline.document if baseline else None
    ids = declared.ids() if declared else None
    for file, found in zip(files, _native.read_headers(paths, against, ids), strict=True):
        if isinstance(found, Exception):
            result.leave_out(file, file.refusal(found))
        elif fault := file.misplaced(found):
            result.leave_out(file, fault)
        else:
            result.runs.append(found)
    result.runs.sort(key=lambda run: run.created_at)
    return result


def runs_behind(store: Layout, baseline: Run, *, answers: bool = True) -> list[Run]:
    """The runs that `baseline` was promoted from, if they are stored here and recorded answers."""
    origin, found = origin_of(baseline), []
    for key in dict.fromkeys([origin.run, *origin.cases.values()]):
        try:
            [run] = read_many(store, baseline.tenant, baseline.suite, [key], answers=answers)
        except Refusal:  # The keys come from a file that anyone may edit.
            continue
        if isinstance(run, Run) and run.has_responses:
            found.append(run)
    return found


def with_answers(store: Layout, baseline: Run) -> Run:
    """`baseline`, with each case's answers where they are still stored."""
    return _with_answers_of(runs_behind(store, baseline), baseline)


def _with_answers_of(runs: Sequence[Run], baseline: Run) -> Run:
    documents = [run.document for run in runs]
    return Run.of(baseline.document.with_answers_of(documents)) if runs else baseline


class StoredAnswers:
    """The answers that a `run` was read without, which stay on disk until they are written again.

    A baseline has its own or, `from_source_runs`, those of the runs that it was promoted from.
    """

    def __init__(
        self, store: Layout, run: Run, *, is_baseline: bool, from_source_runs: bool
    ) -> None:
        def opened(one: Run, key: str | None) -> _native.AnswerFile:
            return _native.AnswerFile(_path_of(store, run.tenant, run.suite, key), one.document)

        behind = runs_behind(store, run, answers=False) if is_baseline and from_source_runs else []
        self.run, self._origin = _with_answers_of(behind, run), origin_of(run)
        self._own = [opened(run, None if is_baseline else run.key)] if run.has_responses else []
        self._behind = {one.key: [opened(one, one.key)] for one in behind}

    def files_of(self, case_id: str) -> list[_native.AnswerFile]:
        return self._own + self._behind.get(self._origin.cases.get(case_id, self._origin.run), [])


def origin_of(baseline: Run) -> PromotedFrom:
    return baseline.promoted_from or PromotedFrom(baseline.key, {})
