"""From a comparison or a trial to rows: their names, their states, and their messages."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from digline._i18n import figure, words_in
from digline.core.comparison import Comparison, compare
from digline.core.run import Run
from digline.host.commands.compare import Gated
from digline.report.changes import dropped_clauses, unpinned_lines, withdrawn_clauses
from digline.report.summary import RUN_SCOPE, quotable, row_label, row_texts_of
from digline.run.case import Case
from digline.run.suite import Suite
from digline.text import is_plain, stored, visible
from pytest_digline.results import DROPPED, NotPassed, Rows, State

if TYPE_CHECKING:
    from digline.core.rows import AssertionDelta

_STATES: dict[str, State] = {
    "contradicted": "failed",
    "regressed": "failed",
    "canary_rose": "failed",
    "errored": "error",
    "unconfirmed": "error",
    "out_of_band": "error",
    "unpaired": "error",
    "dropped": "skipped",
    "missing": "skipped",
    "suspended": "skipped",
}


def rows_of(label: str, path: str, suite: Suite, gated: Gated) -> Rows:
    """A row for each delta, then one for each suspended case in place of its deltas.

    Whatever was dropped from the baseline is one error, in a last row.
    """
    suspended = _suspended(suite)
    names = _Names()
    not_passing: dict[int, str] = {}
    for index, (case_id, check, concern) in enumerate(gated.comparison.concerns()):
        if concern != "replacement" and case_id not in suspended:
            name = names.add(RUN_SCOPE if case_id is None else case_id, check)
            if concern in _STATES:
                not_passing[index] = name
    texts = _Texts(suite, gated)
    deltas = gated.comparison.rows(list(not_passing))
    cases = quotable(suite.cases, (gated.run, gated.baseline))
    row_texts = row_texts_of(cases, (row.case_id for row in deltas))
    not_passed = {
        name: texts.of(row, row_texts.get(row.case_id))
        for name, row in zip(not_passing.values(), deltas, strict=True)
    }
    for case_id, reason in suspended.items():
        not_passed[names.add(case_id)] = "skipped", visible(reason)
    if "dropped" in gated.verdict.causes:
        not_passed[names.add(DROPPED)] = "error", texts.of_dropped()
    return Rows(label, path, list(names), not_passed)


class DeclaredRows:
    """The rows that the gate would give the suite's cases, known without a run.

    `checks` has the case's id and the check's identity for each row that a trial can decide.
    """

    def __init__(self, label: str, path: str, suite: Suite) -> None:
        names, suspended = _Names(), _suspended(suite)
        checks = sorted((check.identity, stored(check.name)) for check in suite.assertions)
        self.checks: dict[str, tuple[str, str]] = {}
        for case in sorted(suite.cases, key=lambda case: stored(case.id)):
            has_all = not (case.fixed_answer or suite.case_fields)
            own = None if has_all else {check.identity for check in suite.checks_of(case)}
            for identity, name in () if case.suspended else checks:
                if own is None or identity in own:
                    self.checks[names.add(stored(case.id), name)] = case.id, identity
        skipped: NotPassed = {
            names.add(case_id): ("skipped", visible(why)) for case_id, why in suspended.items()
        }
        self._cases = suite.cases
        self.rows = Rows(label, path, list(names), skipped)
        totals = [aggregate.name for aggregate in suite.run_assertions]
        totals += [f"{gate.over}[paired]" for gate in suite.gates]
        self._of_the_run = [names.add(RUN_SCOPE, stored(name)) for name in totals]

    def all_names(self) -> list[str]:
        """With those of the aggregates and the paired gates."""
        return self.rows.names + self._of_the_run

    def not_passed_in(self, trial: Run, comparison: Comparison | None) -> NotPassed:
        """What got worse in `trial`, or could not be judged, with the answers."""
        from digline.report.cases import answer_lines

        cases = {case.case_id: case for case in trial.results}
        names = {(stored(case), check): name for name, (case, check) in self.checks.items()}
        # Against itself, a trial shows its errors, whatever the baseline has.
        deltas = [row for row in compare(trial, trial).worst_first if row.concern in _STATES]
        if comparison:
            deltas += [
                row
                for row in comparison.worst_first
                if row.scope == "case"
                and (_STATES.get(row.concern) == "failed" or row.concern == "unconfirmed")
            ]
        row_texts = row_texts_of(self._cases, (row.case_id for row in deltas))
        return {
            names[row.case_id, str(row.current.assertion_id)]: (
                _STATES[row.concern],
                _red_text(row, row_texts.get(row.case_id), answer_lines(cases[row.case_id])),
            )
            for row in deltas
            if row.current
        }


def names_in(baseline: Run) -> list[str]:
    """The rows that the baseline gives any comparison, though the suite may have dropped them."""
    names = _Names()
    for case_id, check, _ in compare(baseline, baseline).concerns():
        names.add(RUN_SCOPE if case_id is None else case_id, check)
    return [*names, DROPPED]


def replacing_row(label: str, path: str, name: str, lines: list[str], replaced: list[str]) -> Rows:
    """One error in place of all the rows of a suite."""
    return Rows(label, path, [name], {name: ("error", _suite_text(name, lines))}, replaced)


def _suspended(suite: Suite) -> dict[str, str]:
    return {stored(case.id): case.suspended for case in suite.cases if case.suspended}


def _suite_text(name: str, lines: list[str]) -> str:
    return "\n".join([f"digline: {name}", *(f"  {visible(line)}" for line in lines)])


def _red_text(
    row: "AssertionDelta", row_text: str | None, answers: Iterable[str] = (), *, reason: bool = True
) -> str:
    sentence = row.described(words_in("en"))
    # A gate or a canary's rise decided these, so their sentence has no threshold in it.
    elsewhere = row.gate_effect or row.concern == "canary_rose"
    if elsewhere and row.current and not row.current.passed:
        sentence += f" It is below the threshold {figure(row.current.threshold)}."
    lines = [f"digline: {row_label(row)}", f"  {sentence}"]
    if row_text:
        lines.append(f"  case: {row_text}")
    if reason and row.current and row.current.reason and not row.paired:
        lines.append(f"  reason: {row.current.reason}")
    return "\n".join(map(visible, [*lines, *answers]))


class _Names:
    """Names that are safe on a terminal, and distinct: later twins end in `[2]`, `[3]`…"""

    def __init__(self) -> None:
        self._uses: dict[str, int] = {}

    def add(self, *parts: str) -> str:
        text = "::".join(parts)
        name = first = text if is_plain(text) else "::".join(map(visible, parts))
        while name in self._uses:
            self._uses[first] += 1
            name = f"{first}[{self._uses[first]}]"
        self._uses[name] = 1
        return name

    def __iter__(self) -> Iterator[str]:
        return iter(self._uses)


class _Texts:
    def __init__(self, suite: Suite, gated: Gated) -> None:
        self._suite, self._gated = suite, gated
        self._words = words_in("en")

    def of(self, row: "AssertionDelta", row_text: str | None) -> tuple[State, str]:
        state = _STATES[row.concern]
        if state == "skipped":
            return state, visible(self._why_skipped(row))
        return state, _red_text(row, row_text, reason=self._gated.headline.reasons_available)

    def of_dropped(self) -> str:
        comparison, words = self._gated.comparison, self._words
        lines = [
            *dropped_clauses(comparison, words),
            *withdrawn_clauses(comparison, words),
            *unpinned_lines(comparison.artifact_deltas, words),
        ]
        return _suite_text(DROPPED, lines)

    def _why_skipped(self, row: "AssertionDelta") -> str:
        if row.current or not row.baseline:
            return row.described(self._words)
        if not self._gated.run.projected:  # whose names are tokens
            if row.scope == "case" and row.case_id not in self._cases:
                return "the suite no longer declares this case"
            if row.baseline.assertion_id not in self._check_ids:
                kind = "check" if row.scope == "case" else "aggregate or group"
                return f"the suite no longer declares this {kind}"
            if row.scope == "case":
                own = {check.identity for check in self._suite.checks_of(self._cases[row.case_id])}
                if row.baseline.assertion_id not in own:
                    return "the check no longer applies to this case"
        return (
            "the stored run has no verdict for it: make a new run with `digline run`, "
            "or pass --digline-run"
        )

    @cached_property
    def _cases(self) -> dict[str, Case]:
        return {stored(case.id): case for case in self._suite.cases}

    @cached_property
    def _check_ids(self) -> set[str]:
        suite = self._suite
        return {c.identity for c in suite.assertions} | {a.identity for a in suite.run_assertions}
