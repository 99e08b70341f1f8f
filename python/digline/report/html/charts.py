"""The geometry of the charts, as SVG path data. A score of 0 to 1 spans `SIDE` units."""

from collections.abc import Iterable, Sequence
from math import log10
from typing import NamedTuple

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
    scores: Sequence[float | None], marks: Iterable[float | None], width: int, height: int
) -> Trend:
    """The axis holds the `marks` too, and is never so short that a small change fills it."""
    known = [score for score in (*scores, *marks) if score is not None] or [0.0, 1.0]
    low, high = max(0.0, min(known) - 0.05), min(1.0, max(known) + 0.05)
    axis = Trend(round(low, 2), round(high, 2), width, height)
    points, line = [], []
    for position, score in enumerate(scores):
        if score is not None:
            x, y = along((position + 0.5) / len(scores), width), axis.y(score)
            joined = position > 0 and scores[position - 1] is not None
            line.append(f"{'L' if joined else 'M'}{x} {y}")
            points.append(f"M{x} {y}h0")
    return axis._replace(line="".join(line), points="".join(points))
