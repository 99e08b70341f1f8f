"""`digline run` and `digline rejudge`: from a loaded project to a stored run."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from digline.core.records import Record
from digline.core.run import Artifact, Run
from digline.core.values import canonical
from digline.errors import Refusal, SchemaRefusedError, UsageError
from digline.host.artifacts import read_artifacts, read_pinned
from digline.host.commands.resume import (
    Flags,
    Prepared,
    completing,
    prepare,
    resume_hint,
    to_resume,
)
from digline.host.git import git_commit, unignored_notes
from digline.host.loader.python import load_target, price_for
from digline.host.loader.user_code import user_code
from digline.host.progress import Echo, Watch, unwatched
from digline.host.project import Project, resolve_key, utc_now_iso
from digline.run.engine.concurrency import NO_LIMITS, Limits
from digline.run.engine.evaluate import Evaluated, Evaluator
from digline.run.engine.plan import CallPlan, planned_calls, suite_notes
from digline.run.engine.protocols import judges, preflight, price_digest_of
from digline.run.engine.replay import Replay, check_judge_samples, rejudge
from digline.run.engine.runner import NOTHING_SPENT, Runner, blank_run
from digline.run.response import Mapper, Target, default_mapper
from digline.run.suite import Suite
from digline.secrets import Secrets
from digline.store.documents import FileResultStore
from digline.store.journal import Journal
from digline.store.layout import RunRef
from digline.text import counted


def estimate_usd(project: Project, target_calls: int) -> float | None:
    """The cost of so many calls and their judging, at the rate of the last run."""
    run = _last_run(project)
    if run is None or run.usage is None or not run.usage.target.calls:
        return None
    spent = run.usage.target.spent_usd + run.usage.judge.spent_usd
    return spent / run.usage.target.calls * target_calls or None


def _last_run(project: Project) -> Run | None:
    """The newest run that called the target. A fresh clone has only its baseline."""
    store, suite = project.store, project.suite
    try:
        runs = map(store.read_run, reversed(store.list_runs(suite.tenant, suite.name)))
        live = next((run for run in runs if run.rejudged_from is None), None)
        return live or store.read_baseline(suite.tenant, suite.name)
    except (Refusal, OSError):
        return None


class Measured(NamedTuple):
    """A stored run, the plan that it followed, and the notes on its suite."""

    ref: RunRef
    run: Run
    plan: CallPlan
    notes: tuple[str, ...] = ()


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
    runner_for: Callable[..., Runner] = Runner,
    announce: Callable[[], None] | None = None,
    watch: Watch = unwatched,
) -> Measured:
    """Run what `prepare` planned, and store it. If it is interrupted, its journal stays.

    `announce` is called once only the target and the judges are left to object. Raises
    `RunStopped` at the cost cap.
    """
    earlier = prepared.resume
    blank = blank_run(
        suite,
        pricing=price_digest_of(target),
        created_at=prepared.created_at,
        git_commit=prepared.header["git_commit"],
        run_metadata={**prepared.header["metadata"], **(run_metadata or {})},
        artifacts=artifacts,
        pinned=pinned,
        modules_unchecked=modules_unchecked,
    )
    if earlier:
        segments = [*earlier.headers[1:], prepared.header]
        blank = replace(blank, resumed_at=tuple(header["started_at"] for header in segments))
    journal = Journal(store, RunRef(suite.tenant, suite.name, blank.key))
    if journal.is_live():
        raise journal.busy()
    refuse_unreadable_baseline(store, suite, accepting_schema=accepting_baseline_schema)
    evaluator = Evaluator(suite, target, mapper, limits)
    runner = runner_for(evaluator, earlier.spent if earlier else NOTHING_SPENT)
    if announce:
        announce()
    refuse_unready(suite, target)
    store.ensure_suite_dir(suite.tenant, suite.name)
    header = prepared.header | {"metadata": canonical(blank.metadata)}
    done = {key: evaluator.adopt(result) for key, result in prepared.done.items()}
    with journal.open_segment(earlier.last_segment + 1 if earlier else 1, header) as segment:
        if not earlier:  # Results taken from a finished run must be there for a resume, too.
            for kept in done.values():
                segment.write(kept, runner.observed())
        with watch(len(suite.cases) - len(done)) as tell:

            def on_case(evaluated: Evaluated) -> None:
                segment.write(evaluated, runner.observed())
                if tell:
                    tell(evaluated)

            run = runner.run(blank, done, on_case)
        return Measured(store.write_run(run), run, prepared.plan)


def refuse_unreadable_baseline(
    store: FileResultStore, suite: Suite, *, accepting_schema: int | None = None
) -> None:
    """Refuse to pay for a run that could not be compared, unless that is known and accepted."""
    try:
        baseline = store.read_baseline(suite.tenant, suite.name)
    except SchemaRefusedError as error:
        if error.found != accepting_schema:
            way_out = f"To run all the same, pass --accepting-baseline-schema {error.found}"
            raise SchemaRefusedError(f"{error}. {way_out}", error.found) from None
        return
    if accepting_schema not in (None, baseline and baseline.document.upgraded_from):
        raise UsageError(
            f"--accepting-baseline-schema {accepting_schema} has nothing to accept, as no baseline "
            "is at that schema: leave it out"
        )


def refuse_unready(suite: Suite, target: object) -> None:
    """Turn whatever a `preflight` raises into a refusal that shows no credential."""
    try:
        with user_code("the run cannot start"):
            preflight(suite, target)
    except Refusal as refusal:
        secrets = Secrets([target, *judges(suite.assertions)])
        refusal.args = (secrets.mask(str(refusal)), *refusal.args[1:])
        raise refusal from None


class RunOptions(NamedTuple):
    """The flags of `digline run`. `resume` and `retry_errors` are keys, or `latest`."""

    target: str | None = None
    metadata: Mapping[str, str] | None = None
    resume: str | None = None
    keep_errors: bool = False
    retry_errors: str | None = None
    accepting_baseline_schema: int | None = None
    limits: Limits = NO_LIMITS
    scheduler: str | None = None

    def to_repeat(self) -> Flags:
        return {
            "--target": self.target,
            "--scheduler": self.scheduler,
            "--accepting-baseline-schema": self.accepting_baseline_schema,
            "--jobs": self.limits.jobs,
            "--timeout": self.limits.timeout,
            "--max-cost": self.limits.max_cost,
        }


def run_suite(
    project: Project, echo: Echo, options: RunOptions | None = None, watch: Watch = unwatched
) -> Measured:
    """Run the suite against its target, and store the run.

    Whatever ends it early, `RunStopped` and `KeyboardInterrupt` included, is raised after a line
    that says how to resume.
    """
    options = options or RunOptions()
    (store, loaded), suite, now = project, project.suite, utc_now_iso()
    root = store.project_root
    target = load_target(options.target, loaded, loaded.spec)
    artifacts = read_artifacts(suite, target, loaded.directory, root=root)
    pinned = read_pinned(suite, loaded.directory, root=root, artifacts=artifacts)
    prepared = prepare(
        suite,
        target,
        now=now,
        git_commit=git_commit(root),
        artifacts=artifacts,
        pinned=pinned,
        resume=to_resume(project, options.resume, options.to_repeat(), echo),
        retry_errors=not options.keep_errors,
    )
    if options.retry_errors is not None:
        key = resolve_key(store, suite, options.retry_errors).key
        source = store.read_run(RunRef(suite.tenant, suite.name, key))
        prepared = completing(prepared, suite, target, source)
    estimate = estimate_usd(project, prepared.plan.target_calls)
    prepared = prepared._replace(plan=prepared.plan._replace(estimate_usd=estimate))
    notes = suite_notes(suite)
    with (
        resume_hint(project, prepared.key, options.to_repeat(), echo),
        _runners(project, options, prepared.header) as runner_for,
    ):
        measured = measure(
            suite,
            target,
            store=store,
            prepared=prepared,
            run_metadata=options.metadata,
            artifacts=artifacts,
            pinned=pinned,
            modules_unchecked=loaded.modules_unchecked,
            accepting_baseline_schema=options.accepting_baseline_schema,
            limits=options.limits,
            runner_for=runner_for,
            announce=partial(_announce, prepared, notes, echo),
            watch=watch,
        )
    echo_closing_notes(project, options.accepting_baseline_schema, echo)
    return measured._replace(notes=notes)


def echo_closing_notes(project: Project, accepted_schema: int | None, echo: Echo) -> None:
    """What there is to say once a run has been stored."""
    if accepted_schema is not None:
        echo(f"digline: ran with the baseline at schema {accepted_schema}, as accepted")
    for note in unignored_notes(project.store.project_root, project.suite.tenant):
        echo(f"digline: {note}")


def _announce(prepared: Prepared, notes: tuple[str, ...], echo: Echo) -> None:
    for line in (prepared.plan.sentence(), *notes):
        echo(f"digline: {line}")
    if prepared.retrying:
        causes = ", ".join(f"{n} × {cause}" for cause, n in sorted(prepared.retrying.items()))
        echo(f"digline: retrying {counted(prepared.plan.retried, 'errored case')}: {causes}")


@contextmanager
def _runners(
    project: Project, options: RunOptions, header: Record
) -> Iterator[Callable[..., Runner]]:
    if options.scheduler is None:
        yield Runner
        return
    from digline.host.dask import ClusterRunner, connect

    with closing(connect(options.scheduler)) as client:
        yield partial(ClusterRunner, client, project, options.target, header)


def rejudge_run(
    project: Project,
    key: str,
    echo: Echo,
    *,
    target: str | None = None,
    judge_samples: int = 0,
    metadata: Mapping[str, str] | None = None,
    accepting_baseline_schema: int | None = None,
    limits: Limits = NO_LIMITS,
    watch: Watch = unwatched,
) -> Measured:
    """Judge the run at `key` again, and store the replay. `target` only gives a price."""
    check_judge_samples(judge_samples)
    store, suite, now = project.store, project.suite, utc_now_iso()
    key, passed_over = resolve_key(store, suite, key)
    if passed_over:
        echo(f"note: {passed_over}")
    replay = Replay(suite, store.read_run(RunRef(suite.tenant, suite.name, key)))
    refuse_unreadable_baseline(store, suite, accepting_schema=accepting_baseline_schema)
    pricing = price_for(project.loaded, target)
    plan, notes = planned_calls(suite, judge_samples=judge_samples), suite_notes(suite)
    for line in (plan.sentence(replayed=True), *notes):
        echo(f"digline: {line}")
    refuse_unready(suite, replay)
    store.ensure_suite_dir(suite.tenant, suite.name)
    with watch(len(suite.cases)) as tell:
        run = rejudge(
            suite,
            replay,
            key=key,
            created_at=now,
            git_commit=git_commit(store.project_root),
            run_metadata=metadata,
            pricing=pricing,
            judge_samples=judge_samples,
            limits=limits,
            on_case=tell,
        )
    ref = store.write_run(run)
    if replay.unrecorded:
        notes += (
            f"a check looked for {', '.join(sorted(replay.unrecorded))} in the responses' "
            "metadata, which is not recorded: its scores may differ from those of a live run",
        )
        echo(f"digline: {notes[-1]}")
    echo_closing_notes(project, accepting_baseline_schema, echo)
    return Measured(ref, run, plan, notes)
