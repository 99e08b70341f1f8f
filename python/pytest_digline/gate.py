"""Loading each suite and gating it, after a run under `--digline-run`."""

import gc
import os
import sys
from argparse import Namespace
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from fnmatch import fnmatch
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from digline._i18n import words_in
from digline._startup import collector_paused, long_lived
from digline.core.exit_codes import EXIT_UNJUDGED, EXIT_USAGE
from digline.core.health import health
from digline.core.records import release_memory
from digline.core.run import Run
from digline.errors import DifferentRegimesError, Refusal, UsageError
from digline.host.commands.compare import Gated, gate, no_baseline
from digline.host.loader.imports import searching_last
from digline.host.loader.python import source_tree
from digline.host.project import LATEST, Project, command_line, completing_commands, open_project
from digline.report import summary, terminal
from digline.report.figures import usage_rows
from digline.report.health import stale_clause
from digline.store.errors import RunNotFoundError
from digline.text import visible
from pytest_digline.results import NO_RUN, STALE, Rows, SuiteResult
from pytest_digline.rows import DeclaredRows, names_in, replacing_row, rows_of
from pytest_digline.selection import Named, RowArguments, last_failed, named_suites

if TYPE_CHECKING:
    from digline.host.commands.run import RunOptions

_TRACKING = pytest.StashKey[ExitStack]()

# The options under which pytest runs no test, and their flags.
_LISTINGS = {
    "collectonly": "--collect-only",
    "showfixtures": "--fixtures",
    "show_fixtures_per_test": "--fixtures-per-test",
    "setupplan": "--setup-plan",
    "setuponly": "--setup-only",
}


def listing_flag(config: pytest.Config) -> str | None:
    """The flag that keeps this session from running any test, if there is one."""
    return next((flag for name, flag in _LISTINGS.items() if config.getoption(name, False)), None)


def check_options(config: pytest.Config, suites: list[Named]) -> None:
    option = config.option
    if option.digline_try and (option.digline_run or option.digline_key is not None):
        other = "--digline-run" if option.digline_run else "--digline-key"
        raise UsageError(f"--digline-try makes a trial, and {other} gates a run: leave one out")
    if (option.digline_run or option.digline_try) and (flag := listing_flag(config)):
        paying = "--digline-run would pay for a whole run"
        if option.digline_try:
            paying = "--digline-try would pay for a trial"
        raise UsageError(f"{paying}, but {flag} runs no test: leave one out")
    if option.digline_fail_fast and (option.digline_for_baseline or not option.digline_run):
        raise UsageError("--digline-fail-fast needs --digline-run, and no --digline-for-baseline")
    if option.digline_for_baseline and not (option.digline_run or option.digline_try):
        raise UsageError("--digline-for-baseline needs --digline-run or --digline-try")
    if option.digline_key is not None and option.digline_run:
        raise UsageError("--digline-run gates the run that it makes: leave --digline-key out")
    if option.digline_key is not None and len(suites) > 1:
        raise UsageError(
            f"--digline-key names a run of one suite, but {len(suites)} are named: "
            "choose one with --digline-suite"
        )


def record_imports(config: pytest.Config, option: Namespace, specs: list[str]) -> None:
    """Until `stop_tracking`, note what each module reads while pytest imports it."""
    from digline.host.file_tracker import ImportTracker

    trackers = config.stash[_TRACKING] = ExitStack()
    config.add_cleanup(trackers.close)
    with suppress(Refusal, OSError):  # A bad spec is refused once pytest is configured.
        root = _root(config, option)
        trees = [source_tree(suite.spec, root) for suite in named_suites(config, specs)]
        for tree in {tree.top: tree for tree in trees}.values():
            trackers.enter_context(ImportTracker(tree, config.getini("python_files")))


def stop_tracking(config: pytest.Config) -> None:
    if trackers := config.stash.get(_TRACKING, None):
        trackers.close()


def _root(config: pytest.Config, option: Namespace) -> Path:
    given: str | None = option.digline_root
    return config.rootpath if given is None else config.invocation_params.dir / given


