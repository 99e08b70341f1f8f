from dataclasses import field
from typing import Literal, SupportsFloat

from digline._frozen import frozen
from digline.core.checks.base import TextCheck
from digline.core.inputs import TEXT_ONLY, EvaluatorInputs, OutputKind
from digline.core.verdict import Verdict


@frozen
class Length(TextCheck):
    """The text has from `minimum` to `maximum` code points, or words between white space."""

    minimum: int | None = None
    maximum: int | None = None
    unit: Literal["characters", "words"] = "characters"
    name: str = "length"
    threshold: float = 1.0
    tolerance: float = 0.0
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    accepts: frozenset[OutputKind] = TEXT_ONLY

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_one_of("unit", "characters", "words")
        if self.minimum is None and self.maximum is None:
            self._refuse("give a minimum, a maximum or both")
        for side, bound in (("minimum", self.minimum), ("maximum", self.maximum)):
            if bound is not None and not (isinstance(bound, SupportsFloat) and bound >= 0):
                self._refuse(f"{side} must be a number, 0 or more, not {bound!r}")
        if self.maximum is not None and (self.minimum or 0) > self.maximum:
            self._refuse(f"the minimum {self.minimum} is above the maximum {self.maximum}")

    def _check(self, text: str, inputs: EvaluatorInputs) -> Verdict:
        length = len(text.split()) if self.unit == "words" else len(text)
        metadata: dict[str, object] = {"length": length, "unit": self.unit}
        fault = ""
        if self.minimum is not None:
            metadata["minimum"] = self.minimum
            if length < self.minimum:
                fault = f", under the minimum of {self.minimum}"
        if self.maximum is not None:
            metadata["maximum"] = self.maximum
            if length > self.maximum:
                fault = f", over the maximum of {self.maximum}"
        return self._graded(0.0 if fault else 1.0, f"{length} {self.unit}{fault}", metadata)
