"""`--digline-try`: a trial of the selected rows' cases. Only that flag imports this."""

from collections.abc import Iterator, Sequence
from functools import partial

import pytest

from digline._i18n import words_in
from digline.core.health import first_few
from digline.host.commands.trial import Tried, try_cases
from digline.host.progress import progress
from digline.host.selection import CaseSelection
from digline.report.cases import trial_rows
from digline.report.health import trial_clauses
from digline.text import counted, visible
from pytest_digline.gate import (
    Loader,
    check_runnable,
    comparable_baseline,
    declared_rows,
    exiting_if_stopped,
    run_options,
    say,
    say_bill,
)
from pytest_digline.results import Rows, SuiteResult
from pytest_digline.rows import DeclaredRows
from pytest_digline.selection import Named


class Trials:
    """The suites' declared rows, and then a trial of the selected ones' cases."""

    def __init__(self, config: pytest.Config, suites: list[Named], loader: Loader) -> None:
        self._config, self._loader = config, loader
        self._declared: dict[Named, DeclaredRows] = {}
        for named in suites:
            with loader.project(named) as project:
                self._declared[named] = declared_rows(named, project)

    def rows(self) -> list[Rows]:
        """They get their states from `make`."""
        return [declared.rows for declared in self._declared.values()]

    def make(self, selected_ids: Sequence[str]) -> list[SuiteResult]:
        """No suite is paid for if any of them can be seen to be refused."""
        selected = set(selected_ids)
        cases = {
            named: {
                case_id
                for name, (case_id, _) in declared.checks.items()
                if f"{named.label}::{name}" in selected
            }
            for named, declared in self._declared.items()
        }
        paying = [named for named in cases if cases[named]]
        try:
            for named in paying:
                with self._loader.project(named) as project:
                    comparable_baseline(project)
                    if len(paying) > 1:
                        check_runnable(project, cases[named])
            return [
                self._tried(named, ids, selected) if ids else self._untried(named)
                for named, ids in cases.items()
            ]
        finally:
            self._loader.close()

    def _tried(self, named: Named, case_ids: set[str], selected: set[str]) -> SuiteResult:

        with self._loader.project(named) as project, exiting_if_stopped():
            selection, options = CaseSelection(sorted(case_ids)), run_options(self._config.option)
            tried = try_cases(project, selection, say, options, partial(progress, say))
        trial, declared = tried.measured.run, self._declared[named]
        say_bill(trial)
        red = declared.not_passed_in(trial, tried.comparison)
        declared.rows.not_passed.update(red)
        notes = list(_uncompared(tried))
        if hidden := [name for name in red if f"{named.label}::{name}" not in selected]:
            notes.append(f"red too, but not selected: {first_few(hidden)}")
        headline = " ".join(trial_clauses(trial, words_in("en")))
        return SuiteResult(
            declared.rows, 0, headline, [*map(visible, notes)], [f"trial {trial.key}"]
        )

    def _untried(self, named: Named) -> SuiteResult:
        why = "no row of a case was selected."
        if self._config.getoption("lf", False):
            why = (
                "no selected row of a case failed last time. For the gate, aggregates included, "
                "use `digline run --changed` or --digline-run."
            )
        return SuiteResult(
            self._declared[named].rows, 0, f"Nothing was tried, and this is not the gate: {why}"
        )


def _uncompared(tried: Tried) -> Iterator[str]:
    """As in the gate, a check that the baseline lacks cannot get worse, so its row passes."""

    if tried.comparison is None:
        yield "there is no baseline, so no row can get worse"
    failing = [
        f"{case.case_id}::{verdict.name}"
        for case, verdicts in trial_rows(tried.measured.scores, tried.comparison)
        for verdict, row in verdicts
        if verdict.status == "fail"
        and not (case.calibration or case.reviewed)
        and not (row and row.baseline)
    ]
    if failing:
        names = first_few(failing)
        yield f"{counted(len(failing), 'check')} failed with no baseline to compare with: {names}"
