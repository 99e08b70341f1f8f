from dataclasses import field

from digline._frozen import frozen
from digline.core.checks.judged import JudgedCheck
from digline.core.inputs import TEXT_OR_CONVERSATION, EvaluatorInputs, OutputKind
from digline.core.judge import Judge, JudgeReply, ask
from digline.core.verdict import Verdict


@frozen
class LlmRubric(JudgedCheck):
    """The score that `judge` gives the output under `rubric`."""

    rubric: str
    judge: Judge
    threshold: float
    tolerance: float
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    name: str = "llm_rubric"
    accepts: frozenset[OutputKind] = TEXT_OR_CONVERSATION

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_text("rubric")

    def _judge(self, inputs: EvaluatorInputs) -> Verdict:
        reply = ask(self.judge, f"Rubric:\n{self.rubric}", inputs, JudgeReply)
        return self._graded(reply.score, reply.reason)
