"""A run's health: its errors, suspensions and contradicted reviews, before any comparison."""

import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal, TypeVar, cast

from digline._startup import frozen
from digline.core.run import Run

if TYPE_CHECKING:
    from digline._shapes import Health, Listed, Place

T = TypeVar("T")

NAMED = 5
"""How many items of a list a sentence names."""


@frozen
class Declared:
    """The case ids that a suite declares. `watching` are its canaries and its fixed answers."""

    subject: frozenset[str]
    watching: frozenset[str]

    def ids(self) -> tuple[list[str], list[str]]:
        """As the Rust core takes them."""
        return list(self.subject), list(self.watching)


def health(run: Run, declared: Declared | None) -> "Health":
    """Without `declared`, the run's own cases stand for the suite's."""
    return cast("Health", json.loads(run.document.health(declared.ids() if declared else None)))


def not_run(run: Run, case_ids: Sequence[str]) -> "Listed[str]":
    """Those of the cases that the run lacks, or holds as suspended."""
    return cast("Listed[str]", json.loads(run.document.not_run(case_ids)))


@frozen
class Contradiction:
    """A reviewed answer that a check got wrong: `check` gave `score` to the answer of `case_id`.

    `good` is what the person said. `direction` is `passed_no` if the judged check passed a rejected
    answer, and `failed_yes` if any check failed an approved one. `on_the_steps` says that it is not
    the judged check, but one on the answer's steps. A contradiction makes the gate exit 1, but does
    not set `worse`.
    """

    case_id: str
    check: str
    good: bool
    score: float
    assertion_id: str
    on_the_steps: bool

    @property
    def direction(self) -> Literal["passed_no", "failed_yes"]:
        """Whether the check passed a rejected answer, or failed an approved one."""
        return "failed_yes" if self.good else "passed_no"


def contradicted(run: Run) -> tuple[Contradiction, ...]:
    """The run's contradictions, in the order of its cases. An error contradicts nothing."""
    found = json.loads(run.document.contradictions())
    return tuple(Contradiction(good=one.pop("direction") == "failed_yes", **one) for one in found)


def partly_judged(run: Run) -> list[tuple[tuple[str, str], int, int]]:
    """((case id, check), judged, asked) for each scored verdict with samples that errored."""
    return run.document.partly_judged()


def listed(items: list[T]) -> "Listed[T]":
    return {"count": len(items), "first": items}


def named(found: "Listed[str] | Listed[Place]", limit: int = 20) -> str:
    """The first few, with commas between them, and the number left out."""
    return some(
        (item if isinstance(item, str) else " · ".join(item) for item in found["first"][:limit]),
        found["count"],
    )


def first_few(names: Sequence[str], limit: int = NAMED) -> str:
    return some(names[:limit], len(names))


def some(names: Iterable[str], total: int) -> str:
    shown = list(names)
    return ", ".join(shown) + (f" (+{total - len(shown)})" if total > len(shown) else "")
