"""`--resume` and `--retry-errors`: which earlier results a run can reuse."""

from collections import Counter
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeAlias

from digline.core.health import first_few
from digline.core.result import CaseResult, Reviewed
from digline.core.run import Run, SystemConfig
from digline.errors import Command, Refusal, UsageError
from digline.host.context import Prepared, files_record, identity_of
from digline.host.progress import Echo
from digline.host.project import LATEST, Project, command_line, full_key
from digline.host.provenance import Provenance
from digline.run.case import Case, ReviewedAnswer
from digline.run.engine.answers import AnswerSource
from digline.run.engine.billing import CostCeilingReached, RunStopped
from digline.run.engine.failures import UnknownCost
from digline.run.engine.plan import RunContext, Work, planned_calls
from digline.run.engine.protocols import (
    Observed,
    is_recorded,
    judge_config,
    seed_observed,
    target_config,
)
from digline.run.engine.sanitize import has_error
from digline.run.suite import Suite
from digline.store.documents import TrialStore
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


def from_scratch(
    suite: Suite, answers: AnswerSource, context: RunContext, provenance: Provenance | None
) -> Prepared:
    """A new run of every case. No call is made, and nothing is written."""
    plan = planned_calls(suite, judge_samples=context.judge_samples, adaptive=context.adaptive)
    header = identity_of(suite, answers, context, provenance)
    return Prepared(context, header, Work(), plan, context.created_at, provenance=provenance)


def from_journal(
    new: Prepared, suite: Suite, target: object, journal: Pending, *, retry_errors: bool
) -> Prepared:
    """The rest of the run in `journal`, which must have begun under the conditions of `new`."""
    refusal = f"run {journal.key} cannot be resumed"
    if journal.refusal:
        raise ResumeRefusedError(f"{refusal}: {journal.refusal}")
    if "sources" not in journal.headers[0]:
        new = _without_provenance(new, suite)
    _refuse_changes(refusal, differing(journal.headers[-1], new.header))
    if provenance := new.provenance:
        try:
            sources = provenance.of_journal(journal.headers[0]["sources"], journal.accesses)
            changed = provenance.changed_since(sources)
        except (TypeError, ValueError, AttributeError):
            raise ResumeRefusedError(f"{refusal}: its record of sources is damaged") from None
        _refuse_changes(refusal, changed)
        provenance.tracker.extend(journal.accesses)
    declared, done, again = {stored(case.id) for case in suite.cases}, {}, {}
    for key, case in journal.cases.items():
        result = CaseResult.from_record(case)
        if key not in declared or not (result.verdicts or result.suspended):
            raise ResumeRefusedError(f"{refusal}: its case {key!r} is no result of this suite")
        if retry_errors and has_error(result):
            again[key] = result
        else:
            done[key] = replace(result, responses=())  # They stay in the journal.
    _refuse_cut_reasoning(refusal, again.values())
    if journal.observed:
        seed_observed(suite, target, journal.observed)
    stopped = {key: CaseResult.from_record(case) for key, case in journal.stopped.items()}
    answered = _answered(again | stopped, done, new.plan.samples)
    work = Work(done, answered, journal.spent, reasked=journal.reasks, retry_errors=retry_errors)
    work = work._replace(first_samples=journal.first_samples, latencies=journal.latencies)
    work = work._replace(target_config=journal.observed.target if journal.observed else None)
    first, *later = journal.headers
    context = new.context._replace(
        created_at=first["created_at"],
        metadata={**journal.headers[-1].get("metadata", {}), **new.context.metadata},
        resumed_at=[*(header["started_at"] for header in later), new.started_at],
    )
    retrying = Counter(journal.causes[key] or "assertion" for key in again)
    return with_work(new, suite, work, retrying)._replace(context=context, resume=journal)