class Loader:
    """Keeps one suite loaded at a time, since two may have modules of the same name.

    Once closed, it leaves neither a suite's folder on `sys.path` nor its modules for the tests.
    """

    def __init__(self, config: pytest.Config) -> None:
        self._root = _root(config, config.option)
        self._to_run = config.option.digline_run or config.option.digline_try
        self._start_path = list(sys.path)
        self._test_files: list[str] = config.getini("python_files")
        self._loaded: dict[Named, Project] = {}
        self._environments: dict[Named, dict[str, str]] = {}
        self._unloading = ExitStack()
        config.add_cleanup(self._unloading.close)

    @contextmanager
    def project(self, named: Named) -> Iterator[Project]:
        """What the user's code prints in the block goes to stderr."""
        with redirect_stdout(sys.stderr):
            project = self._loaded.get(named) or self._load(named)
            with completing_commands(project):
                yield project

    def close(self) -> None:
        self._loaded.clear()
        self._unloading.close()
        # Suites and documents make room for the items.
        with long_lived():
            release_memory()

    def _is_test(self, module: str) -> bool:
        return any(fnmatch(f"{module}.py", pattern) for pattern in self._test_files)

    def _load(self, named: Named) -> Project:
        if not self._environments:
            gc.freeze()  # so that `close` has only the suites to walk, and not all of pytest
        self._loaded.clear()
        self._unloading.close()
        if earlier := self._environments.get(named):  # Undo what the other suites set since.
            for name in os.environ.keys() - earlier.keys():
                del os.environ[name]
            os.environ.update(earlier)
        self._unloading.enter_context(
            searching_last(_folders_of_other_tests(named, self._start_path))
        )
        project = open_project(named.spec, self._root, to_run=self._to_run)
        # pytest has just read the test modules beside the suite, so they are not out of date.
        unchecked = tuple(filterfalse(self._is_test, project.loaded.modules_unchecked))
        project = project._replace(loaded=project.loaded._replace(modules_unchecked=unchecked))
        self._loaded[named] = project
        self._environments[named] = dict(os.environ)
        if tracker := project.loaded.tracker:  # A test may have imported the suite or its cases.
            tracker.add_imported_modules(project.loaded.file)
        return project


def _folders_of_other_tests(named: Named, start_path: list[str]) -> list[str]:
    """What pytest put on `sys.path` for tests elsewhere, which `digline run` would not search."""
    above = named.source.resolve().parents if isinstance(named.source, Path) else ()
    return [
        entry
        for entry in sys.path
        if (entry not in start_path or os.path.isfile(os.path.join(entry, "conftest.py")))
        and Path(entry).resolve() not in above
    ]


def gate_suites(
    config: pytest.Config, suites: list[Named], loader: Loader, arguments: RowArguments
) -> list[SuiteResult]:
    """Under `--digline-run`, no suite is paid for if any of them can be seen to be refused."""
    try:
        for named in suites if config.option.digline_run else ():
            with loader.project(named) as project:
                _check_comparable(named, project, arguments)
                if len(suites) > 1:
                    check_runnable(project)
        return [_gate(config, named, loader) for named in suites]
    finally:
        loader.close()


def _check_comparable(named: Named, project: Project, arguments: RowArguments) -> None:
    """Refuse a suite with no baseline, and an argument that will name none of its rows."""
    if (baseline := comparable_baseline(project)) is None:
        raise no_baseline(project)
    if arguments.names_rows_of(named.label):
        declared = declared_rows(named, project)
        arguments.chosen(declared.rows._replace(names=declared.all_names() + names_in(baseline)))


def comparable_baseline(project: Project) -> Run | None:
    suite = project.suite
    baseline = project.store.read_baseline(suite.tenant, suite.name, answers=False)
    if baseline and baseline.projected:
        raise DifferentRegimesError(
            f"{project.store.baseline_path(suite.tenant, suite.name)} is projected, so a run that "
            "pytest makes cannot be compared with it: use the store that has the original"
        )
    return baseline


def check_runnable(project: Project, case_ids: Collection[str] = ()) -> None:
    """For the whole suite, or for a trial of `case_ids`."""
    from digline.host.commands.run import refuse_unrunnable

    refuse_unrunnable(project, project.suite.for_trial(case_ids) if case_ids else project.suite)


