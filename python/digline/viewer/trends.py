"""Scores over a sequence of runs, one series for each assertion id."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias


class Point(NamedTuple):
    name: str
    score: float | None
    threshold: float | None = None

    @property
    def fails(self) -> bool:
        return self.score is not None and self.threshold is not None and self.score < self.threshold


Scores: TypeAlias = Mapping[str, Point]
"""What one run scored, by assertion id. An edited check has a new id, and so a new series."""


class Series(NamedTuple):
    """`last` is from the newest run that has it, and `reference` is the baseline's score."""

    assertion_id: str
    last: Point
    reference: float | None
    runs: Sequence[Scores]

    @property
    def scores(self) -> list[float | None]:
        return [(point := run.get(self.assertion_id)) and point.score for run in self.runs]


def series_of(runs: Sequence[Scores], baseline: Scores) -> list[Series]:
    """`runs` are oldest first. The series of the newest run come first."""
    last: dict[str, Point] = {}
    for run in reversed(runs):
        for assertion_id, point in run.items():
            last.setdefault(assertion_id, point)
    references = {assertion_id: point.score for assertion_id, point in baseline.items()}
    return [Series(key, point, references.get(key), runs) for key, point in last.items()]
