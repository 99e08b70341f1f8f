from collections.abc import Callable
from dataclasses import field
from typing import Any

from digline._frozen import frozen
from digline.core.checks.base import BuiltIn
from digline.core.coroutines import settled
from digline.core.inputs import TEXT_ONLY, EvaluatorInputs, OutputKind
from digline.core.verdict import Verdict


@frozen
class FromAutoevals(BuiltIn):
    """The score of an autoevals scorer, called as `scorer(output, expected)`.

    Say with `judged` whether it asks a model.
    """

    KIND = "wrapper"
    IDENTITY_EXCLUDED = BuiltIn.IDENTITY_EXCLUDED | {"judged"}

    scorer: Callable[[Any, Any], Any]
    threshold: float
    tolerance: float
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    name: str = "autoevals"
    judged: bool | None = None
    accepts: frozenset[OutputKind] = TEXT_ONLY

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_callable("scorer")

    def __call__(self, inputs: EvaluatorInputs) -> Verdict:
        if refusal := self._accept(inputs.output):
            return refusal
        try:
            result = settled(self.scorer(inputs.output, inputs.expected))
        except Exception as error:
            return self._error(f"the scorer raised {type(error).__name__}: {error}")
        score = result.score
        if score is None:
            return self._error(f"the scorer {result.name!r} gave no score")
        if not 0 <= score <= 1:
            return self._error(f"the scorer {result.name!r} gave {score!r}, outside 0 to 1")
        reason = f"the scorer {result.name!r} gave {float(score):g}"
        return self._graded(float(score), reason, result.metadata)
