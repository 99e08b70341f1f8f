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
    """Has `judge` score the output from 0 to 1 against `rubric`.

    The judge's prompt has these blocks, less any that is empty. Each but the last ends with a blank
    line. Nothing is escaped, so a fake judge that cuts the prompt at `JUDGE_OUTPUT_LABEL` should
    allow for that label in a question or a context.

    | Label | Holds |
    |---|---|
    | `Rubric:` | The rubric |
    | `Context:` | The passages of the response, or else of the case, one per line |
    | `Input:` | The question |
    | `Reference answer:` | `reference`: a fixed text, or usually `FromCase("expected")` |
    | `Tool calls:` | With `show_tool_calls`, a line for each: `1. tool(arguments) -> result` |
    | `Output to judge:` | Text, a `role: content` line for each message, or a mapping as JSON |

    The question is the response's `input`, with any JSON in it shown without its escapes. If the
    target reports none, it is the case's variable named `question`, `input`, `query`, `prompt`,
    `message` or `messages`. Failing that it is all the variables, except those that a `FromCase`
    reads and those named like an answer, such as `answer` or `expected_tool`. To show no question,
    return `Response(output, input="")`.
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
    """Scores the share of the output's claims that the context supports, as `judge` counts them.

    The context is the response's or, if that reports none, the case's. No context, or an output
    without claims, is an error. The prompt is that of `LlmRubric`, with a short instruction in
    place of the rubric. The metadata has `claims_supported` and `claims_total`.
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
    """Makes a check of an autoevals scorer, which is called as `scorer(output, expected)`.

    The verdict has the result's `score` and `metadata`. A scorer that takes `input` or `context` is
    given those too. Say with `judged` whether it asks a model.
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
