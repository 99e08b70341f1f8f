"""Budget checks: the cost and the latency of an answer."""

from dataclasses import field
from typing import ClassVar, SupportsFloat

from digline._startup import frozen
from digline.core.checks.base import BuiltIn
from digline.core.inputs import ALL_KINDS, EvaluatorInputs, OutputKind
from digline.core.numbers import at_precision
from digline.core.sampling import Spending
from digline.core.verdict import Verdict, verdict_of


class Budget(BuiltIn):
    """Passes exactly when the cap is kept, and scores cap / (cap + amount) to show drift."""

    KIND = "budget"
    _CAP: ClassVar[str]
    _UNIT: ClassVar[str]

    def __post_init__(self) -> None:
        super().__post_init__()
        cap = getattr(self, self._CAP)
        if not (isinstance(cap, SupportsFloat) and 0 < float(cap) < float("inf")):
            self._refuse(f"{self._CAP} must be a finite number above 0, not {cap!r}")

    def __call__(self, inputs: EvaluatorInputs) -> Verdict:
        (measure,) = self.NEEDS
        amount, cap = getattr(inputs, measure), getattr(self, self._CAP)
        if amount is None and measure == "cost_usd" and inputs.unpriced:
            return self._error(f"the call has no cost: {inputs.unpriced}")
        if amount is None:
            return self._error(f"the target reported no {measure}: set it on the Response")
        if not amount >= 0:
            return self._error(f"{measure} must be 0 or more, not {amount!r}")
        metadata = {measure: amount, self._CAP: cap, "ratio": amount / cap}
        spending = Spending(metadata, amount, cap)
        score = spending.held_to(self.threshold, at_precision(cap / (cap + amount)))
        side = "over" if spending.over_cap else "within"
        return verdict_of(
            self, score, f"{amount:g} {self._UNIT}, {side} the cap of {cap:g}", spending
        )


@frozen
class CostBudget(Budget):
    """Checks that the response's `cost_usd` is at most `max_usd`.

    It passes exactly when the cap is kept. The score is cap / (cap + amount), so a rise shows long
    before the cap is reached: 1.0 when free, 0.67 at half the cap and 0.5 at it. Leave the
    threshold at 0.5, since above that the score is flat up to the cap. A missing or negative amount
    is an error.

    With samples the score is the mean of theirs, but a mean amount over the cap always fails. The
    metadata has the amount, the cap, their `ratio` and, with samples, `total_cost_usd`.
    """

    NEEDS = ("cost_usd",)
    _CAP, _UNIT = "max_usd", "USD"

    max_usd: float
    tolerance: float
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    name: str = "cost_budget"
    threshold: float = 0.5
    accepts: frozenset[OutputKind] = ALL_KINDS


@frozen
class LatencyBudget(Budget):
    """Checks that the response's `latency_ms` is at most `max_ms`. It scores as `CostBudget` does.

    A target function must measure its own latency, unless it uses the recorder. A suite with this
    check runs one case at a time unless `--jobs` is given.
    """

    NEEDS = ("latency_ms",)
    _CAP, _UNIT = "max_ms", "ms"

    max_ms: float
    tolerance: float
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    name: str = "latency_budget"
    threshold: float = 0.5
    accepts: frozenset[OutputKind] = ALL_KINDS
