"""One check's verdicts counted against the cases' labels."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, TypeAlias

from digline._frozen import frozen
from digline.core.verdict import Verdict

Label: TypeAlias = Literal["positive", "negative"]


@frozen
class CaseOutcome:
    """One case as an aggregate sees it. A suspended case has no verdict."""

    case_id: str
    label: Label | None
    verdict: Verdict | None
    canary: bool = False
    calibration: bool = False


@frozen
class Matrix:
    """A confusion matrix, and the cases left out of it. A pass means "agrees with the label"."""

    true_positive: int = 0
    false_positive: int = 0
    true_negative: int = 0
    false_negative: int = 0
    suspended_excluded: int = 0
    errored_excluded: int = 0
    unlabelled_excluded: int = 0
    canary_excluded: int = 0
    calibration_excluded: int = 0

    @property
    def considered(self) -> int:
        return self.true_positive + self.false_positive + self.true_negative + self.false_negative

    def as_metadata(self) -> dict[str, object]:
        """The counters as an aggregate's verdict holds them."""
        counts: dict[str, object] = {"considered": self.considered, **vars(self)}
        if not self.calibration_excluded:
            del counts["calibration_excluded"]
        return counts


def build_matrix(outcomes: Iterable[CaseOutcome]) -> Matrix:
    """Count each outcome once."""
    return Matrix(**Counter(map(_counter, outcomes)))


def _counter(outcome: CaseOutcome) -> str:
    if outcome.canary:
        return "canary_excluded"
    if outcome.calibration:
        return "calibration_excluded"
    if outcome.verdict is None:
        return "suspended_excluded"
    if outcome.verdict.status == "error":
        return "errored_excluded"
    if outcome.label is None:
        return "unlabelled_excluded"
    if outcome.label == "positive":
        return "true_positive" if outcome.verdict.passed else "false_negative"
    return "true_negative" if outcome.verdict.passed else "false_positive"
