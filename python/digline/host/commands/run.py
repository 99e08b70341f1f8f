"""`digline run`: from a loaded project to a stored run."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from typing import NamedTuple

from digline._i18n import words_in
from digline.core.health import health
from digline.core.records import SCHEMA, canonical
from digline.core.run import Artifact, Run
from digline.errors import Refusal
from digline.host.commands.changed import carrying_over
from digline.host.commands.resume import (
    Flags,
    from_errors,
    from_journal,
    from_scratch,
    resume_hint,
    to_resume,
)
from digline.host.context import (
    Prepared,
    context_of,
    estimate_usd_of,
    pricing_of,
    readable_baseline,
    with_reasks,
)
from digline.host.git import unignored_notes
from digline.host.loader.imports import refuse_shadowing
from digline.host.loader.python import load_target, loaded_as, source_tree
from digline.host.loader.user_code import user_code
from digline.host.progress import Echo, Watch, unwatched
from digline.host.project import Project, resolve_key
from digline.host.provenance import Provenance
from digline.report.bill import error_lines
from digline.run.case import Mapper, Target, default_mapper
from digline.run.engine.answers import TargetAnswers
from digline.run.engine.concurrency import NO_LIMITS, Limits
from digline.run.engine.evaluate import Evaluated, Evaluator
from digline.run.engine.executor import Executor
from digline.run.engine.plan import CallPlan, RunContext, adaptive_of, refuse_stopping_early
from digline.run.engine.preflight import preflight, suite_notes
from digline.run.engine.runner import described, run_cases
from digline.run.suite import Suite
from digline.store.documents import FileResultStore
from digline.store.journal import Journal, Pending
from digline.store.layout import RunRef
from digline.text import counted

_REASONS_SHOWN = 3


class RunOptions(NamedTuple):
    """The flags of `run` and `rejudge`. `resume` and `retry_errors` are keys, or `latest`."""

    target: str | None = None
    metadata: Mapping[str, str] | None = None
    resume: str | None = None
    keep_errors: bool = False
    retry_errors: str | None = None
    accepting_baseline_schema: int | None = None
    limits: Limits = NO_LIMITS
    scheduler: str | None = None
    judge_samples: int = 0
    changed: bool = False
    for_baseline: bool = False
    fail_fast: bool = False
    selection: Flags | None = None
    """The flags by which a trial's cases were chosen."""
    approve: Callable[[Suite, Prepared], None] | None = None
    """Is shown the plan before any call is made, and raises to refuse it."""
    charge_reask: Callable[[int], bool] | None = None
    """Is given the calls of each re-ask beforehand, and may decline it."""

    def to_repeat(self, rejudged_from: str | None = None) -> Flags:
        """For `--resume`. The journal itself remembers `for_baseline` and `fail_fast`."""
        return {
            **({"--run": rejudged_from} if rejudged_from else {}),
            **(self.selection or {}),
            "--changed": self.changed,
            "--target": self.target,
            "--scheduler": self.scheduler,
            "--judge-samples": self.judge_samples or None,
            "--accepting-baseline-schema": self.accepting_baseline_schema,
            "--jobs": self.limits.jobs,
            "--timeout": self.limits.timeout,
            "--max-cost": self.limits.max_cost,
        }


class Measured(NamedTuple):
    """A stored run, the plan that it followed, and the notes on its suite.

    `scores` is the run without the answers that it recorded, which stay on disk. `unpriced` has
    each reason for which a call had no cost.
    """

    ref: RunRef
    scores: Run
    plan: CallPlan
    store: FileResultStore
    notes: tuple[str, ...] = ()
    unpriced: Sequence[str] = ()

    @property
    def run(self) -> Run:
        """The whole run, read from the store."""
        return self.store.read_run(self.ref)


def run_suite(
    project: Project, echo: Echo, options: RunOptions | None = None, watch: Watch = unwatched
) -> Measured:
    """Run the suite against its target, and store the run.

    Whatever ends it early, `RunStopped` and `KeyboardInterrupt` included, is raised after a line
    that says how to resume.
    """
    return run_cases_of(project, project.suite, echo, options or RunOptions(), watch)


def run_cases_of(
    project: Project, suite: Suite, echo: Echo, options: RunOptions, watch: Watch
) -> Measured:
    """As `run_suite`, for the project's own `suite` or for the part of it that is a trial."""
    prepared, evaluator = _planned(project, suite, echo, options)
    return carry_out(project, prepared, evaluator, options, echo, watch)


def refuse_unrunnable(project: Project, suite: Suite) -> None:
    """Raise whatever would keep a run of `suite` from starting. No call is paid for."""
    prepared, evaluator = _planned(project, suite, lambda _: None, RunOptions())
    with prepared.provenance.tracker if prepared.provenance else nullcontext():
        _refuse_unready(evaluator)
    project.store.ensure_suite_dir(suite.tenant, suite.name)


