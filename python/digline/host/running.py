"""The act behind `digline run`: from a loaded project to a stored run, telling how it goes."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from typing import NamedTuple

from digline.core.records import Record
from digline.host.artifacts import read_artifacts, read_pinned
from digline.host.clock import utc_now_iso
from digline.host.estimating import estimate_usd
from digline.host.git import git_commit, unignored_notes
from digline.host.keys import resolve_key
from digline.host.loading import load_target
from digline.host.measuring import Echo, Measured, Watch, measure, unwatched
from digline.host.preparing import Prepared, completing, prepare
from digline.host.project import Project
from digline.host.resuming import Flags, to_resume, way_back
from digline.run.limits import NO_LIMITS, Limits
from digline.run.notes import suite_notes
from digline.run.runner import Runner
from digline.store.layout import RunRef
from digline.text import counted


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
        way_back(project, prepared.key, options.to_repeat(), echo),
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
