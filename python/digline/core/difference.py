"""Two runs side by side, neither of them the baseline. A diff is no verdict."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias, cast

from digline import _native
from digline.core.comparison import Comparison, compare
from digline.core.health import first_few
from digline.core.identity import RATE_NAMES
from digline.core.records import Lazy, Sink
from digline.core.run import Run
from digline.errors import Command, Refusal

if TYPE_CHECKING:
    from digline._shapes import Interval, MeanDifference

DiffOutcome: TypeAlias = Literal["differs", "only_left", "only_right", "errored", "same"]

_RULES_NAMED = 5


class DifferentSuitesError(Refusal, ValueError):
    """Two runs of different suites, or made under different rules, were put side by side."""


class DifferentJudgesError(Refusal, ValueError):
    """Two runs that are not known to have had the same judges were put side by side."""


class CheckDifference(NamedTuple):
    """One check on one case, or one aggregate, in both runs. `delta` is `right` less `left`."""

    case_id: str
    assertion: str
    scope: Literal["case", "run"]
    outcome: DiffOutcome
    favours: Literal["left", "right", "neither"]
    left: float | None
    right: float | None
    delta: float | None
    tolerance: float
    flipped: bool
    left_interval: "Interval | None"
    right_interval: "Interval | None"
    intervals_overlap: bool
    intervals_disjoint: bool


class Difference(NamedTuple):
    """The result of `diff`. Its checks stay in Rust until they are asked for.

    `comparison` is of the right run against the left. It says which files and settings differ;
    its outcomes are a gate's, and mean nothing here.
    """

    counts: Mapping[str, int]
    judges: tuple[str, ...]
    comparison: Comparison
    native: _native.Difference

    @property
    def means(self) -> "list[MeanDifference]":
        """Each check's mean change from left to right, over the cases that both scored.

        The 95% intervals hold for all checks at once, so two runs of one system favour neither
        side on any check at least 19 times in 20. Aggregates come last, and have no interval.
        """
        return cast("list[MeanDifference]", json.loads(self.native.means()))

    @property
    def checks(self) -> Sequence[CheckDifference]:
        """All of them: cases by id, then aggregates."""
        return self.rows(self.indices())

    @property
    def widest_first(self) -> Sequence[CheckDifference]:
        """Those that are not `same`: by outcome, flips first, then by the size of the gap."""
        return self.rows(self.indices(differing=True))

    def indices(self, *, differing: bool = False) -> list[int]:
        """Those of `checks`, or if `differing` of `widest_first`."""
        return self.native.widest_first() if differing else self.native.every_check()

    def write_checks(self, sink: Sink, indices: Sequence[int] | None = None) -> None:
        """Write the `checks` array of `diff --json full`, or only those rows of it."""
        self.native.write_checks(sink, indices)

    def rows(self, indices: Sequence[int]) -> Sequence[CheckDifference]:
        return Lazy(len(indices), partial(_fetch, self.native, indices))


def diff(left: Run, right: Run) -> Difference:
    """Pair the verdicts as `compare` does, and say which side each pair favours.

    Refuses runs that were not measured alike: another tenant, suite, `config_hash` or judge.
    Their targets may declare different prices.
    """
    comparison = compare(right, left)
    if left.suite != right.suite:
        raise DifferentSuitesError(f"the runs are of the suites {left.suite!r} and {right.suite!r}")
    if comparison.config_changed and not _differ_in_price_alone(comparison):
        rules = list(dict.fromkeys(delta.rule for delta in comparison.suite_deltas))
        which = f", which differ in {first_few(rules, _RULES_NAMED)}" if rules else ""
        raise DifferentSuitesError(
            f"the runs were made under the configurations {left.config_hash} and "
            f"{right.config_hash}{which}. Make both under one suite with ",
            Command("run"),
        )
    judges = left.judge_config.identities, right.judge_config.identities
    if set(judges[0]) != set(judges[1]):
        first, second = (", ".join(side) or "no recorded judge" for side in judges)
        raise DifferentJudgesError(
            f"the first run was judged by {first} and the second by {second}, so their scores "
            "may not be on one scale. Make both under one judge with ",
            Command("run"),
        )
    native = _native.Difference(comparison.native)
    return Difference(json.loads(native.counts()), tuple(sorted(judges[0])), comparison, native)


def _differ_in_price_alone(comparison: Comparison) -> bool:
    """A declared price is part of `config_hash`, and two models seldom have the same."""
    deltas = comparison.target_config_deltas
    changed = {delta.field for delta in deltas if delta.outcome in ("changed", "new", "missing")}
    changed.update(comparison.summary["target"]["private_changed"])
    return not (changed.isdisjoint(RATE_NAMES) or comparison.suite_deltas)


def _fetch(
    native: _native.Difference, indices: Sequence[int], positions: Sequence[int]
) -> list[CheckDifference]:
    records = json.loads(native.checks([indices[position] for position in positions]))
    return [CheckDifference(**record) for record in records]
