"""The act behind `digline run`: from a loaded project to a stored run, telling how it goes."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from typing import NamedTuple, TypeAlias

from digline.core.records import Record
from digline.core.run import Run
from digline.errors import Refusal, UsageError
from digline.host.artifacts import read_artifacts, read_pinned
from digline.host.clock import utc_now_iso
from digline.host.git import git_commit, unignored_notes
from digline.host.keys import LATEST, resolve_key
from digline.host.loading import load_target
from digline.host.measuring import Measured, Watch, measure, unwatched
from digline.host.preparing import Prepared, completing, prepare
from digline.host.project import Project, command_line
from digline.run.limits import NO_LIMITS, Limits, RunStopped
from digline.run.notes import suite_notes
from digline.run.runner import Runner
from digline.store.journal import Journal, JournalBusyError
from digline.store.layout import RunRef
from digline.store.pending import Pending, journals
from digline.text import counted

Echo: TypeAlias = Callable[[str], None]
"""Takes a whole line for the person running the suite. It may hold users' text."""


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
        resume=_to_resume(project, options, echo),
        retry_errors=not options.keep_errors,
    )
    if options.retry_errors is not None:
        key = resolve_key(store, suite, options.retry_errors).key
        source = store.read_run(RunRef(suite.tenant, suite.name, key))
        prepared = completing(prepared, suite, target, source)
    estimate = _estimate(project, prepared.plan.target_calls)
    prepared = prepared._replace(plan=prepared.plan._replace(estimate_usd=estimate))
    notes = suite_notes(suite)
    with (
        _way_back(project, options, prepared.key, echo),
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
    from digline.host.cluster import ClusterRunner, connect

    with closing(connect(options.scheduler)) as client:
        yield partial(ClusterRunner, client, project, options.target, header)


@contextmanager
def _way_back(project: Project, options: RunOptions, key: str, echo: Echo) -> Iterator[None]:
    """Say how to go on, if the block ends early and leaves a journal."""
    try:
        yield
    except JournalBusyError:
        raise
    except BaseException as error:
        journal = Journal(project.store, RunRef(project.suite.tenant, project.suite.name, key))
        if isinstance(error, RunStopped):
            uncapped = options._replace(limits=options.limits._replace(max_cost=None))
            command = _resume_command(project, uncapped, key)
            echo(f"digline: {error}. To go on, with a higher --max-cost or with none: `{command}`")
        elif journal.legs():
            command = _resume_command(project, options, key)
            echo(f"digline: the run is unfinished. Its finished cases are kept: `{command}`")
        raise


def _to_resume(project: Project, options: RunOptions, echo: Echo) -> Pending | None:
    """The journal that `--resume` names. Without the flag each one is only mentioned."""
    _tidy_journals(project, echo)
    found = project.store.pending(project.suite.tenant, project.suite.name)
    usable = {pending.key: pending for pending in found if not pending.refusal}
    for pending in found:
        if pending.refusal:
            delete = command_line(*project, "delete", "--run", pending.key)
            echo(
                f"note: the journal of run {pending.key} is unusable: {pending.refusal}. `{delete}`"
            )
        elif options.resume is None:
            echo(
                f"note: run {pending.key} is unfinished, with {counted(len(pending.cases), 'case')}"
                f" journalled; its process {pending.state()}. "
                f"To finish it: `{_resume_command(project, options, pending.key)}`"
            )
    if options.resume is None:
        return None
    key = max(usable, default=LATEST) if options.resume == LATEST else options.resume
    if key not in usable:
        which = "" if key == LATEST else f" {key}"
        others = f"these can be resumed: {', '.join(usable)}" if usable else "leave out --resume"
        raise UsageError(f"there is no unfinished run{which} to resume: {others}")
    return usable[key]


def _tidy_journals(project: Project, echo: Echo) -> None:
    found, strays = journals(project.store, project.suite.tenant, project.suite.name)
    for path in strays:
        echo(f"note: {path} is not named like a journal, and so is unusable: remove it")
    for journal in filter(Journal.is_finished, found):
        journal.remove()
        echo(f"note: removed the journal of run {journal.key}, which had been written")


def _resume_command(project: Project, options: RunOptions, key: str) -> str:
    kept = {
        "--target": options.target,
        "--scheduler": options.scheduler,
        "--accepting-baseline-schema": options.accepting_baseline_schema,
        **{f"--{name.replace('_', '-')}": n for name, n in options.limits._asdict().items()},
    }
    flags = [
        word for flag, value in kept.items() if value is not None for word in (flag, str(value))
    ]
    return command_line(*project, "run", "--resume", key, *flags)


def _estimate(project: Project, target_calls: int) -> float | None:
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