def _gate(config: pytest.Config, named: Named, loader: Loader) -> SuiteResult:
    option = config.option
    with loader.project(named) as project:
        key = _run(project, option) if option.digline_run else option.digline_key
        replacing = partial(_replacing_row, config, named, project)
        with collector_paused():
            try:
                gated = gate(project, LATEST if key is None else key, answers=False)
            except RunNotFoundError:
                if key is not None or option.digline_suite:
                    raise
                lines = ["There is no run yet.", _first_run_advice(project)]
                return SuiteResult(replacing(NO_RUN, lines), EXIT_USAGE, visible(" ".join(lines)))
            notes, details = [*map(visible, gated.notes)], [*map(visible, _details(gated))]
            cases = summary.quotable(project.suite.cases, (gated.run, gated.baseline))
            if gated.staleness and gated.staleness.gates:
                advice = _run_advice(gated.staleness.command)
                clause = summary.with_row_texts(
                    stale_clause(gated.staleness, words_in("en")), cases
                )
                lines = [clause, f"It is stale. {advice}"]
                rows, headline, details = replacing(STALE, lines), " ".join(lines), details[:1]
            else:
                rows = rows_of(named.label, _path(named, project), project.suite, gated)
                headline = summary.with_row_texts(gated.headline.sentence, cases)
    return SuiteResult(rows, gated.exit_code, visible(headline), notes, details)


def _replacing_row(
    config: pytest.Config, named: Named, project: Project, name: str, lines: list[str]
) -> Rows:
    """It knows the rows that it replaces only as far as `-k` or `--lf` could select one."""
    replaced = last_failed(config, named.label) if config.getoption("lf", False) else []
    if config.getoption("keyword", ""):
        replaced += declared_rows(named, project).all_names()
    return replacing_row(named.label, _path(named, project), name, lines, replaced)


def _run_advice(command: str) -> str:
    return f"Run the suite with `{command}`, or pass --digline-run."


def _first_run_advice(project: Project) -> str:
    if project.store.baseline_path(project.suite.tenant, project.suite.name).exists():
        return _run_advice(command_line(*project, "run", "--changed"))
    run = command_line(*project, "run")
    promote = command_line(*project, "promote", "--run", LATEST)
    return f"Make one with `{run}` and, if it is good, make it the baseline with `{promote}`."


def _details(gated: Gated) -> list[str]:
    """The rows name the cases, so of what `compare` prints this has the rest."""
    words, run, comparison = words_in("en"), gated.run, gated.comparison
    tables = terminal.table_blocks(comparison, words) if gated.exit_code else []
    return [
        f"run {run.key}, {summary.against_line(run, gated.baseline, words, latest=gated.latest)}",
        *(line for table in tables for line in table),
        *summary.note_lines(comparison, words),
        *terminal.usage_lines(usage_rows(gated.baseline, run, words), words),
        *summary.change_lines(comparison, run, words),
    ]


def _path(named: Named, project: Project) -> str:
    if isinstance(named.source, Path):
        return str(named.source)
    return str(getattr(project.loaded.module, "__file__", None) or project.loaded.directory)


def declared_rows(named: Named, project: Project) -> DeclaredRows:
    with collector_paused():
        return DeclaredRows(named.label, _path(named, project), project.suite)


def run_options(option: Namespace) -> "RunOptions":
    from digline.host.commands.run import RunOptions

    return RunOptions(for_baseline=option.digline_for_baseline, fail_fast=option.digline_fail_fast)


def _run(project: Project, option: Namespace) -> str:
    """Run the suite and give the run's key."""
    from digline.host.commands.run import run_suite
    from digline.host.progress import progress

    name = project.suite.name
    say(f"digline: running all of {name!r}: selecting rows does not reduce the calls")
    with exiting_if_stopped():
        run = run_suite(project, say, run_options(option), partial(progress, say)).scores
    say_bill(run)
    return run.key


@contextmanager
def exiting_if_stopped() -> Iterator[None]:
    from digline.run.engine.billing import RunStopped

    try:
        yield
    except RunStopped as stop:
        pytest.exit(visible(f"digline: {stop}"), EXIT_UNJUDGED)


def say_bill(run: Run) -> None:
    from digline.report.bill import bill_lines

    for line in bill_lines(run, health(run, None)["errored_checks"]):
        say(f"digline: {line}")
    say(f"digline: stored the {'trial' if run.trial else 'run'} {run.key}")


def say(line: str) -> None:
    print(visible(line), file=sys.stderr, flush=True)
