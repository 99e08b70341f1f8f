"""The paired gate, as a suite declares it."""

from math import isfinite

from digline._startup import frozen
from digline.core.run import RecordedGate
from digline.errors import RefusedError


@frozen
class PairedGate:
    """Decide the check named `over` by all its cases together, rather than case by case.

    At most the share `alpha` of unchanged runs is red. A mean drop under `min_drop` is let through;
    one case's drop of `max_case_drop`, if given, never is.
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
