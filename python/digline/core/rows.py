"""The rows of a comparison: changed scores, files, settings and rules."""

from collections.abc import Mapping
from dataclasses import field
from typing import TYPE_CHECKING, Literal, Self, TypeAlias

from digline._i18n import Words, words_in
from digline._startup import frozen
from digline.core.records import Record
from digline.core.run import ConfigValue
from digline.core.verdict import Verdict

if TYPE_CHECKING:
    from digline._shapes import Detail, Paired

Change: TypeAlias = Literal["same", "changed", "new", "missing", "unknown"]


@frozen
class ArtifactDelta:
    """A file under test. `before` and `after` are its texts, where they are known."""

    path: str
    outcome: Change
    before: str | None
    after: str | None
    before_sha: str
    after_sha: str
    withheld: bool
    pinned: bool
    reference_pinned: bool


@frozen
class ConfigDelta:
    """A setting of the target or the judge. The field `judge` is a judge's identity."""

    field: str
    outcome: Change
    before: ConfigValue
    after: ConfigValue
    withheld: bool


@frozen
class SuiteDelta:
    """A rule that was added or removed, or one of whose fields changed."""

    rule: str
    assertion_id: str
    scope: Literal["case", "run"]
    outcome: Change
    direction: Literal["loosened", "tightened", ""]
    field: str
    expansion: Literal["new_group", "now_grouped", ""]
    before: float | None
    after: float | None

    @property
    def loosened(self) -> bool:
        return self.direction == "loosened"


Outcome: TypeAlias = Literal["regressed", "errored", "new", "missing", "improved", "unchanged"]
"""What a comparison says of one row, such as one check on one case."""
Scope: TypeAlias = Literal["case", "run"]
Concern: TypeAlias = Literal[
    "contradicted",  # it goes against the person who reviewed the answer
    "regressed",
    "canary_rose",
    "incomparable",  # an aggregate measured over another number of cases
    "errored",
    "unconfirmed",  # it came out worse, and was neither cleared nor confirmed
    "out_of_band",
    "dropped",  # the baseline scored it, and the run lacks it
    "missing",
    "new_and_failing",
    "unpaired",  # the baseline's side of an edited check
    "replacement",  # the run's side of it
    "suspended",
    "none",
]
GateEffect: TypeAlias = Literal[
    "excused",
    "under_min_drop",
    "cleared",
    "unconfirmed",
    "suspected",  # unconfirmed, in a check that is red anyway
    "confirmed",
    "broken",
    "over_limit",
]


@frozen
class Denominator:
    """The cases that an aggregate counted, and those that it left out, by cause."""

    considered: int
    excluded: tuple[tuple[str, int], ...] = ()

    @property
    def seen(self) -> int:
        return self.considered + sum(count for _, count in self.excluded)


@frozen
class AssertionDelta:
    """One check on one case, or one aggregate or paired gate, in the run and in the baseline.

    `step` is the step that decided it, and `concern` why a person should look at it.
    `by_baseline_limits` says that the baseline's threshold and tolerance decided, against looser
    ones in the run. `gate_effect` is what the check's paired gate made of it; the gate's own row
    has its findings in `paired`.
    """

    case_id: str
    assertion: str
    outcome: Outcome
    scope: Scope
    current: Verdict | None
    baseline: Verdict | None
    delta: float | None
    within_noise: bool
    noise_min: float | None
    noise_max: float | None
    noise_samples: int
    noise_asked: int | None
    noise_width: float | None
    noise_sd: float | None
    noise_judged: tuple[float, ...]
    canary: bool
    calibration: bool
    reviewed: bool
    denominator_moved: bool
    counted: Denominator | None
    denominators: tuple[int, int] | None  # cases before and now, where the denominator moved
    step: str
    concern: Concern
    by_baseline_limits: bool
    gate_effect: GateEffect | None
    times_worse: int  # in a row, for a suspect that was not cleared
    band: tuple[float, float] | None
    paired: "Paired | None" = field(default=None, repr=False)

    @property
    def before(self) -> float | None:
        return self.baseline.score.score if self.baseline else None

    @property
    def after(self) -> float | None:
        return self.current.score.score if self.current else None

    @property
    def limits(self) -> tuple[float, float] | None:
        """The threshold and the tolerance that decided the row."""
        verdict = self.baseline if self.by_baseline_limits else self.current
        return (verdict.threshold, verdict.tolerance) if verdict else None

    @property
    def reason(self) -> str:
        """What happened, in English. Never the verdict's own reason."""
        return self.described(words_in("en"))

    def described(self, words: Words) -> str:
        from digline.core.reasons import FindingFacts, gate_findings, how_it_went, outside_band

        if self.paired:
            return gate_findings(self.paired, words)
        if self.concern == "out_of_band" and self.band:
            return outside_band(self.after, self.band, words)
        shared = {name: getattr(self, name) for name in FindingFacts._fields[1:-1]}
        return how_it_went(FindingFacts(self.outcome, **shared), words)

    @classmethod
    def from_record(cls, row: "Detail", gates: Mapping[str, "Paired"]) -> Self:
        now, before, counted = row["current"], row["baseline"], row["counted"]
        fields: Record = {
            **row,
            "current": now and Verdict.from_record(now),
            "baseline": before and Verdict.from_record(before),
            "noise_judged": tuple(row["noise_judged"]),
            "counted": counted
            and Denominator(counted["considered"], tuple(counted["excluded"].items())),
            "denominators": row["denominators"] and tuple(row["denominators"]),
            "band": row["band"] and tuple(row["band"]),
            "paired": gates[now["assertion_id"]] if now and row["step"] == "gate" else None,
        }
        del fields["after"], fields["before"], fields["before_interval"]
        return cls(**fields)
