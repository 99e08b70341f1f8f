"""Preflight: what refuses a run before it is paid for, and the warnings about its suite."""

import re
from collections.abc import Container, Iterable, Iterator
from typing import TYPE_CHECKING

from digline._tables import quoted
from digline.core.assertions import Assertion, Need, applies, case_fields, innermost, needs
from digline.core.awaiting import awaited
from digline.core.numbers import STORAGE_STEP, within
from digline.core.verdict import Check
from digline.errors import RefusedError
from digline.run.engine.protocols import judges
from digline.run.suite import Suite
from digline.text import counted, stored

if TYPE_CHECKING:
    from digline.run.case import Case
    from digline.run.suite import Suite


def preflight(suite: "Suite", target: object, done: Container[str] = ()) -> None:
    """Let the target, the checks and the judges raise before anything is paid for.

    The cases whose stored ids are in `done` will not be evaluated.
    """
    if suite.case_fields:
        running = [c for c in suite.cases if c.suspended is None and stored(c.id) not in done]
        _refuse_unusable_cells(suite, running)
    if hasattr(target, "preflight"):
        awaited(target.preflight(suite.cases))
    for part in [*map(innermost, suite.assertions), *judges(suite.assertions)]:
        if hasattr(part, "preflight") and not case_fields(part):
            awaited(part.preflight())


def _refuse_unusable_cells(suite: "Suite", cases: "Iterable[Case]") -> None:
    """Refuse a value that a check's `FromCase` cannot take, and a case that has no check."""
    from digline.core.from_case import CellError, FromCase, cell, cell_error, for_case
    from digline.run.casefile import place_of

    fields = {check.identity: case_fields(check) for check in suite.assertions}
    tried: set[tuple[str, str]] = set()

    def try_out(check: Assertion, case: "Case") -> None:
        values = check.identity, repr([cell(case, name) for name in fields[check.identity]])
        if values not in tried:
            tried.add(values)
            filled = innermost(for_case(check, case))
            try:
                awaited(getattr(filled, "preflight", bool)())
            except Exception as error:
                raise cell_error(check, case, error) from None

    # Data tools write None for an empty cell, and people for "no tool is called".
    tools = [getattr(c, "expected", None) for c in suite.assertions if needs(c, "tool_calls")]
    lists_of_tools = [each.from_case for each in tools if isinstance(each, FromCase)]
    for case in cases:
        for name in lists_of_tools:
            if name.lower() in getattr(case.vars, "written_as_none", ()):
                raise RefusedError(
                    f"{place_of(case, name)}: `None` is ambiguous. Write [] if no tool may be "
                    "called, or empty the cell to leave the case unchecked"
                )
        if not (checks := suite.checks_of(case)):
            raise RefusedError(
                f"{place_of(case)}: no check applies to this case. Fill in what a check reads "
                f"({quoted(suite.case_fields)}), or suspend it"
            )
        try:
            for check in checks:
                if fields[check.identity]:
                    try_out(check, case)
        except CellError as error:
            one, *others = error.names
            also = f" and {quoted(others)}" if others else ""
            raise RefusedError(f"{place_of(case, one)}{also}: ", error) from None


def refuse_unmet_needs(suite: "Suite", target: object) -> None:
    """Refuse a check that could only error: no case, or no response, has what it `NEEDS`."""
    cases = [case for case in suite.cases if case.calls_target]
    remedies: dict[Need, str] = dict(getattr(target, "never_reports", {}))
    if not any(case.expected for case in cases):
        remedies["expected"] = (
            "no case that runs has one. Give the cases an `expected` (if a file has it under "
            "another name, map that with `columns`)"
        )
    if any(case.context for case in cases):
        remedies.pop("context", None)
    for check in suite.assertions if cases else ():
        for need, remedy in remedies.items():
            if needs(check, need):
                raise RefusedError(
                    f"the check {check.name!r} needs `{need}`, and {remedy}, or remove the check"
                )


