"""A known answer by which a suite watches its judge."""

from typing import TYPE_CHECKING

from digline._frozen import frozen
from digline.errors import RefusedError

if TYPE_CHECKING:
    from digline.core.inputs import Output


@frozen
class Calibration:
    """A fixed `output` that the judged check named `check` must score from `low` to `high`.

    The band lies strictly inside 0 and 1, so a judge that only answers yes or no leaves it.
    `input` is the question that the judge is shown with it.
    """

    output: "Output"
    check: str
    low: float
    high: float
    input: str | None = None

    def __post_init__(self) -> None:
        where = f"the calibration of {self.check!r}"
        if not self.output:
            raise RefusedError(f"{where} has an empty output: give the answer to be judged")
        numbers = isinstance(self.low, int | float) and isinstance(self.high, int | float)
        if not (numbers and 0 < round(self.low, 6) <= round(self.high, 6) < 1):
            raise RefusedError(
                f"{where} has the band {self.low!r} to {self.high!r}: "
                "give numbers with 0 < low <= high < 1"
            )