def _planned(
    project: Project, suite: Suite, echo: Echo, options: RunOptions
) -> tuple[Prepared, Evaluator]:
    store, loaded = project
    provenance = Provenance(loaded, suite, options.target)
    with provenance.tracker:
        target = load_target(options.target, loaded, loaded.spec)
    context = context_of(project, target)
    if suite is not project.suite:
        context = context._replace(trial_of=context.config_hash(project.suite))
    journal, source = to_resume(project, options.resume, options.to_repeat(), echo), None
    began = journal.headers[0] if journal else {}
    baseline = readable_baseline(store, suite, options.accepting_baseline_schema)
    if options.retry_errors is not None:
        key = resolve_key(store, suite, options.retry_errors).key
        source = store.read_run(RunRef(suite.tenant, suite.name, key))
        began = {"for_baseline": source.is_for_baseline}
    for_baseline = options.for_baseline or bool(began.get("for_baseline"))
    fail_fast = options.fail_fast or bool(began.get("fail_fast"))
    refuse_stopping_early(for_baseline=for_baseline, fail_fast=fail_fast)
    adaptive = adaptive_of(baseline, for_baseline=for_baseline)
    answers, schema = TargetAnswers(target), store.schema_of(suite.tenant, suite.name)
    evaluator = Evaluator(suite, answers, limits=options.limits, adaptive=adaptive, schema=schema)
    context = context._replace(adaptive=adaptive)
    prepared = new_or_resumed(evaluator, context, provenance, options, journal)
    if source:
        prepared = from_errors(prepared, suite, target, source)
    elif options.changed or began.get("changed"):
        prepared = carrying_over(project, prepared, target, baseline)
    charge = options.charge_reask
    prepared = with_reasks(prepared, suite, baseline, fail_fast=fail_fast, charge=charge)
    estimate = estimate_usd_of(project, baseline, prepared.plan.expected_calls)
    return prepared._replace(plan=prepared.plan._replace(estimate_usd=estimate)), evaluator


