"""Each check over all of its cases: what its chart shows, and whether its mean really moved."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from digline import _native
from digline.core.comparison import Comparison
from digline.core.reasons import gate_findings, mean_change
from digline.core.records import Record
from digline.core.run import Run
from digline.report.summary import noise_hint
from digline.words import Words


class ComparedCheck(NamedTuple):
    """`paired` is the check's item of `Comparison.paired`; `movement` has its binned scores."""

    paired: Mapping[str, Any]
    movement: Record

    def cases(self, outcome: str) -> int:
        return sum(count for *_, count in self.movement[outcome])

    @property
    def is_worse(self) -> bool:
        gate = self.paired["gate"]
        return bool(self.movement["regressed"] or (gate and gate["outcome"] == "regressed"))

    @property
    def interval(self) -> tuple[float, float]:
        """Of the mean change. A single case has none, and is given its change at both ends."""
        low, high = self.paired["interval"] or [self.paired["mean_change"]] * 2
        return low, high

    def findings(self, words: Words, *, gated: bool) -> str:
        """The mean change; where `gated`, also what the check's paired gate made of it."""
        return (gate_findings if gated and self.paired["gate"] else mean_change)(self.paired, words)

    def advice(self, words: Words) -> str:
        """Whether the check's being red matters."""
        noisy = self.paired["looks_like_noise"]
        return noise_hint(self.paired, words) if noisy else self.drift(words)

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


def compared_checks(comparison: Comparison) -> list[ComparedCheck]:
    """Those with a case that is scored on both sides: the red ones first, by their mean change."""
    movements = json.loads(_native.movements(comparison.native))
    checks = [
        ComparedCheck(paired, movements[paired["assertion_id"]])
        for paired in comparison.paired
        if paired["cases"]
    ]
    return sorted(checks, key=lambda check: (not check.is_worse, check.paired["mean_change"]))


def run_checks(run: Run) -> list[Record]:
    """Each check's mean and binned scores, those with the most failures first."""
    checks: list[Record] = json.loads(_native.check_scores(run.document))
    return sorted(checks, key=lambda check: -check["failing"])
