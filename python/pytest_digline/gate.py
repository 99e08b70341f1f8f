"""Loading each suite and gating it, after running it under `--digline-run`."""

import gc
import os
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import pytest

from digline._i18n import words_in
from digline._startup import collector_paused
from digline.core.exit_codes import EXIT_UNJUDGED
from digline.core.health import health
from digline.core.records import release_memory
from digline.errors import UsageError
from digline.host.commands.compare import Gated, gate, no_baseline
from digline.host.loader.imports import searching_last
from digline.host.project import LATEST, Project, completing_commands, open_project
from digline.report import summary
from digline.text import visible
from pytest_digline.results import SuiteResult
from pytest_digline.rows import rows_of
from pytest_digline.selection import Named


def _run(project: Project) -> str:
    """Run the suite and give the run's key. Pays for nothing that could not be compared."""
    from digline.host.commands.run import run_suite
    from digline.host.progress import progress
    from digline.report.bill import bill_lines
    from digline.run.engine.billing import RunStopped

    suite = project.suite
    if project.store.read_baseline(suite.tenant, suite.name) is None:
        raise no_baseline(project)
    _say(f"digline: running all of {suite.name!r}: selecting rows does not reduce the calls")
    try:
        run = run_suite(project, _say, watch=partial(progress, _say)).scores
    except RunStopped as stop:
        pytest.exit(visible(f"digline: {stop}"), EXIT_UNJUDGED)
    for line in bill_lines(run, health(run, None)["errored_checks"]):
        _say(f"digline: {line}")
    _say(f"digline: stored the run {run.key}")
    return run.key


def _say(line: str) -> None:
    print(visible(line), file=sys.stderr, flush=True)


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
    if option.digline_run and (flag := listing_flag(config)):
        raise UsageError(
            f"--digline-run would pay for a whole run, but {flag} runs no test: leave one out"
        )
    if option.digline_key is not None and option.digline_run:
        raise UsageError("--digline-run gates the run that it makes: leave --digline-key out")
    if option.digline_key is not None and len(suites) > 1:
        raise UsageError(
            f"--digline-key names a run of one suite, but {len(suites)} are named: "
            "choose one with --digline-suite"
        )


def gate_suites(
    config: pytest.Config, suites: list[Named], start_path: list[str]
) -> list[SuiteResult]:
    """Leaves neither a suite's folder on `sys.path` nor its modules for the tests to find.

    `start_path` is `sys.path` as it was before collection.
    """
    given = config.option.digline_root
    root = config.rootpath if given is None else config.invocation_params.dir / given
    try:
        with redirect_stdout(sys.stderr):
            return [_gate(config, suite, root, start_path) for suite in suites]
    finally:
        # Suites and documents make room for the items.
        gc.collect()
        release_memory()


def _gate(config: pytest.Config, named: Named, root: Path, start_path: list[str]) -> SuiteResult:
    with searching_last(_folders_of_other_tests(named, start_path)):
        project = open_project(named.spec, root, to_run=config.option.digline_run)
        with completing_commands(project):
            return _gate_project(config, named, project)


def _folders_of_other_tests(named: Named, start_path: list[str]) -> list[str]:
    """What pytest put on `sys.path` for tests elsewhere, which `digline run` would not search."""
    above = named.source.resolve().parents if isinstance(named.source, Path) else ()
    return [
        entry
        for entry in sys.path
        if (entry not in start_path or os.path.isfile(os.path.join(entry, "conftest.py")))
        and Path(entry).resolve() not in above
    ]


def _gate_project(config: pytest.Config, named: Named, project: Project) -> SuiteResult:
    key = config.option.digline_key
    if config.option.digline_run:
        key = _run(project)
    path = named.source
    if not isinstance(path, Path):
        path = getattr(project.loaded.module, "__file__", None) or project.loaded.directory
    with collector_paused():
        gated = gate(project, LATEST if key is None else key)
        rows = rows_of(named.label, str(path), project.suite, gated)
    return SuiteResult(
        rows=rows,
        exit_code=gated.exit_code,
        only_stale=gated.verdict.causes == ("stale",),
        headline=visible(gated.headline.sentence),
        notes=tuple(map(visible, gated.notes)),
        details=[visible(line) for line in _details(gated)],
    )


def _details(gated: Gated) -> list[str]:
    words, run = words_in("en"), gated.run
    return [
        f"run {run.key}, {summary.against_line(run, gated.baseline, words, latest=gated.latest)}",
        *summary.change_lines(gated.comparison, run, words),
        *summary.noise_lines(gated.comparison, words),
    ]