def prepare(
    suite: Suite,
    target: Target,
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
    context = RunContext(now, pricing_of(target), git_commit, {}, artifacts, pinned)
    loaded = loaded_as(suite)
    new = from_scratch(suite, TargetAnswers(target), context, loaded and Provenance(loaded, suite))
    return from_journal(new, suite, target, resume, retry_errors=retry_errors) if resume else new


def measure(
    suite: Suite,
    target: Target,
    *,
    store: FileResultStore,
    prepared: Prepared,
    run_metadata: Mapping[str, object] | None = None,
    artifacts: Mapping[str, Artifact] | None = None,
    pinned: Sequence[str] = (),
    modules_unchecked: Sequence[str] | None = None,
    mapper: Mapper = default_mapper,
    accepting_baseline_schema: int | None = None,
    limits: Limits = NO_LIMITS,
) -> Measured:
    """Run what `prepare` planned, and store it. If it is interrupted, its journal stays.

    Raises `RunStopped` at the cost cap.
    """
    baseline = readable_baseline(store, suite, accepting_baseline_schema)
    adaptive = adaptive_of(baseline, for_baseline=False)
    context = prepared.context._replace(
        metadata={**prepared.context.metadata, **(run_metadata or {})},
        artifacts=artifacts or {},
        pinned=pinned,
        modules_unchecked=modules_unchecked,
        adaptive=adaptive,
    )
    loaded = loaded_as(suite)
    if prepared.provenance and (
        loaded is None
        or source_tree(loaded.spec, store.project_root).base != prepared.provenance.tree.base
    ):
        prepared = prepared._replace(provenance=None)  # Its paths start from another root.
    prepared = with_reasks(prepared._replace(context=context), suite, baseline)
    schema = store.schema_of(suite.tenant, suite.name)
    answers = TargetAnswers(target, mapper=mapper)
    evaluator = Evaluator(suite, answers, mapper, limits, 0, adaptive, schema)
    return _run_and_store(store, prepared, Executor(evaluator, prepared.work))


def new_or_resumed(
    evaluator: Evaluator,
    context: RunContext,
    provenance: Provenance,
    options: RunOptions,
    journal: Pending | None,
) -> Prepared:
    """A new run, or under `--resume` the rest of an unfinished one."""
    suite, answers = evaluator.suite, evaluator.answers
    new = from_scratch(
        suite, answers, context._replace(metadata=options.metadata or {}), provenance
    )
    if journal is None:
        return new
    return from_journal(new, suite, answers.target, journal, retry_errors=not options.keep_errors)


def carry_out(
    project: Project,
    prepared: Prepared,
    evaluator: Evaluator,
    options: RunOptions,
    echo: Echo,
    watch: Watch,
) -> Measured:
    """Make the prepared run, telling the person its plan first and its troubles last."""
    if options.approve:
        options.approve(evaluator.suite, prepared)
    store, suite, notes = project.store, project.suite, suite_notes(evaluator.suite)

    unseen = prepared.provenance and prepared.provenance.unseen_note()

    def announce() -> None:
        for line in _plan_lines(prepared, notes):
            echo(f"digline: {line}")

    with (
        resume_hint(project, prepared.key, options.to_repeat(prepared.context.rejudged_from), echo),
        _executor(project, prepared, evaluator, options) as executor,
    ):
        measured = _run_and_store(store, prepared, executor, announce, watch)
    contradictions = _contradiction_notes(measured.scores) if evaluator.suite.watching else []
    closing_notes = [
        *(
            []
            if unseen
            else filter(None, [prepared.provenance and prepared.provenance.unseen_note()])
        ),
        *executor.notes,
        *(f"some calls have no cost: {reason}" for reason in measured.unpriced[:_REASONS_SHOWN]),
        *error_lines(measured.scores, suite.cases),
        *contradictions,
        *unignored_notes(store.project_root, suite.tenant),
    ]
    if (schema := options.accepting_baseline_schema) is not None:
        closing_notes.append(f"ran with the baseline at schema {schema}, as accepted")
    for line in closing_notes:
        echo(f"digline: {line}")
    return measured._replace(notes=(*notes, *contradictions))


def _contradiction_notes(run: Run) -> list[str]:
    """`run` is no gate and exits 0, so it says what would make the gate red."""
    from digline.report.health import contradiction_clauses

    return [*contradiction_clauses(health(run, None), words_in("en"))]


def _run_and_store(
    store: FileResultStore,
    prepared: Prepared,
    executor: Executor,
    announce: Callable[[], None] = lambda: None,
    watch: Watch = unwatched,
) -> Measured:
    """Journal each case as it ends. `announce` is called once only a preflight can still refuse."""
    evaluator, context, work = executor.evaluator, prepared.context, prepared.work
    suite, earlier, provenance = evaluator.suite, prepared.resume, prepared.provenance
    tracking = provenance.tracker if provenance else nullcontext()
    drain = provenance.drain if provenance else list
    evaluator.folder = provenance.tree.top if provenance else ""
    empty = context.empty_run(suite, evaluator.secrets)
    journal = (
        earlier.journal if earlier else Journal(store, RunRef(suite.tenant, suite.name, empty.key))
    )
    if journal.is_live():
        raise journal.busy()
    announce()
    with tracking:
        _refuse_unready(evaluator, work.carried.picks)
    store.ensure_suite_dir(suite.tenant, suite.name)
    header = prepared.header | {
        "created_at": context.created_at,
        "started_at": prepared.started_at,
        "metadata": canonical(empty.metadata),
        "accesses": drain(),
    }
    with journal.open_segment(earlier.last_segment + 1 if earlier else 1, header) as segment:

        def write(evaluated: Evaluated) -> None:
            refuse_shadowing()
            segment.write(evaluated, executor.observed(), drain())

        if not earlier:  # Results taken from a finished run must be there for a resume, too.
            for result in work.done.values():
                write(evaluator.adopt(result))
            for result in work.answered.values():
                write(evaluator.adopt(result, "stopped"))
        with (
            watch(len(suite.cases) - len(work.done) - len(work.carried.picks)) as progress,
            tracking,
        ):
            observers = [write, progress] if progress else [write]
            run = run_cases(
                context, work._replace(keeps_answers=False), executor, executor.cap, observers
            )
        if max(evaluator.schema, run.schema_version) > SCHEMA:  # or the writer would drop it all
            run = described(run, evaluator)
        if provenance:
            run = provenance.recorded_in(run)
        ref = store.write_run(run, journal, prepared.carried_answers)
        return Measured(ref, run, prepared.plan, store, unpriced=executor.unpriced)


@contextmanager
def _executor(
    project: Project, prepared: Prepared, evaluator: Evaluator, options: RunOptions
) -> Iterator[Executor]:
    if options.scheduler is None:
        yield Executor(evaluator, prepared.work)
        return
    from digline.host.dask import DaskExecutor, connect

    with closing(connect(options.scheduler)) as client:
        yield DaskExecutor(evaluator, prepared, client, project, options.target)


def _plan_lines(prepared: Prepared, notes: Sequence[str]) -> Iterator[str]:
    yield prepared.plan.sentence(replayed=prepared.context.rejudged_from is not None)
    yield from prepared.notes
    if prepared.provenance and (unseen := prepared.provenance.unseen_note()):
        yield unseen
    yield from notes
    if prepared.retrying:
        causes = ", ".join(f"{n} × {cause}" for cause, n in sorted(prepared.retrying.items()))
        yield f"retrying {counted(prepared.plan.retried, 'errored case')}: {causes}"


def _refuse_unready(evaluator: Evaluator, done: Container[str] = ()) -> None:
    """Turn whatever a `preflight` raises into a refusal that shows no credential."""
    try:
        with user_code("the run cannot start"):
            preflight(evaluator.suite, evaluator.answers.target, done)
    except Refusal as refusal:
        raise refusal.masked(evaluator.secrets.mask) from None
