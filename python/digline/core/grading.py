"""Making a check's verdicts. A run makes one per check, case and sample, so it must be cheap."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Protocol

from digline import _native
from digline.core.verdict import Score, Status, Verdict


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
    each field through a call, and would validate and round the same bars for every case.
    """
    width = getattr(check, "floor_standard_errors", None)
    threshold, tolerance = _stored_bars(check.threshold, check.tolerance, width)
    name, identity = check.name, check.identity
    if not (name and identity and reason):
        raise ValueError("a verdict needs a name, an assertion_id and a reason")
    if score is not None and not 0 <= score <= 1:
        raise ValueError(f"a score must be from 0 to 1, not {score!r}")

    measured = object.__new__(Score)
    state = measured.__dict__
    state["name"], state["score"], state["metadata"] = name, score, metadata
    state["samples"], state["sample_min"], state["sample_max"] = (), None, None
    state["sample_means"] = False

    verdict = object.__new__(Verdict)
    state = verdict.__dict__
    state["score"], state["threshold"] = measured, threshold
    state["status"], state["reason"] = status_of(score, threshold), reason
    state["tolerance"], state["judged"] = tolerance, False
    state["assertion_id"], state["floor_standard_errors"] = identity, width
    return verdict


@lru_cache(maxsize=1024, typed=True)
def _stored_bars(threshold: float, tolerance: float, width: float | None) -> tuple[float, float]:
    _native.check_bars(threshold, tolerance, width)
    return round(threshold, 6), round(tolerance, 6)