def from_errors(new: Prepared, suite: Suite, target: object, source: Run) -> Prepared:
    """The run `new`, given each result of the finished run `source` that has no error."""
    refusal = f"run {source.key} cannot be completed"
    if source.rejudged_from or source.redacted or source.trial:
        raise ResumeRefusedError(
            f"{refusal}: it is a replay, a trial or redacted. Name a run as it was made"
        )
    if source.sources is None:
        new = _without_provenance(new, suite)
    then = Observed(source.target_config, source.judge_config)
    if is_recorded(then.target.values):  # The target declared none, and calls may add to it.
        then = then._replace(target=SystemConfig())
    seed_observed(suite, target, then)
    now = new.header | configs_record(Observed(target_config(target), judge_config(suite)))
    known = {name: getattr(source, name) for name in IDENTITY if hasattr(source, name)}
    known |= configs_record(then) | files_record(source.artifacts, source.pinned)
    known["for_baseline"] = source.is_for_baseline
    _refuse_changes(refusal, differing(now | known, now))
    edited: Container[str] = ()
    if new.provenance and source.sources:
        _refuse_changes(refusal, new.provenance.changed_since(source.sources))
        new.provenance.inherit(source.sources)
        edited = set(new.provenance.digests.changes(source).edited)
    results = {result.case_id: result for result in source.results if result.case_id not in edited}
    done, again = {}, {}
    for case in suite.cases:
        result = results.get(stored(case.id))
        if result is None or result.suspended or case.suspended:
            continue
        if has_error(result):
            again[result.case_id] = result
        elif _role(result, result.reviewed) == _role(case, case.reviewed_answer):
            done[result.case_id] = result
    if not (
        again
        or any(has_error(case) for case in source.results if case.case_id in edited)
        or any(None in v.reasks[-1:] for case in done.values() for v in case.verdicts)
    ):
        raise ResumeRefusedError(f"{refusal}: none of the suite's cases errored in it")
    _refuse_cut_reasoning(refusal, again.values())
    metadata = {**source.metadata, "completed_from": source.key, **new.context.metadata}
    retrying = Counter("target" if result.error_kind else "assertion" for result in again.values())
    work = Work(done, _answered(again, done, new.plan.samples), completes=source)
    prepared = with_work(new, suite, work._replace(target_config=source.target_config), retrying)
    return prepared._replace(context=new.context._replace(metadata=metadata))


def _without_provenance(new: Prepared, suite: Suite) -> Prepared:
    """For reusing what another release measured, which can only go by the commit."""
    header = {name: value for name, value in new.header.items() if name != "sources"}
    return new._replace(header=header | {"cases_digest": suite.cases_digest()}, provenance=None)


def with_work(new: Prepared, suite: Suite, work: Work, retrying: Mapping[str, int]) -> Prepared:
    """`new`, with this work and its plan."""
    plan = planned_calls(
        suite,
        done=work.done.keys() | work.carried.picks.keys(),
        answered=work.answered,
        retried=sum(retrying.values()),
        judge_samples=new.context.judge_samples,
        adaptive=new.context.adaptive,
    )
    carried = len(work.carried.picks)
    plan = plan._replace(reused=plan.reused - carried, carried=carried)
    return new._replace(work=work, plan=plan, retrying=retrying)


def _answered(
    errored: Mapping[str, CaseResult], done: Container[str], samples: int
) -> dict[str, CaseResult]:
    """The results whose answers are all recorded, and which only judges failed to score."""
    return {
        key: result
        for key, result in errored.items()
        if key not in done
        and len(result.responses) == samples
        and not any(answer.oversize or answer.withheld for answer in result.responses)
        and all(verdict.judged for verdict in result.verdicts if verdict.status == "error")
    }


def _refuse_changes(refusal: str, fields: Sequence[str]) -> None:
    if fields:
        raise ResumeRefusedError(
            f"{refusal}: since it began, {first_few(fields)} changed. "
            "Undo that, or start a new run with ",
            Command("run"),
        )


