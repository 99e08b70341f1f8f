from dataclasses import field

from digline._frozen import frozen
from digline.core.checks.judged import JudgedCheck
from digline.core.inputs import TEXT_ONLY, EvaluatorInputs, OutputKind
from digline.core.judge import ClaimJudge, ClaimReply, ask
from digline.core.verdict import Verdict

# Some fake judges take all that precedes the output for its context: keep these words generic.
_INSTRUCTION = (
    "Count the claims that the output makes, then count those that the context supports.\n\n"
    "A claim is supported only if the context states or implies it. Outside knowledge does not "
    "count."
)


@frozen
class Faithfulness(JudgedCheck):
    """The share of the output's claims that the case's `context` supports, as `judge` counts."""

    judge: ClaimJudge
    threshold: float
    tolerance: float
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    name: str = "faithfulness"
    accepts: frozenset[OutputKind] = TEXT_ONLY

    def _judge(self, inputs: EvaluatorInputs) -> Verdict:
        if not inputs.context:
            return self._error("the case has no context to be faithful to")
        reply = ask(self.judge, _INSTRUCTION, inputs, ClaimReply)
        if reply.total == 0:
            return self._error(f"the judge found no claims in the output: {reply.reason}")
        counts = {"claims_total": reply.total, "claims_supported": reply.supported}
        return self._graded(reply.supported / reply.total, reply.reason, counts)
