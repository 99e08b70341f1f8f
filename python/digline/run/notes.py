"""What is allowed in a suite, but is probably not what its author meant."""

from collections.abc import Iterator

from digline.core.assertions import Assertion, innermost
from digline.core.grading import Check
from digline.core.numbers import STORAGE_STEP, within
from digline.run.suite import Suite
from digline.text import counted


def suite_notes(suite: Suite) -> tuple[str, ...]:
    """One line for each finding. None of them changes an exit code."""
    bars = [_bar_note(check) for check in (*suite.assertions, *suite.run_assertions)]
    return (*_kind_note(suite), *filter(None, bars), *_group_notes(suite), *_context_note(suite))


def _kind_note(suite: Suite) -> Iterator[str]:
    if names := [check.name for check in suite.assertions if not _declares_kind(check)]:
        yield (
            f'no KIND says whether {", ".join(names)} asks a judge: set KIND = "judged" or '
            '"deterministic" on the class, or judged=True or False on a wrapper'
        )


def _declares_kind(check: Assertion) -> bool:
    inner = innermost(check)
    kind = getattr(type(inner), "KIND", None)
    return isinstance(getattr(inner, "judged", None), bool) if kind == "wrapper" else bool(kind)


def _bar_note(check: Check) -> str | None:
    threshold, tolerance = check.threshold, check.tolerance
    if within(max(1 - threshold, threshold - STORAGE_STEP if threshold > 0 else 0), tolerance):
        return (
            f"{check.name} has a tolerance of {tolerance:g}, which at its threshold of "
            f"{threshold:g} hides every move that stays on one side of it"
        )
    if threshold == 0:
        return f"{check.name} has a threshold of 0 and cannot fail: only a drop in its score counts"
    return None


def _group_notes(suite: Suite) -> Iterator[str]:
    copies = [(a, group) for a in suite.run_assertions if (group := getattr(a, "group", None))]
    if not copies:
        return
    from digline.core.aggregate import F1, Precision, Recall

    with_positives = {case.group for case in suite.cases if case.label == "positive"}
    for aggregate, group in copies:
        if isinstance(aggregate, F1 | Precision | Recall) and group not in with_positives:
            yield f"{aggregate.name} cannot pass: the group {group!r} has no positive case"


def _context_note(suite: Suite) -> Iterator[str]:
    if ids := [case.id for case in suite.cases if case.context and isinstance(case.context, str)]:
        yield (
            f"the context of {counted(len(ids), 'case')}, {ids[0]!r} first, is a bare string, "
            "which a judge is shown one character to a line: put it in a list"
        )
