from dataclasses import field

from digline._frozen import frozen
from digline.core.checks.budget import Budget
from digline.core.inputs import ALL_KINDS, OutputKind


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
