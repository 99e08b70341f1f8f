"""The charts of each check's scores: their data, and their geometry as SVG paths."""

from collections.abc import Iterable, Sequence
from math import log10
from typing import TYPE_CHECKING, NamedTuple

from digline._i18n import Words
from digline.core.browse import check_scores, movements
from digline.core.comparison import Comparison
from digline.core.reasons import gate_findings, mean_change
from digline.core.run import Run
from digline.report.figures import decimals

if TYPE_CHECKING:
    from digline._shapes import CheckScores, Movement, Paired

SIDE = 200

_SHAPES = {
    "regressed": "M{x} {y}m-{r} -{r}h{d}l-{r} {d}z",  # pointing down
    "improved": "M{x} {y}m-{r} {r}h{d}l-{r} -{d}z",
    "differs": "M{x} {y}m-{r} 0l{r} -{r}l{r} {r}l-{r} {r}z",
    "unchanged": "M{x} {y}m-{r} 0a{r} {r} 0 0 0 {d} 0a{r} {r} 0 0 0 -{d} 0",
}


def along(share: float, length: float = SIDE) -> str:
    return f"{round(share * length, 1):g}"


def scatter(outcome: str, cells: Sequence[tuple[float, float, int]]) -> str:
    """A mark for each (before, now, how many), which grows with the logarithm of how many."""
    shape, least = _SHAPES[outcome], 2.5 if outcome == "unchanged" or len(cells) > 100 else 4.5
    marks = []
    for before, now, count in cells:
        radius = round(least + log10(count), 1)
        marks.append(shape.format(x=along(before), y=along(1 - now), r=radius, d=2 * radius))
    return "".join(marks)


def histogram(bins: Sequence[tuple[float, int]], height: int) -> str:
    """A stroke for each (score, how many). The rarest score is still seen."""
    tallest = max(count for _, count in bins)
    return "".join(
        f"M{along(score)} {height}v-{along(max(count / tallest, 0.03), height)}"
        for score, count in bins
    )


class Trend(NamedTuple):
    """Scores over time, on an axis from `low` to `high`. A run without a score breaks the line."""

    low: float
    high: float
    width: int
    height: int
    line: str = ""
    points: str = ""

    def y(self, score: float) -> str:
        return along((self.high - score) / (self.high - self.low), self.height)


def trend(
    scores: Sequence[float | None],
    marks: Iterable[float | None],
    width: int,
    height: int,
    *,
    from_zero: bool = False,
) -> Trend:
    """The axis holds the `marks` too, and is never so short that a small change fills it.

    That of an amount, which is not all zeros, runs `from_zero`.
    """
    known = [score for score in (*scores, *marks) if score is not None] or [0.0, 1.0]
    low, high = max(0.0, min(known) - 0.05), min(1.0, max(known) + 0.05)
    ends = (0.0, max(known)) if from_zero else (round(low, 2), round(high, 2))
    axis = Trend(*ends, width, height)
    points, line = [], []
    for position, score in enumerate(scores):
        if score is not None:
            x, y = along((position + 0.5) / len(scores), width), axis.y(score)
            joined = position > 0 and scores[position - 1] is not None
            line.append(f"{'L' if joined else 'M'}{x} {y}")
            points.append(f"M{x} {y}h0")
    return axis._replace(line="".join(line), points="".join(points))


class ComparedCheck(NamedTuple):
    """`paired` is the check's item of `Comparison.paired`; `movement` has its binned scores."""

    paired: "Paired"
    movement: "Movement"

    @property
    def is_worse(self) -> bool:
        gates = self.paired, *self.paired["slices"]
        return bool(self.movement["regressed"]) or any(map(_is_red, gates))

    @property
    def mean_change(self) -> float:
        return self.paired["mean_change"] or 0.0

    @property
    def interval(self) -> tuple[float, float]:
        """Of the mean change. A single case has none, and is given its change at both ends."""
        low, high = self.paired["interval"] or [self.mean_change] * 2
        return low, high

    def findings(self, words: Words) -> str:
        """The mean change, and what the check's paired gate made of it."""
        words = words.with_decimals(decimals(self.mean_change) if self.is_worse else 3)
        return (gate_findings if self.paired["gate"] else mean_change)(self.paired, words)

    def drift(self, words: Words) -> str:
        low, high = self.interval
        if self.paired["interval"] is None:
            return words.say("One case cannot show whether the mean moved.")
        if high < 0:
            return words.say("The mean clearly fell.")
        if low > 0:
            return words.say("The mean clearly rose.")
        if low == high and not self.paired["fell"]:
            return words.say("The mean did not move.")
        return words.say("The mean did not clearly move.")


def _is_red(check: "Paired") -> bool:
    return check["gate"] is not None and check["gate"]["outcome"] == "regressed"


def compared_checks(comparison: Comparison) -> list[ComparedCheck]:
    """Those with a case that is scored on both sides: the red ones first, by their mean change."""
    moved = movements(comparison)
    checks = [
        ComparedCheck(paired, moved[paired["assertion_id"]])
        for paired in comparison.paired
        if paired["cases"]
    ]
    return sorted(checks, key=lambda check: (not check.is_worse, check.mean_change))


def run_checks(run: Run) -> "list[CheckScores]":
    """Each check's mean and binned scores, those with the most failures first."""
    return sorted(check_scores(run), key=lambda check: -check["failing"])
