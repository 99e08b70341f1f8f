"""What a run that has just ended cost, and how steady its judge was. These go to stderr."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from digline.core.health import health
from digline.core.run import Run
from digline.core.usage import CallTotals
from digline.report.summary import case_label, row_texts_of
from digline.run.case import Case
from digline.text import counted

_CAUSES = 3


def bill_lines(run: Run, errored_checks: int) -> Iterator[str]:
    """A line for each side that made or lost a call, then one for the errors, if there are any."""
    for side, totals in vars(run.usage).items() if run.usage else ():
        if totals.calls or totals.every_call_seen is False:
            yield f"{side}: {_bill(totals)}"
    if errored_checks:
        yield f"{counted(errored_checks, 'check')} errored"


def error_lines(run: Run, texts_of: Iterable[Case] = ()) -> Iterator[str]:
    """The commonest reasons for which cases errored, masked as the run holds them."""
    cases: dict[str, list[str]] = {}
    reasons: dict[str, str] = {}
    for case in run.results if health(run, None)["errored_checks"] else ():
        errors = [str(verdict.reason) for verdict in case.verdicts if verdict.status == "error"]
        # Reasons that differ only in a number, such as a request's id, are one cause.
        for cause, reason in {re.sub(r"\w*\d\w{3,}|\w{3,}\d\w*", "", r): r for r in errors}.items():
            cases.setdefault(cause, []).append(case.case_id)
            reasons.setdefault(cause, reason)
    commonest = sorted(cases, key=lambda cause: -len(cases[cause]))
    for cause in commonest[:_CAUSES]:
        ids = cases[cause]
        first = case_label(repr(ids[0]), row_texts_of(texts_of, ids[:1]).get(ids[0]))
        yield f"{counted(len(ids), 'case')} errored, {first} first: {reasons[cause]}"
    if len(commonest) > _CAUSES:
        yield f"and {counted(len(commonest) - _CAUSES, 'other cause')}: see `digline report`"


def _bill(totals: CallTotals) -> str:
    tokens = totals.tokens
    used = f"{tokens.input_tokens} tokens in, {tokens.output_tokens} out"
    if cached := tokens.cache_read_tokens + tokens.cache_write_tokens:
        used += f", {cached} more cached"
    if not totals.counted:
        used = "no tokens reported"
    elif totals.partial:
        used += f" (counted {totals.counted} of {totals.calls})"
    line = f"{counted(totals.calls, 'call')}, {used}, {totals.spent_usd:.6f} USD"
    if totals.every_call_seen is False:
        line += "; calls that raised are left out"
    if totals.every_cost_known is False:
        line += "; some calls reported no cost"
    return line


def judge_reading(run: Run) -> str:
    """The widest range of the judge's scores for one answer, in a replay with `judge_samples`."""
    asked: list[tuple[Any, str, str]] = [
        (verdict.score.metadata, verdict.name, case.case_id)
        for case in run.results
        for verdict in case.verdicts
        if verdict.judged and "judge_samples" in verdict.score.metadata
    ]
    lost = sum(facts["judge_errored"] for facts, _, _ in asked)
    tail = f"; {counted(lost, 'judgement')} gave no score" if lost else ""
    ranged = [found for found in asked if "judge_min" in found[0]]
    if not ranged:
        return f"no answer was scored twice by a judge, so there is no range to give{tail}"
    facts, check, case_id = max(ranged, key=lambda found: _width(found[0]))
    return (
        f"over {run.judge_samples} judgements of one answer, the judge's scores differ by up to "
        f"{_width(facts):.6f} ({check}, answer {facts['judge_answer']} of case {case_id}){tail}"
    )


def _width(facts: Any) -> float:
    return float(round(facts["judge_max"] - facts["judge_min"], 6))
