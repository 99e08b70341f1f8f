"""Aggregates: checks of a whole run, computed from one check's verdicts."""

import copy
import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import field
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from digline._frozen import frozen
from digline.core.assertions import CheckKind, refuse_bad_bars
from digline.core.grading import Check, verdict_of
from digline.core.identity import Identified
from digline.core.matrix import CaseOutcome as CaseOutcome
from digline.core.matrix import Label as Label
from digline.core.matrix import Matrix as Matrix
from digline.core.matrix import build_matrix as build_matrix
from digline.core.ratio import as_ratio
from digline.core.verdict import Verdict
from digline.errors import AssertionShapeError, RefusedError

GROUP_MARKER = "[group="


class RunAssertion(Check, Protocol):
    """An aggregate of the verdicts of the check named `over`."""

    @property
    def over(self) -> str: ...
    @property
    def requires_label(self) -> bool: ...
    def __call__(self, outcomes: Sequence[CaseOutcome], /) -> Verdict: ...


class RunAssertionBase(Identified):
    """The base of an aggregate: a frozen dataclass that declares `over`, `name`, `threshold` and
    `tolerance`, and whose `__call__` returns what one of these methods makes.
    """

    IDENTITY_EXCLUDED = frozenset({"threshold", "tolerance", "by_group", "group"})

    if TYPE_CHECKING:
        KIND: ClassVar[CheckKind]
        over: str
        name: str
        threshold: Any  # Given as a Ratio, kept as a float.
        tolerance: Any

    @property
    def requires_label(self) -> bool:
        """Whether a suite with this aggregate must label every case."""
        return True

    def _normalize(self) -> None:
        """Make floats of the threshold and the tolerance. Call it from `__post_init__`."""
        for bar in ("threshold", "tolerance"):
            what = f"{type(self).__name__} {self.name!r}: {bar}"
            object.__setattr__(self, bar, as_ratio(getattr(self, bar), what))
        refuse_bad_bars(self)

    def _error(self, reason: str, matrix: Matrix) -> Verdict:
        """The verdict that nothing could be measured."""
        return verdict_of(self, None, reason, matrix.as_metadata())

    def _graded(self, value: float, reason: str, matrix: Matrix) -> Verdict:
        """A score of `value`. Raises `ValueError` unless it is from 0 to 1, to six decimals."""
        return verdict_of(self, round(value, 6), reason, matrix.as_metadata())

    def _ratio(self, numerator: float, denominator: float, label: str, matrix: Matrix) -> Verdict:
        """The quotient as a score, or an error if there is nothing to divide by."""
        cases = (
            f"{matrix.considered} cases counted, {matrix.suspended_excluded} suspended, "
            f"{matrix.errored_excluded} errored"
        )
        if denominator == 0:
            return self._error(f"{label} is undefined: its denominator is 0 ({cases})", matrix)
        reason = f"{label} is {numerator}/{denominator} ({cases})"
        return self._graded(numerator / denominator, reason, matrix)


@frozen
class _MatrixRatio(RunAssertionBase):
    KIND = "aggregate"

    over: str
    threshold: Any
    tolerance: Any
    name: str
    by_group: bool = False
    group: str | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        for text in ("over", "name"):
            if not isinstance(value := getattr(self, text), str) or not value:
                raise RefusedError(f"{type(self).__name__}: {text} must be a name, not {value!r}")
        self._normalize()

    def __call__(self, outcomes: Sequence[CaseOutcome]) -> Verdict:
        matrix = build_matrix(outcomes)
        return self._ratio(*self._terms(matrix), self.name, matrix)

    def _terms(self, m: Matrix) -> tuple[int, int]:
        raise NotImplementedError


@frozen
class Precision(_MatrixRatio):
    """Of the cases taken for positive, the share that are."""

    name: str = "precision"

    def _terms(self, m: Matrix) -> tuple[int, int]:
        return m.true_positive, m.true_positive + m.false_positive


@frozen
class Recall(_MatrixRatio):
    """Of the positive cases, the share that were found."""

    name: str = "recall"

    def _terms(self, m: Matrix) -> tuple[int, int]:
        return m.true_positive, m.true_positive + m.false_negative


@frozen
class Accuracy(_MatrixRatio):
    """The share of cases that agree with their label."""

    name: str = "accuracy"

    def _terms(self, m: Matrix) -> tuple[int, int]:
        return m.true_positive + m.true_negative, m.considered


@frozen
class F1(_MatrixRatio):
    """The harmonic mean of precision and recall."""

    name: str = "f1"

    def _terms(self, m: Matrix) -> tuple[int, int]:
        return 2 * m.true_positive, 2 * m.true_positive + m.false_positive + m.false_negative


def expand_by_group(
    aggregates: Iterable[RunAssertion], groups: Iterable[str]
) -> tuple[RunAssertion, ...]:
    """Each aggregate, followed if it is `by_group` by a copy for each group, whose `group` is set.

    Copies from an earlier expansion are dropped, so expanding twice changes nothing.
    """
    names = sorted(set(groups))
    expanded: list[RunAssertion] = []
    for aggregate in aggregates:
        if getattr(aggregate, "group", None) is not None and GROUP_MARKER in aggregate.name:
            continue
        if GROUP_MARKER in aggregate.name:
            raise RefusedError(
                f"the aggregate {aggregate.name!r} has {GROUP_MARKER!r} in its name, which marks "
                "the copies that by_group=True makes: rename it"
            )
        expanded.append(aggregate)
        if getattr(aggregate, "by_group", False):
            _refuse_without_group_field(aggregate)
            expanded += [_for_group(aggregate, name) for name in names]
    return tuple(expanded)


def _refuse_without_group_field(aggregate: object) -> None:
    fields = dataclasses.fields(aggregate) if dataclasses.is_dataclass(aggregate) else ()
    if not any(declared.name == "group" for declared in fields):
        raise AssertionShapeError(
            f"{type(aggregate).__name__} has by_group=True, so it must be a dataclass with the "
            "field `group: str | None = field(default=None, init=False)`"
        )


def _for_group(aggregate: RunAssertion, group: str) -> RunAssertion:
    twin = copy.copy(aggregate)
    object.__setattr__(twin, "name", f"{aggregate.name}{GROUP_MARKER}{group}]")
    object.__setattr__(twin, "group", group)
    if isinstance(twin, Identified):
        vars(twin).pop("identity", None)  # The copy's id follows from its own name.
    return twin
