"""The paired gate, as a suite declares it."""

from math import isfinite

from digline._startup import frozen
from digline.core.run import RecordedGate
from digline.errors import RefusedError


@frozen
class PairedGate:
    """Decide a check by all of its cases together, rather than case by case.

    - `over` is the name of exactly one per-case check.
    - `alpha` is the share of unchanged runs that may be red, above 0 and below 0.5. The check takes
      its part of that allowance.
    - `min_drop` is the smallest drop of the mean that counts, however certain a smaller one is.
    - `max_case_drop`, if given, makes one case that drops so far red, without asking it again. Such
      alarms come on top of `alpha`.

    The gate is red if it is under either the run's or the baseline's settings, so loosening or
    removing it does not pass the same change.
    """

    over: str
    alpha: float = 0.01
    min_drop: float = 0.01
    max_case_drop: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.over, str) or not self.over:
            raise RefusedError(f"PairedGate: over must be the name of a check, not {self.over!r}")
        try:
            self.recorded(self.over)
        except (ValueError, OverflowError) as error:
            raise RefusedError(f"PairedGate over {self.over!r}: {error}") from None

    def recorded(self, assertion_id: str) -> RecordedGate:
        """The gate as a run stores it, given the id of its check."""
        limit = None if self.max_case_drop is None else self._number("max_case_drop")
        return RecordedGate(assertion_id, self._number("alpha"), self._number("min_drop"), limit)

    def _number(self, field: str) -> float:
        value = getattr(self, field)
        if isinstance(value, bool) or not isinstance(value, int | float) or not isfinite(value):
            raise ValueError(f"{field} must be a finite number, not {value!r}")
        return float(value)
