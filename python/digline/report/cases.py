"""Single cases: one's scores over many runs, the line that suspends one, and those of a trial."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from digline._i18n import figure
from digline._startup import frozen
from digline.core.comparison import Comparison
from digline.core.result import CaseResult
from digline.core.rows import AssertionDelta
from digline.core.run import Run
from digline.core.verdict import Verdict
from digline.report.figures import decimals
from digline.report.summary import case_label, row_texts_of
from digline.report.terminal import padded, width
from digline.text import visible

if TYPE_CHECKING:
    from digline.run.case import Case


@frozen
class CaseEntry:
    """One run's result for a case, in a `CaseHistory`. `suspended` is the reason, if it was."""

    run_key: str
    created_at: str
    environment: str
    config_hash: str
    git_commit: str | None
    verdicts: tuple[Verdict, ...]
    suspended: str | None
    present: bool = True


@frozen
class CaseHistory:
    """One case across runs, with an entry for each run, oldest first."""

    case_id: str
    entries: tuple[CaseEntry, ...] = ()

    def scores(self, assertion: str) -> tuple[float | None, ...]:
        """For each entry, the score of the check with that name, if it gave one."""
        return tuple(
            next((v.score.score for v in entry.verdicts if v.name == assertion), None)
            for entry in self.entries
        )


def case_history(runs: Iterable[tuple[str, Run]], case_id: str) -> CaseHistory:
    """Follow one case across runs.

    `runs` are (key, run) in any order. None of them is kept, so they may be read one by one.
    """
    entries = [_entry(key, run, case_id) for key, run in runs]
    return CaseHistory(case_id, tuple(sorted(entries, key=lambda entry: entry.created_at)))


def _entry(key: str, run: Run, case_id: str) -> CaseEntry:
    origin = key, run.created_at, run.environment, run.config_hash, run.git_commit
    position = run.position(case_id)
    if position is None:
        return CaseEntry(*origin, (), None, present=False)
    case = run.results[position]
    return CaseEntry(*origin, tuple(case.verdicts), case.suspended)


def suspension_snippet(case_id: str, reason: str) -> str:
    """The Python that declares the case suspended."""
    return f"Case(id={case_id!r}, suspended={reason!r})"


def trial_rows(
    trial: Run, comparison: Comparison | None
) -> Iterator[tuple[CaseResult, list[tuple[Verdict, AssertionDelta | None]]]]:
    """Each case of a trial, and its verdicts with their rows against the baseline."""
    deltas = comparison.deltas if comparison else ()
    rows = {(row.case_id, row.current.assertion_id): row for row in deltas if row.current}
    for case in trial.results:
        yield case, [(v, rows.get((case.case_id, v.assertion_id))) for v in case.verdicts]


def answer_lines(case: CaseResult) -> Iterator[str]:
    """The case's recorded answers and tool calls, quoted."""
    for response in case.responses:
        text = "(too long to record)" if response.oversize else response.output or "(empty)"
        yield from (f"  > {line}" for line in text.splitlines())
        for call in response.tool_calls or ():
            yield f"  > tool {call.tool}({call.arguments or ''})"


def trial_lines(
    trial: Run, comparison: Comparison | None, texts_of: "Iterable[Case]" = ()
) -> Iterator[str]:
    """Each case of a trial: its answers, then each check's score beside the baseline's."""
    texts = row_texts_of(texts_of, trial.case_ids())
    for case, rows in trial_rows(trial, comparison):
        yield case_label(case.case_id, texts.get(case.case_id))
        yield from answer_lines(case)
        columns = max(width(visible(verdict.name)) for verdict in case.verdicts)
        for verdict, row in rows:
            digits = decimals(row.delta) if row and row.outcome != "unchanged" else 3
            name = padded(visible(verdict.name), columns)
            line = f"  {name}  {verdict.status:<5}  {figure(verdict.score.score, digits)}"
            if row and row.baseline:
                line += f"  (baseline {figure(row.before, digits)}, {row.outcome})"
            elif row and row.concern in ("unpaired", "replacement"):
                line += "  (edited since the baseline)"
            elif row:
                line += "  (not in the baseline)"
            is_fine = verdict.status == "pass" and not (row and row.outcome == "regressed")
            # The verdict's own reason would be that of an answer which passed.
            is_strict = row and row.step in ("sample_failed", "reask_failed")
            reason = row.reason if row and is_strict else verdict.reason
            yield line if is_fine else f"{line}  {reason}"
        yield ""
