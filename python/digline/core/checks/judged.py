"""What the checks that ask a judge share."""

from collections.abc import Callable
from typing import Any

from digline.core.checks.base import BuiltIn
from digline.core.inputs import EvaluatorInputs
from digline.core.judge import NoJudgement
from digline.core.verdict import Verdict


class JudgedCheck(BuiltIn):
    """A check whose verdict is an error whenever its judge gives no usable reply."""

    KIND = "judged"
    judge: Callable[[str], Any]

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_callable("judge")

    def __call__(self, inputs: EvaluatorInputs) -> Verdict:
        try:
            return self._accept(inputs.output) or self._judge(inputs)
        except NoJudgement as failure:
            return self._error(str(failure))

    def _judge(self, inputs: EvaluatorInputs) -> Verdict:
        raise NotImplementedError