class ContextWatch:
    """Watches for the context that a check needs and no case has, which a function may report."""

    _ANSWERS = 10

    def __init__(self, check: Assertion) -> None:
        self._check, self._without, self._reported = check, 0, False

    @classmethod
    def of(cls, suite: "Suite") -> "ContextWatch | None":
        check = next((check for check in suite.assertions if needs(check, "context")), None)
        return cls(check) if check and not any(case.context for case in suite.cases) else None

    def saw(self, context: object) -> None:
        self._reported = self._reported or context is not None
        self._without += context is None

    def reason_to_stop(self) -> str | None:
        """Once so many answers have come without one that the rest would be paid for in vain."""
        if self._reported or self._without < self._ANSWERS:
            return None
        return (
            f"the check {self._check.name!r} needs `context`, which no case has and no answer "
            "reported. Return Response(output, context=passages), or give the cases a `context`"
        )


def suite_notes(suite: Suite) -> tuple[str, ...]:
    """The warnings that a run prints about its suite, one a line. None changes an exit code."""
    thresholds = [_threshold_note(check) for check in (*suite.assertions, *suite.run_assertions)]
    return (
        *_kind_note(suite),
        *filter(None, thresholds),
        *_group_notes(suite),
        *_idle_note(suite),
        *_coverage_note(suite),
        *_placeholder_notes(suite),
        *_assertion_notes(suite),
    )


def _coverage_note(suite: Suite) -> Iterator[str]:
    """How many cases each check reaches, if an empty cell keeps it from some."""
    cases = [case for case in suite.cases if case.calls_target] if suite.case_fields else []
    counts = [
        f"{check.name} checks {count}"
        for check in filter(case_fields, suite.assertions)
        if (count := sum(applies(check, case) for case in cases)) < len(cases)
    ]
    if counts:
        total = counted(len(cases), "case")
        yield f"an empty cell skips its check, so of {total}: {', '.join(counts)}"


def _placeholder_notes(suite: Suite) -> Iterator[str]:
    """An argument that is written as a variable would be in a prompt or a request's body."""
    for check in suite.assertions:
        for text in getattr(innermost(check), "__dict__", {}).values():
            found = isinstance(text, str) and re.fullmatch(_PLACEHOLDER, text)
            if found and any(found["name"] in case.vars for case in suite.cases):
                yield (
                    f"the check {check.name!r} takes {text!r} as it is written. For each case's "
                    f'value, give it FromCase("{found["name"]}"), or in TOML '
                    f'{{ from_case = "{found["name"]}" }}'
                )


_PLACEHOLDER = r"(?:case\.vars\.|\$?\{\{? ?)(?P<name>\w+(?: \w+)*) ?\}{0,2}"


def _assertion_notes(suite: Suite) -> Iterator[str]:
    from digline.run.casefile import unread_assertions

    read = {name.lower() for name in suite.case_fields}
    if any(needs(check, "expected") for check in suite.assertions):
        read.add("expected")
    return unread_assertions(suite.cases, read)


def _idle_note(suite: Suite) -> Iterator[str]:
    if suite.needs_target:
        return
    asked = {check.identity for c in suite.cases if not c.suspended for check in suite.checks_of(c)}
    if names := [check.name for check in suite.assertions if check.identity not in asked]:
        yield f"no case is put to {', '.join(names)}: add a case that the target answers"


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


def _threshold_note(check: Check) -> str | None:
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

    positives = [case for case in suite.cases if case.label == "positive"]
    with_positives = {
        check.name: {case.group for case in positives if applies(check, case)}
        for check in map(suite.check_named, {aggregate.over for aggregate, _ in copies})
    }
    for aggregate, group in copies:
        if (
            isinstance(aggregate, F1 | Precision | Recall)
            and group not in with_positives[aggregate.over]
        ):
            yield f"{aggregate.name} cannot pass: the group {group!r} has no positive case"
