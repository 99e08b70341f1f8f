"""An amount against a cap: the rule that a budget and the fold of its samples share."""

from collections.abc import Mapping

from digline.core.numbers import STORAGE_STEP, within


class Spending(dict[str, object]):
    """A budget's metadata. Its type tells it from a custom check's that has the same keys."""

    __slots__ = ("amount", "cap", "over_cap")

    def __init__(self, metadata: Mapping[str, object], amount: float = 0, cap: float = 0) -> None:
        # The defaults let `dataclasses.asdict` rebuild it like any dict.
        super().__init__(metadata)
        self.amount = amount
        self.cap = cap
        self.over_cap = amount > cap and not within(amount, cap)

    def held_to(self, threshold: float, score: float) -> float:
        """`score`, moved if need be so that it meets `threshold` exactly when the cap is kept."""
        bar = round(threshold, 6)
        if self.over_cap:
            return min(score, max(0.0, round(bar - STORAGE_STEP, 6)))
        return max(score, bar)
