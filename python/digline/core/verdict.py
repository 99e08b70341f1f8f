"""`Score` and `Verdict`, which a check returns, and the fast way to build one."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, field, replace
from typing import Any, Literal, Protocol, Self, TypeAlias

from digline import _native
from digline._startup import frozen
from digline.core.numbers import at_precision
from digline.core.records import REDACTED, Record, canonical

Status: TypeAlias = Literal["pass", "fail", "error"]
"""A verdict's status. An `error` has no score, and counts neither as a pass nor as a zero."""
Origin: TypeAlias = Literal["builtin", "foreign"]

_new, _set = object.__new__, object.__setattr__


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
            _set(self, "samples", tuple([at_precision(sample) for sample in self.samples]))
        low, high = self.sample_min, self.sample_max
        _native.check_score(self.score, self.samples, low, high, self.sample_means)
        if low is not None and high is not None:
            _set(self, "sample_min", at_precision(low))
            _set(self, "sample_max", at_precision(high))


@frozen
class Verdict:
    """A score held against a threshold. It passes exactly when it meets it, to six decimals.

    `reasks` are the scores of further answers, after worse first ones. None is an error.
    `origin` says whether the check's class is digline's own. A run sets it on all its verdicts.
    """

    score: Score
    threshold: float
    status: Status
    reason: str
    tolerance: float = 0.0
    judged: bool = False
    _: KW_ONLY
    assertion_id: str
    floor_standard_errors: float | None = None
    reasks: tuple[float | None, ...] = ()
    origin: Origin | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if not self.assertion_id or not self.reason:
            raise ValueError("a verdict needs an assertion_id and a reason")
        if self.origin not in (None, "builtin", "foreign"):
            raise ValueError(f"origin must be 'builtin', 'foreign' or None, not {self.origin!r}")
        value = self.score.score
        threshold, tolerance, width = self.threshold, self.tolerance, self.floor_standard_errors
        _native.check_verdict(self.status, value, threshold, tolerance, width)
        _set(self, "threshold", at_precision(threshold))
        _set(self, "tolerance", at_precision(tolerance))
        if value is not None and value != (rounded := at_precision(value)):
            _set(self, "score", replace(self.score, score=rounded))

    @property
    def name(self) -> str:
        return self.score.name

    @property
    def passed(self) -> bool:
        return self.status == "pass"

    def as_judged(self) -> Self:
        """As `replace(self, judged=True)`, which would check every field again."""
        judged = _new(type(self))
        _set(judged, "__dict__", {**self.__dict__, "judged": True})
        return judged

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
        if self.reasks:
            record["reasks"] = list(self.reasks)
        if self.origin:
            record["origin"] = self.origin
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
            reasks=tuple(get("reasks", ())),
            origin=get("origin"),
        )


class Check(Protocol):
    """What a check of one case and an aggregate have in common."""

    @property
    def name(self) -> str: ...
    @property
    def identity(self) -> str: ...
    @property
    def threshold(self) -> float: ...
    @property
    def tolerance(self) -> float: ...


def status_of(score: float | None, threshold: float) -> Status:
    """The status of a score against a threshold, both already rounded."""
    if score is None:
        return "error"
    return "pass" if score >= threshold else "fail"


def verdict_of(
    check: Check, score: float | None, reason: str, metadata: Mapping[str, object]
) -> Verdict:
    """The verdict of `check` for a score that is already rounded; None is an error.

    It equals what the constructors would give, in a third of their time: a frozen dataclass sets
    each field through a call, and would validate and round the same threshold for every case.
    The fields that it leaves out have the class's defaults.
    """
    name, shared = getattr(check, "_shared_fields", None) or shared_fields(check)
    if not reason:
        raise ValueError("a verdict needs a reason")
    if score is not None and not 0 <= score <= 1:
        raise ValueError(f"a score must be from 0 to 1, not {score!r}")
    measured, verdict, state = _new(Score), _new(Verdict), shared.copy()
    _set(measured, "__dict__", {"name": name, "score": score, "metadata": metadata})
    state["score"] = measured
    state["status"] = status_of(score, state["threshold"])
    state["reason"] = reason
    _set(verdict, "__dict__", state)
    return verdict


def shared_fields(check: Check) -> tuple[str, dict[str, Any]]:
    """The name of all the verdicts of `check`, and the fields that they have in common."""
    width = getattr(check, "floor_standard_errors", None)
    _native.check_threshold(check.threshold, check.tolerance, width)
    if not (check.name and check.identity):
        raise ValueError("a verdict needs a name and an assertion_id")
    return check.name, {
        **dict.fromkeys(("score", "status", "reason")),
        "threshold": at_precision(check.threshold),
        "tolerance": at_precision(check.tolerance),
        "assertion_id": check.identity,
        "floor_standard_errors": width,
    }
