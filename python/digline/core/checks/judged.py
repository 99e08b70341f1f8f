"""Checks that ask a judge: a rubric, faithfulness to the context, and autoevals scorers."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import field
from functools import cached_property
from typing import Any, ClassVar

from digline._startup import frozen
from digline.core.assertions import Need
from digline.core.awaiting import awaited
from digline.core.checks.base import BuiltIn
from digline.core.inputs import (
    TEXT_ONLY,
    TEXT_OR_CONVERSATION,
    EvaluatorInputs,
    OutputKind,
    passages,
)
from digline.core.judge import (
    ClaimJudge,
    ClaimReply,
    Judge,
    JudgeReply,
    NoJudgement,
    ask,
    readable,
)
from digline.core.records import added_field
from digline.core.verdict import Verdict


class JudgedCheck(BuiltIn):
    """A check whose verdict is an error whenever its judge gives no usable reply."""

    KIND = "judged"
    NEEDS: ClassVar[tuple[Need, ...]] = ("input",)
    judge: Callable[[str], Any]

    def _init_template(self) -> None:
        super()._init_template()
        self._require_callable("judge")

    def __call__(self, inputs: EvaluatorInputs) -> Verdict:
        try:
            return self._accept(inputs.output) or self._judge(inputs)
        except NoJudgement as failure:
            return self._error(str(failure))

    def _judge(self, inputs: EvaluatorInputs) -> Verdict:
        raise NotImplementedError


@frozen
class LlmRubric(JudgedCheck):
    """The score that `judge` gives the output under `rubric`.

    The judge is shown the question and the context. It is also shown a `reference` answer, usually
    `FromCase("expected")`, and with `show_tool_calls` each call's arguments and result.
    """

    rubric: str
    judge: Judge
    threshold: float
    tolerance: float
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    name: str = "llm_rubric"
    accepts: frozenset[OutputKind] = TEXT_OR_CONVERSATION
    reference: str | Mapping[str, object] | Sequence[object] | None = added_field(None)
    show_tool_calls: bool = added_field(False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_text("rubric")
        self._require_one_of("show_tool_calls", True, False)
        if not isinstance(self.reference, Collection | None) or self.reference == "":
            self._refuse(
                f'reference must be an answer or FromCase("expected"), not {self.reference!r}'
            )

    @property
    def NEEDS(self) -> tuple[Need, ...]:  # type: ignore[override]
        return ("input", "tool_calls") if self.show_tool_calls else ("input",)

    def _judge(self, inputs: EvaluatorInputs) -> Verdict:
        reply = ask(
            self.judge,
            f"Rubric:\n{self.rubric}",
            inputs,
            JudgeReply,
            reference=self.reference,
            show_tool_calls=self.show_tool_calls,
        )
        return self._graded(reply.score, reply.reason)


# Some fake judges take all that precedes the output for its context: keep these words generic.
_INSTRUCTION = (
    "Count the claims that the output makes, then count those that the context supports.\n\n"
    "A claim is supported only if the context states or implies it. Outside knowledge does not "
    "count."
)


@frozen
class Faithfulness(JudgedCheck):
    """The share of the output's claims that the context supports, as `judge` counts.

    The context is the response's or, if that reports none, the case's.
    """

    NEEDS = ("input", "context")

    judge: ClaimJudge
    threshold: float
    tolerance: float
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    name: str = "faithfulness"
    accepts: frozenset[OutputKind] = TEXT_ONLY

    def _judge(self, inputs: EvaluatorInputs) -> Verdict:
        if not inputs.context:
            return self._error(
                "there is no context to be faithful to: return the retrieved passages as "
                "Response(context=[...]), or give the case a `context`"
            )
        reply = ask(self.judge, _INSTRUCTION, inputs, ClaimReply)
        if reply.total == 0:
            return self._error(f"the judge found no claims in the output: {reply.reason}")
        counts = {"claims_total": reply.total, "claims_supported": reply.supported}
        return self._graded(reply.supported / reply.total, reply.reason, counts)


@frozen
class FromAutoevals(BuiltIn):
    """The score of an autoevals scorer, called as `scorer(output, expected)`.

    A scorer that takes `input` or `context` is given those too. Say with `judged` whether it asks
    a model.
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

    def _init_template(self) -> None:
        super()._init_template()
        self._require_callable("scorer")

    def __call__(self, inputs: EvaluatorInputs) -> Verdict:
        if refusal := self._accept(inputs.output):
            return refusal
        try:
            result = awaited(self.scorer(inputs.output, inputs.expected, **self._extras(inputs)))
        except Exception as error:
            return self._error(f"the scorer raised {type(error).__name__}: {error}")
        score = result.score
        if score is None:
            return self._error(f"the scorer {result.name!r} gave no score")
        if not 0 <= score <= 1:
            return self._error(f"the scorer {result.name!r} gave {score!r}, outside 0 to 1")
        reason = f"the scorer {result.name!r} gave {float(score):g}"
        return self._graded(float(score), reason, result.metadata)

    def _extras(self, inputs: EvaluatorInputs) -> dict[str, object]:
        extras = {"input": readable(inputs.input or ""), "context": passages(inputs.context)}
        return {name: extras[name] for name in self._keywords if extras[name]}

    @cached_property
    def _keywords(self) -> list[str]:
        return [name for name in ("input", "context") if _takes(self.scorer, name)]


def _takes(scorer: Callable[..., Any], keyword: str) -> bool:
    """Whether the scorer accepts this keyword, and `functools.partial` has not already set it."""
    try:
        inspect.signature(scorer).bind("output", "expected", **{keyword: None})
    except (TypeError, ValueError):
        return False
    return keyword not in getattr(scorer, "keywords", ())