def _refuse_cut_reasoning(refusal: str, errored: Collection[CaseResult]) -> None:
    if not errored:
        return
    from digline.core.output import had_cut_reasoning

    if had_cut_reasoning(errored):
        raise ResumeRefusedError(
            f"{refusal}: the token limit cut the model's reasoning, which could be scored as an "
            "answer. Raise max_tokens, and start a new run with ",
            Command("run"),
        )


def _role(case: Case | CaseResult, review: Reviewed | ReviewedAnswer | None) -> object:
    """What a case's scores are held to, the same for its declaration and for its result."""
    band = case.calibration
    limits = band and (band.check, round(band.low, 6), round(band.high, 6))
    return bool(case.canary), limits, review and (review.check, review.good)


Flags: TypeAlias = Mapping[str, object]
"""The flags that a resume repeats: None or False if not given, and a tuple if given many times.

Those of a replay have `--run`.
"""


def to_resume(project: Project, key: str | None, flags: Flags, echo: Echo) -> Pending | None:
    """The journal that `--resume` names. Without the flag each one is only mentioned.

    `flags` has `--run` for a replay, which resumes only replays; `run` resumes only the others.
    """
    usable, suite = {}, project.suite
    key = key and full_key(key, project.store.journal_keys(suite.tenant, suite.name))
    for pending in _unfinished(project, echo):
        if pending.is_foreign:
            echo(f"note: run {pending.key} is unfinished, and only its own user can resume it")
            continue
        if pending.refusal:
            delete = command_line(*project, "delete", "--run", pending.key)
            echo(
                f"note: the journal of run {pending.key} is unusable: {pending.refusal}. "
                f"To remove it: `{delete}`"
            )
            continue
        source = pending.rejudged_from
        if same_kind := (source is None) == ("--run" not in flags):
            usable[pending.key] = pending
        if key is None or (key == pending.key and not same_kind):
            own = {
                "--run": source,
                "--judge-samples": pending.headers[0].get("judge_samples") or None,
            }
            repeated = {**(flags if same_kind else {}), **(own if source else {})}
            echo(
                f"note: run {pending.key} is unfinished, with {counted(len(pending.cases), 'case')}"
                f" journalled; its process {pending.state()}. "
                f"To finish it: `{_command(project, pending.key, repeated)}`"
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
        echo(f"digline: {stop}{_next_step(stop, project, key, flags)}")
        raise
    except BaseException:
        journal = Journal(project.store, RunRef(project.suite.tenant, project.suite.name, key))
        if journal.is_finished():
            echo(f"digline: the run is stored, as {key}")
        elif journal.segments():
            command = _command(project, key, flags)
            echo(f"digline: the run is unfinished. Its finished cases are kept: `{command}`")
        raise


def _next_step(stop: RunStopped, project: Project, key: str, flags: Flags) -> str:
    uncapped = _command(project, key, {**flags, "--max-cost": None})
    if isinstance(stop, CostCeilingReached):
        return f". To go on, with a higher --max-cost or with none: `{uncapped}`"
    if isinstance(stop.fault, UnknownCost):
        return (
            ". A cap needs every call's cost, from a model's price or `Response(cost_usd=...)`. "
            f"To go on without a cap: `{uncapped}`"
        )
    if stop.fault:
        return f". To go on once that is fixed: `{_command(project, key, flags)}`"
    return ""  # The reason itself says what to change.


def _unfinished(project: Project, echo: Echo) -> Iterator[Pending]:
    """Each journal that is still needed. The write lock keeps them there while they are read."""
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
    words = []
    for flag, given in flags.items():
        for value in given if isinstance(given, tuple) else [given]:
            words += (
                []
                if value is None or value is False
                else [flag]
                if value is True
                else [flag, str(value)]
            )
    name = (
        "try" if isinstance(project.store, TrialStore) else "rejudge" if "--run" in flags else "run"
    )
    return command_line(*project, name, "--resume", key, *words)
