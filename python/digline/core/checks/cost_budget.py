from dataclasses import field

from digline._frozen import frozen
from digline.core.checks.budget import Budget
from digline.core.inputs import ALL_KINDS, OutputKind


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
