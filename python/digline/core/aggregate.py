"""Aggregates (precision, recall, accuracy, F1), and the confusion matrix that they come from."""

import copy
import dataclasses
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, TypeAlias

from digline._startup import frozen
from digline.core.assertions import CheckKind, refuse_bad_threshold
from digline.core.identity import Identified
from digline.core.numbers import as_ratio, at_precision
from digline.core.verdict import Check, Verdict, verdict_of
from digline.errors import AssertionShapeError, RefusedError

Label: TypeAlias = Literal["positive", "negative"]
"""A case's true class, which aggregates such as `Precision` read."""


@frozen
class CaseOutcome:
    """One case as an aggregate sees it. A suspended case has no verdict."""

    case_id: str
    label: Label | None
    verdict: Verdict | None
    canary: bool = False
    calibration: bool = False
    reviewed: bool = False


@frozen
class Matrix:
    """The confusion matrix of an aggregate, and how many cases were left out of it, by cause.

    A pass means that the answer agrees with the case's label. So a positive case that passes is a
    true positive (TP), and one that fails a false negative (FN). A negative case that passes is a
    true negative (TN), and one that fails a false positive (FP).
    """

    true_positive: int = 0
    false_positive: int = 0
    true_negative: int = 0
    false_negative: int = 0
    suspended_excluded: int = 0
    errored_excluded: int = 0
    unlabelled_excluded: int = 0
    canary_excluded: int = 0
    calibration_excluded: int = 0
    reviewed_excluded: int = 0

    @property
    def considered(self) -> int:
        return self.true_positive + self.false_positive + self.true_negative + self.false_negative

    def as_metadata(self) -> dict[str, object]:
        """The counters as an aggregate's verdict holds them."""
        counts: dict[str, object] = {"considered": self.considered, **vars(self)}
        for key in ("calibration_excluded", "reviewed_excluded"):
            if not counts[key]:
                del counts[key]
        return counts


def build_matrix(outcomes: Iterable[CaseOutcome]) -> Matrix:
    """The confusion matrix of these outcomes, for an aggregate of your own."""
    return Matrix(**Counter(map(_counter, outcomes)))


def _counter(outcome: CaseOutcome) -> str:
    if outcome.canary:
        return "canary_excluded"
    if outcome.calibration:
        return "calibration_excluded"
    if outcome.reviewed:
        return "reviewed_excluded"
    if outcome.verdict is None:
        return "suspended_excluded"
    if outcome.verdict.status == "error":
        return "errored_excluded"
    if outcome.label is None:
        return "unlabelled_excluded"
    if outcome.label == "positive":
        return "true_positive" if outcome.verdict.passed else "false_negative"
    return "true_negative" if outcome.verdict.passed else "false_positive"


GROUP_MARKER = "[group="


class RunAssertion(Check, Protocol):
    """What a suite needs of an aggregate, which scores a run from the check named `over`.

    `RunAssertionBase` is the easy way to provide it.
    """

    @property
    def over(self) -> str: ...
    @property
    def requires_label(self) -> bool: ...
    def __call__(self, outcomes: Sequence[CaseOutcome], /) -> Verdict: ...


class RunAssertionBase(Identified):
    """The base class of aggregates, and of your own.

    A subclass is a frozen dataclass whose `__call__` gets a `CaseOutcome` for each case. It returns
    `_graded(value, reason, matrix)`, `_ratio(numerator, denominator, label, matrix)` or
    `_error(reason, matrix)`. A denominator of 0 is an error, and so is a matrix that left out every
    case. The verdict's metadata holds the matrix.

    ```python
    from dataclasses import dataclass, field

    from digline.core import CaseOutcome, RunAssertionBase, build_matrix


    @dataclass(frozen=True)
    class Specificity(RunAssertionBase):
        KIND = "aggregate"
        requires_label = True  # The default. With False, cases need no label.

        over: str
        threshold: float | str
        tolerance: float | str
        name: str = "specificity"
        by_group: bool = False
        group: str | None = field(default=None, init=False)  # Needed for by_group.

        def __post_init__(self):
            self._normalize()  # Turns "9/10" into 0.9.

        def __call__(self, outcomes):
            m = build_matrix(outcomes)
            return self._ratio(m.true_negative, m.true_negative + m.false_positive, self.name, m)


    assert Specificity("spam", "9/10", 0)([CaseOutcome("a", "negative", None)]).status == "error"
    ```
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
        for key in ("threshold", "tolerance"):
            what = f"{type(self).__name__} {self.name!r}: {key}"
            object.__setattr__(self, key, as_ratio(getattr(self, key), what))
        refuse_bad_threshold(self)

    def _error(self, reason: str, matrix: Matrix) -> Verdict:
        """The verdict that nothing could be measured."""
        return verdict_of(self, None, reason, matrix.as_metadata())

    def _graded(self, value: float, reason: str, matrix: Matrix) -> Verdict:
        """A score of `value`. Raises `ValueError` unless it is from 0 to 1, to six decimals.

        If every case was left out, whatever `value` says measures nothing, so it is an error.
        """
        counted = matrix.considered + (0 if self.requires_label else matrix.unlabelled_excluded)
        if not counted and (left_out := sum(vars(matrix).values())):
            return self._error(f"no case was counted: all {left_out} were left out", matrix)
        return verdict_of(self, at_precision(value), reason, matrix.as_metadata())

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
    """An aggregate: of the cases taken for positive, the share that are. TP / (TP + FP).

    With `by_group=True`, a group without a positive case may have no score, and a run warns of that
    first. The same holds for `Recall`.
    """

    name: str = "precision"

    def _terms(self, m: Matrix) -> tuple[int, int]:
        return m.true_positive, m.true_positive + m.false_positive


@frozen
class Recall(_MatrixRatio):
    """An aggregate: of the positive cases, the share that were found. TP / (TP + FN)."""

    name: str = "recall"

    def _terms(self, m: Matrix) -> tuple[int, int]:
        return m.true_positive, m.true_positive + m.false_negative


@frozen
class Accuracy(_MatrixRatio):
    """An aggregate: the share of cases that agree with their label. (TP + TN) / all."""

    name: str = "accuracy"

    def _terms(self, m: Matrix) -> tuple[int, int]:
        return m.true_positive + m.true_negative, m.considered


@frozen
class F1(_MatrixRatio):
    """An aggregate: the harmonic mean of precision and recall. 2 TP / (2 TP + FP + FN)."""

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
    grouped = copy.copy(aggregate)
    object.__setattr__(grouped, "name", f"{aggregate.name}{GROUP_MARKER}{group}]")
    object.__setattr__(grouped, "group", group)
    if isinstance(grouped, Identified):
        vars(grouped).pop("identity", None)  # The copy's id follows from its own name.
    return grouped
