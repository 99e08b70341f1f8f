"""From a comparison to rows: their names, their states, and their messages."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from digline._i18n import figure, words_in
from digline.host.commands.compare import Gated
from digline.report.changes import unpinned_lines, withdrawn_clauses
from digline.report.headlines import dropped_clauses
from digline.report.summary import RUN_SCOPE, row_label
from digline.run.suite import Suite
from digline.text import is_plain, stored, visible
from pytest_digline.results import Rows, State

if TYPE_CHECKING:
    from digline.core.rows import AssertionDelta

_DROPPED = "<dropped>"

_STATES: dict[str, State] = {
    "regressed": "failed",
    "canary_rose": "failed",
    "errored": "error",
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
    suspended = {stored(case.id): case.suspended for case in suite.cases if case.suspended}
    names = _Names()
    not_passing: dict[int, str] = {}
    for index, (case_id, check, concern) in enumerate(gated.comparison.concerns()):
        if concern != "replacement" and case_id not in suspended:
            name = names.add(RUN_SCOPE if case_id is None else case_id, check)
            if concern in _STATES:
                not_passing[index] = name
    texts = _Texts(suite, gated)
    deltas = gated.comparison.rows(list(not_passing))
    not_passed = {
        name: texts.of(row) for name, row in zip(not_passing.values(), deltas, strict=True)
    }
    for case_id, reason in suspended.items():
        not_passed[names.add(case_id)] = "skipped", visible(reason)
    if "dropped" in gated.verdict.causes:
        not_passed[names.add(_DROPPED)] = "error", texts.of_dropped()
    return Rows(label, path, list(names), not_passed)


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

    def of(self, row: "AssertionDelta") -> tuple[State, str]:
        state = _STATES[row.concern]
        if state == "skipped":
            return state, visible(self._why_skipped(row))
        lines = [f"digline: {row_label(row)}", f"  {self._what_happened(row)}"]
        if row.current and row.current.reason and self._gated.headline.reasons_available:
            lines.append(f"  reason: {row.current.reason}")
        return state, "\n".join(map(visible, lines))

    def of_dropped(self) -> str:
        comparison, words = self._gated.comparison, self._words
        lines = [
            *dropped_clauses(comparison, words),
            *withdrawn_clauses(comparison, words),
            *unpinned_lines(comparison.artifact_deltas, words),
        ]
        return "\n".join([f"digline: {_DROPPED}", *(f"  {visible(line)}" for line in lines)])

    def _what_happened(self, row: "AssertionDelta") -> str:
        sentence = row.described(self._words)
        # A gate or a canary's rise decided these, so their sentence has no threshold in it.
        elsewhere = row.gate_effect or row.concern == "canary_rose"
        if elsewhere and row.current and not row.current.passed:
            return f"{sentence} It is below the threshold {figure(row.current.threshold)}."
        return sentence

    def _why_skipped(self, row: "AssertionDelta") -> str:
        if row.current or not row.baseline:
            return row.described(self._words)
        if not self._gated.run.projected:  # whose names are tokens
            if row.scope == "case" and row.case_id not in self._case_ids:
                return "the suite no longer declares this case"
            if row.baseline.assertion_id not in self._check_ids:
                kind = "check" if row.scope == "case" else "aggregate or group"
                return f"the suite no longer declares this {kind}"
        return (
            "the stored run has no verdict for it: make a new run with `digline run`, "
            "or pass --digline-run"
        )

    @cached_property
    def _case_ids(self) -> set[str]:
        return {stored(case.id) for case in self._suite.cases}

    @cached_property
    def _check_ids(self) -> set[str]:
        suite = self._suite
        return {c.identity for c in suite.assertions} | {a.identity for a in suite.run_assertions}
