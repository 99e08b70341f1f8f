"""`--resume` and `--retry-errors`: which earlier results a run can reuse."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

from digline._native import run_key
from digline.core.records import Record
from digline.core.result import CalibrationBand, CaseResult
from digline.core.run import Artifact, Run
from digline.errors import Refusal, UsageError
from digline.host.context import files_record, identity_of
from digline.host.progress import Echo
from digline.host.project import LATEST, Project, command_line
from digline.run.case import Calibration
from digline.run.engine.concurrency import RunStopped
from digline.run.engine.plan import CallPlan, planned_calls
from digline.run.engine.protocols import (
    Observed,
    judge_config,
    seed_observed,
    target_config,
)
from digline.run.engine.sanitize import has_error
from digline.run.suite import Suite
from digline.store.journal import (
    IDENTITY,
    Journal,
    JournalBusyError,
    Pending,
    configs_record,
    differing,
    journals,
)
from digline.store.layout import RunRef
from digline.store.lock import write_lock
from digline.text import counted, stored


class ResumeRefusedError(Refusal):
    """Earlier results cannot be part of this run."""


class Prepared(NamedTuple):
    """A run that is about to start: its journal's header, its plan, and the results it has already.

    `retrying` counts by cause the errored cases that will be called again.
    """

    header: Record
    plan: CallPlan
    done: Mapping[str, CaseResult]
    retrying: Mapping[str, int]
    resume: Pending | None = None

    @property
    def created_at(self) -> str:
        return str(self.header["created_at"])

    @property
    def key(self) -> str:
        return run_key(self.created_at, self.header["config_hash"])


def prepare(
    suite: Suite,
    target: object,
    *,
    now: str,
    git_commit: str | None,
    artifacts: Mapping[str, Artifact],
    pinned: Sequence[str] = (),
    resume: Pending | None = None,
    retry_errors: bool = True,
) -> Prepared:
    """Plan a new run, or the rest of `resume`, which must have been made under the same conditions.

    No call is made, and nothing is written.
    """
    header = identity_of(suite, target, git_commit, artifacts, pinned)
    header |= {"created_at": now, "started_at": now, "metadata": {}}
    if resume is None:
        return Prepared(header, planned_calls(suite), {}, {})
    refusal = f"run {resume.key} cannot be resumed"
    if resume.refusal:
        raise ResumeRefusedError(f"{refusal}: {resume.refusal}")
    _refuse_changes(refusal, differing(resume.headers[0], header))
    results = {case_id: CaseResult.from_record(case) for case_id, case in resume.cases.items()}
    declared = {stored(case.id) for case in suite.cases}
    for case_id, result in results.items():
        if case_id not in declared or not (result.verdicts or result.suspended):
            raise ResumeRefusedError(f"{refusal}: its case {case_id!r} is no result of this suite")
    if resume.observed:
        seed_observed(suite, target, resume.observed)
    again = {key for key, result in results.items() if retry_errors and has_error(result)}
    done = {key: result for key, result in results.items() if key not in again}
    header["created_at"] = resume.headers[0]["created_at"]
    header["metadata"] = resume.headers[-1].get("metadata", {})
    retrying = Counter(resume.causes[key] or "assertion" for key in again)
    return Prepared(
        header, planned_calls(suite, done=done, retried=len(again)), done, retrying, resume
    )


def completing(prepared: Prepared, suite: Suite, target: object, source: Run) -> Prepared:
    """The new run `prepared`, given each result of the finished run `source` with no error."""
    refusal = f"run {source.key} cannot be completed"
    if source.rejudged_from or source.redacted:
        raise ResumeRefusedError(
            f"{refusal}: it is a replay, or redacted. Name a run as it was made"
        )
    then = Observed(source.target_config, source.judge_config)
    seed_observed(suite, target, then)
    now = prepared.header | configs_record(Observed(target_config(target), judge_config(suite)))
    known = {name: getattr(source, name) for name in IDENTITY if hasattr(source, name)}
    known |= configs_record(then) | files_record(source.artifacts, source.pinned)
    _refuse_changes(refusal, differing(now | known, now))
    results = {result.case_id: result for result in source.results}
    done, retrying = {}, Counter[str]()
    for case in suite.cases:
        result = results.get(stored(case.id))
        if result is None or result.suspended or case.suspended:
            continue
        band, known_answer = result.calibration, case.calibration
        if has_error(result):
            retrying["target" if result.error_kind else "assertion"] += 1
        elif result.canary == bool(case.canary) and _band(band) == _band(known_answer):
            done[result.case_id] = result
    if not retrying:
        raise ResumeRefusedError(f"{refusal}: none of the suite's cases errored in it")
    header = prepared.header | {"metadata": {**source.metadata, "completed_from": source.key}}
    plan = planned_calls(suite, done=done, retried=retrying.total())
    return Prepared(header, plan, done, retrying)


def _refuse_changes(refusal: str, fields: Sequence[str]) -> None:
    if fields:
        raise ResumeRefusedError(
            f"{refusal}: since it began, {', '.join(fields)} changed. "
            "Undo that, or start a new run with `digline run`"
        )


def _band(band: CalibrationBand | Calibration | None) -> tuple[str, float, float] | None:
    return None if band is None else (band.check, round(band.low, 6), round(band.high, 6))


Flags: TypeAlias = Mapping[str, object]
"""The flags that a resume should repeat, with None for one that was not given."""


def to_resume(project: Project, key: str | None, flags: Flags, echo: Echo) -> Pending | None:
    """The journal that `--resume` names. Without the flag each one is only mentioned."""
    usable = {}
    for pending in _unfinished(project, echo):
        if pending.refusal:
            delete = command_line(*project, "delete", "--run", pending.key)
            echo(
                f"note: the journal of run {pending.key} is unusable: {pending.refusal}. "
                f"To remove it: `{delete}`"
            )
            continue
        usable[pending.key] = pending
        if key is None:
            echo(
                f"note: run {pending.key} is unfinished, with {counted(len(pending.cases), 'case')}"
                f" journalled; its process {pending.state()}. "
                f"To finish it: `{_command(project, pending.key, flags)}`"
            )
    if key is None:
        return None
    key = max(usable, default=LATEST) if key == LATEST else key
    if key not in usable:
        which = "" if key == LATEST else f" {key}"
        others = f"these can be resumed: {', '.join(usable)}" if usable else "leave out --resume"
        raise UsageError(f"there is no unfinished run{which} to resume: {others}")
    return usable[key]


@contextmanager
def resume_hint(project: Project, key: str, flags: Flags, echo: Echo) -> Iterator[None]:
    """Say how to go on, if the block ends early and leaves a journal."""
    try:
        yield
    except JournalBusyError:
        raise
    except RunStopped as stop:
        command = _command(project, key, {**flags, "--max-cost": None})
        echo(f"digline: {stop}. To go on, with a higher --max-cost or with none: `{command}`")
        raise
    except BaseException:
        journal = Journal(project.store, RunRef(project.suite.tenant, project.suite.name, key))
        if journal.is_finished():
            echo(f"digline: the run is stored, as {key}")
        elif journal.segments():
            command = _command(project, key, flags)
            echo(f"digline: the run is unfinished. Its finished cases are kept: `{command}`")
        raise


def _unfinished(project: Project, echo: Echo) -> Iterator[Pending]:
    """Each journal that is still needed. It holds the turn, so that none goes while it is read."""
    store, tenant, suite = project.store, project.suite.tenant, project.suite.name
    if not store.journal_dir(tenant, suite).is_dir():
        return
    with write_lock(store, tenant, suite):
        found, strays = journals(store, tenant, suite)
        for path in strays:
            echo(f"note: {path} is not named like a journal, and so is unusable: remove it")
        for journal in found:
            if journal.segments() and not journal.is_finished():
                yield Pending(journal)
            elif journal.remove():
                echo(f"note: removed the journal of run {journal.key}, which had been written")


def _command(project: Project, key: str, flags: Flags) -> str:
    words = [str(word) for pair in flags.items() if pair[1] is not None for word in pair]
    return command_line(*project, "run", "--resume", key, *words)
