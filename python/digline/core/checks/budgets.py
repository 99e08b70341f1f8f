"""Budget checks: the cost and the latency of an answer."""

from dataclasses import field
from typing import ClassVar, SupportsFloat

from digline._startup import frozen
from digline.core.checks.base import BuiltIn
from digline.core.inputs import ALL_KINDS, EvaluatorInputs, OutputKind
from digline.core.sampling import Spending
from digline.core.verdict import Verdict, verdict_of


class Budget(BuiltIn):
    """Passes exactly when the cap is kept, and scores cap / (cap + amount) to show drift."""

    KIND = "budget"
    _MEASURE: ClassVar[str]
    _CAP: ClassVar[str]
    _UNIT: ClassVar[str]

    def __post_init__(self) -> None:
        super().__post_init__()
        cap = getattr(self, self._CAP)
        if not (isinstance(cap, SupportsFloat) and 0 < float(cap) < float("inf")):
            self._refuse(f"{self._CAP} must be a finite number above 0, not {cap!r}")

    def __call__(self, inputs: EvaluatorInputs) -> Verdict:
        amount, cap = getattr(inputs, self._MEASURE), getattr(self, self._CAP)
        if amount is None:
            return self._error(f"the target reported no {self._MEASURE}: set it on the Response")
        if not amount >= 0:
            return self._error(f"{self._MEASURE} must be 0 or more, not {amount!r}")
        metadata = {self._MEASURE: amount, self._CAP: cap, "ratio": amount / cap}
        spending = Spending(metadata, amount, cap)
        score = spending.held_to(self.threshold, round(cap / (cap + amount), 6))
        side = "over" if spending.over_cap else "within"
        return verdict_of(
            self, score, f"{amount:g} {self._UNIT}, {side} the cap of {cap:g}", spending
        )


@frozen
class CostBudget(Budget):
    """The response's `cost_usd` is at most `max_usd`. Its score falls as that rises."""

    _MEASURE, _CAP, _UNIT = "cost_usd", "max_usd", "USD"

    max_usd: float
    tolerance: float
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    name: str = "cost_budget"
    threshold: float = 0.5
    accepts: frozenset[OutputKind] = ALL_KINDS


@frozen
class LatencyBudget(Budget):
    """The response's `latency_ms` is at most `max_ms`. Its score falls as that rises."""

    _MEASURE, _CAP, _UNIT = "latency_ms", "max_ms", "ms"

    max_ms: float
    tolerance: float
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    name: str = "latency_budget"
    threshold: float = 0.5
    accepts: frozenset[OutputKind] = ALL_KINDS
