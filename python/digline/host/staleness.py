"""Staleness: whether a run still answers for the suite, its cases and the application."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from digline.core.health import listed, not_run
from digline.core.identity import RATE_NAMES, price_digest
from digline.core.provenance import CaseDigests
from digline.core.run import Run, Sources
from digline.errors import Refusal
from digline.host.loader.python import Loaded, Spec, load_suite, price_for, source_tree
from digline.host.project import Project, command_line
from digline.report.health import Staleness
from digline.store.layout import RunRef

_CLOCK_SKEW = timedelta(minutes=5)  # between the job that ran and the one that gates


def staleness_of(run: Run, project: Project, *, latest: bool, gates: bool) -> Staleness | None:
    """What has changed since `run`, if anything has. Its time counts only if it is `latest`.

    Of a run that does not record its sources, only the checks, the case ids and the artifacts tell.
    """
    (store, loaded), suite = project, project.suite
    # A projected run knows its cases only by their tokens.
    is_partial = run.projected or run.trial or run.stopped_early
    expected = [] if is_partial else [case.id for case in suite.cases if not case.suspended]
    files: list[str] = []
    # A replay carries the files of the run whose answers it judged.
    if run.artifacts and run.rejudged_from is None:
        from digline.host.artifacts import changed_artifacts

        files = changed_artifacts(run, store.project_root)
    found = Staleness(
        config=all(run.config_hash != suite.config_hash(pricing=p) for p in _prices(run, loaded)),
        cases=not_run(run, expected),
        artifacts=listed(files),
        gates=gates,
    )
    if run.sources:
        found = _with_provenance(found, run, run.sources, project)
    if latest and run.sources:
        found = found._replace(unfinished=newer_unfinished(project, run), is_future=_is_future(run))
    if not found.holds():
        return None
    target = ("--target", run.sources.target) if run.sources and run.sources.target else ()
    # It never costs more than a whole run, and after a revert or a change of branch nothing.
    cheapest = (found.unfinished and _resuming(project, found.unfinished)) or ("--changed", *target)
    return found._replace(command=command_line(*project, "run", *cheapest))


def _resuming(project: Project, key: str) -> Sequence[str]:
    """The flags that finish the run `key`, unless its files or cases have changed since."""
    from digline.host.sources import changed_sources
    from digline.store.journal import Journal, Pending

    (store, loaded), suite = project, project.suite
    journal = Pending(Journal(store, RunRef(suite.tenant, suite.name, key)))
    if journal.refusal or journal.rejudged_from or "sources" not in journal.headers[-1]:
        return ()
    header, tree = journal.headers[-1], source_tree(loaded.spec, store.project_root)
    written = {name for kind, name, _ in journal.accesses if kind == "written"}
    files: dict[str, str] = {}
    for kind, name, seen in journal.accesses:
        if kind == "tracked" and isinstance(seen, dict):
            files = seen | files
        elif kind in ("read", "module"):
            files[name] = str(seen)
    sources = Sources(
        files={name: files[name] for name in files.keys() - written}, skipped=[*written]
    )
    if changed_sources(sources, tree, [*map(str, suite.sources)], loaded.directory) or (
        header.get("cases_digest") != _case_digests(project, tree.top).digest()
    ):
        return ()
    target = header["sources"].get("target")
    return "--resume", key, *(("--target", str(target)) if target else ())


def _case_digests(project: Project, folder: str) -> CaseDigests:
    tracker, suite = project.loaded.tracker, project.suite
    return (tracker and tracker.case_digests) or CaseDigests(suite.cases, suite.assertions, folder)


def _with_provenance(found: Staleness, run: Run, sources: Sources, project: Project) -> Staleness:
    from digline.host.sources import TRACKED, changed_invocation, changed_sources

    loaded, suite = project.loaded, project.suite
    tree = source_tree(loaded.spec, project.store.project_root)
    changed = changed_sources(sources, tree, [*map(str, suite.sources)], loaded.directory)
    if TRACKED in changed and run.git_commit and not run.git_commit.endswith("-dirty"):
        known = {*sources.files, *sources.all_skipped()}
        if names := sorted(tree.changed_since(run.git_commit) - known):
            changed = [name for name in changed if name != TRACKED] + names
    # The gate is given no `--target`, and need not have the variables.
    now = sources._replace(suite=Spec(loaded.spec).key_in(tree, loaded.file))
    changed += changed_invocation(sources, now)
    digests = _case_digests(project, tree.top)
    edited, undeclared = digests.changes(run)
    is_unexplained = (
        not (changed or run.rejudged_from)
        and tree.digests(sources.case_files) == sources.case_files
    )
    if edited and is_unexplained:
        volatile = set(_volatile_cases(project, digests, tree.top))
        edited = [case_id for case_id in edited if case_id not in volatile]
    files = found.artifacts["first"]
    return found._replace(
        sources=[name for name in changed if name not in files],
        edited=edited,
        undeclared=undeclared,
    )


def _volatile_cases(project: Project, digests: CaseDigests, folder: str) -> Sequence[str]:
    """The cases that differ each time the suite is loaded, as with a timestamp or a UUID.

    No run could ever match their digests, so they go by the files that they come from.
    """
    try:
        suite, _ = load_suite(project.loaded.spec, root=project.store.project_root, to_run=False)
        return digests.inputs_differing_from(CaseDigests(suite.cases, suite.assertions, folder))
    except (Refusal, OSError):
        return ()


def _prices(run: Run, loaded: Loaded) -> Iterator[str]:
    """A price enters the hash, and the run may have been made with another `--target`."""
    yield ""
    values = run.target_config.values
    if values.get("pricing") == "declared":
        rates = {name: values.get(name) for name in RATE_NAMES}
        numbers = {name: rate for name, rate in rates.items() if isinstance(rate, int | float)}
        yield price_digest(str(values["model"]), numbers)
    yield price_for(loaded, None)


def newer_unfinished(project: Project, run: Run) -> str:
    """The key of a run that was begun after `run` and is not stored, if there is one."""
    store, tenant, suite = project.store, project.suite.tenant, project.suite.name
    if not (newer := [key for key in store.journal_keys(tenant, suite) if key > run.key]):
        return ""
    _, earlier = store.latest(tenant, suite, store.run_keys(tenant, suite)[0])
    return max(set(newer) - set(earlier), default="")


def _is_future(run: Run) -> bool:
    try:
        return datetime.fromisoformat(run.created_at) > datetime.now(UTC) + _CLOCK_SKEW
    except (ValueError, TypeError):  # no time, or one without a zone
        return False
