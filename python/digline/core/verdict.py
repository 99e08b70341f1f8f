"""What a check answers."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, field, replace
from typing import Literal, Self, TypeAlias

from digline import _native
from digline._frozen import frozen
from digline.core.records import REDACTED, Record
from digline.core.values import canonical

Status: TypeAlias = Literal["pass", "fail", "error"]

_set = object.__setattr__


@frozen
class Score:
    """A named measurement from 0 to 1, or None where nothing could be measured."""

    name: str
    score: float | None = None
    metadata: Mapping[str, object] = field(default_factory=dict)
    samples: Sequence[float] = ()
    sample_min: float | None = None
    sample_max: float | None = None
    sample_means: bool = False

    def __post_init__(self) -> None:
        if not self.name:
            raise ValueError("a score needs a name")
        if self.samples != ():
            _set(self, "samples", tuple([round(sample, 6) for sample in self.samples]))
        low, high = self.sample_min, self.sample_max
        _native.check_score(self.score, self.samples, low, high, self.sample_means)
        if low is not None and high is not None:
            _set(self, "sample_min", round(low, 6))
            _set(self, "sample_max", round(high, 6))


@frozen
class Verdict:
    """A score held against a threshold. It passes exactly when it meets it, to six decimals."""

    score: Score
    threshold: float
    status: Status
    reason: str
    tolerance: float = 0.0
    judged: bool = False
    _: KW_ONLY
    assertion_id: str
    floor_standard_errors: float | None = None

    def __post_init__(self) -> None:
        if not self.assertion_id or not self.reason:
            raise ValueError("a verdict needs an assertion_id and a reason")
        value = self.score.score
        threshold, tolerance, width = self.threshold, self.tolerance, self.floor_standard_errors
        _native.check_verdict(self.status, value, threshold, tolerance, width)
        _set(self, "threshold", round(threshold, 6))
        _set(self, "tolerance", round(tolerance, 6))
        if value is not None and value != (rounded := round(value, 6)):
            _set(self, "score", replace(self.score, score=rounded))

    @property
    def name(self) -> str:
        return self.score.name

    @property
    def passed(self) -> bool:
        return self.status == "pass"

    def to_record(self, *, redacted: bool = False) -> Record:
        score = self.score
        record: Record = {
            "assertion": score.name,
            "assertion_id": self.assertion_id,
            "metadata": canonical(score.metadata) if score.metadata else {},
            "score": None if score.score is None else float(score.score),
            "status": self.status,
            "threshold": float(self.threshold),
            "tolerance": float(self.tolerance),
        }
        if not redacted or self.reason != REDACTED:
            record["reason"] = str(self.reason)
        if score.samples:
            samples = record["samples"] = [float(sample) for sample in score.samples]
            record["sample_min"], record["sample_max"] = min(samples), max(samples)
        if score.sample_means:
            record["sample_means"] = True
        if self.judged:
            record["judged"] = True
        if self.floor_standard_errors is not None:
            record["floor_standard_errors"] = float(self.floor_standard_errors)
        return record

    @classmethod
    def from_record(cls, record: Record) -> Self:
        get = record.get
        score = Score(
            record["assertion"],
            record["score"],
            get("metadata", {}),
            get("samples", ()),
            get("sample_min"),
            get("sample_max"),
            get("sample_means", False),
        )
        return cls(
            score,
            record["threshold"],
            record["status"],
            get("reason", REDACTED),
            record["tolerance"],
            get("judged", False),
            assertion_id=record["assertion_id"],
            floor_standard_errors=get("floor_standard_errors"),
        )
