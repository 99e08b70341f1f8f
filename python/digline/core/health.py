"""A run's health: its counts of errors and suspensions, before any comparison."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypedDict

from digline._startup import frozen

if TYPE_CHECKING:
    from digline.core.run import Run


@frozen
class Declared:
    """The case ids that a suite declares. `watching` are its canaries and calibration cases."""

    subject: frozenset[str]
    watching: frozenset[str]

    def ids(self) -> tuple[list[str], list[str]]:
        """As the Rust core takes them."""
        return list(self.subject), list(self.watching)


class Listed(TypedDict):
    """A count, and the first 20 of what was counted."""

    count: int
    first: list[Any]


class Health(TypedDict):
    cases: int
    checks: int
    errored_checks: int
    suspended: int
    on_the_line: int
    nothing_judged: bool
    unjudged: Listed  # the ids of cases with an errored verdict
    unreconciled: Listed  # [case id, check]
    misnamed: Listed  # [case id, check]
    out_of_band: Listed  # {case_id, score, samples, low, high}
    errored_aggregates: Listed  # names
    suspended_aggregates: Listed  # the names of those left without a score by suspensions


def health(run: "Run", declared: Declared | None) -> Health:
    """Without `declared`, the run's own cases stand for the suite's."""
    found: Health = json.loads(run.document.health(declared.ids() if declared else None))
    return found


def named(listed: Listed, limit: int = 20) -> str:
    """The first few, with commas between them, and the number left out."""
    return some(
        (item if isinstance(item, str) else " · ".join(item) for item in listed["first"][:limit]),
        listed["count"],
    )


def some(names: Iterable[str], total: int) -> str:
    shown = list(names)
    return ", ".join(shown) + (f" (+{total - len(shown)})" if total > len(shown) else "")
