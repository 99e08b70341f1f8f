"""`Case`, what a target is asked, and `Response`, what it answers."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from digline._startup import frozen
from digline.core.inputs import EvaluatorInputs, Output, output_kind, passages
from digline.core.numbers import at_precision
from digline.core.records import as_boolean as as_boolean
from digline.errors import Private, RefusedError

if TYPE_CHECKING:
    from digline.core.inputs import Output
    from digline.core.result import RecordedStep
    from digline.core.usage import Usage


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
        if not (numbers and 0 < at_precision(self.low) <= at_precision(self.high) < 1):
            raise RefusedError(
                f"{where} has the band ",
                Private(f"{self.low!r} to {self.high!r}"),
                ": give numbers with 0 < low <= high < 1",
            )


@frozen
class ReviewedAnswer:
    """A fixed `output` for the question `input`, which a person called `good` or not.

    The judged check named `check` must say the same, or the gate is red. With `steps`, the suite's
    checks on tools and steps are applied too, and must pass if the answer is good.
    """

    output: "Output"
    check: str
    good: bool
    input: str
    steps: "Sequence[RecordedStep] | None" = None

    def __post_init__(self) -> None:
        if not (isinstance(self.check, str) and self.check):
            raise RefusedError("a reviewed answer needs the name of a judged check as its `check`")
        where = f"the reviewed answer for {self.check!r}"
        if not (self.output and output_kind(self.output)):
            raise RefusedError(f"{where} needs an `output`: give the answer that was reviewed")
        if not (isinstance(self.input, str) and self.input):
            raise RefusedError(f"{where} needs an `input`: give the question, as text")
        if not isinstance(self.good, bool):
            raise RefusedError(f"{where} needs True or False as `good`")
        if self.steps is None:
            return
        from digline.core.result import RecordedStep

        if not isinstance(self.steps, list | tuple) or not all(
            isinstance(step, RecordedStep) and step.index == position
            for position, step in enumerate(self.steps)
        ):
            raise RefusedError(f"{where} needs a list of RecordedStep, indexed from 0, as `steps`")
        vars(self)["steps"] = tuple(self.steps)


@dataclass(frozen=True, init=False)
class Case:
    """An input for the target. `id` pairs it with itself from run to run; a number becomes text.

    `suspended` is a reason for leaving the case out; "no" and "false" are none. `label` and `group`
    are read by aggregates. A `canary` watches the model behind the target, and a `calibration`
    or a `reviewed_answer` the judge.
    """

    id: str
    vars: Mapping[str, object] = field(default_factory=dict)
    expected: "Output | None" = None
    context: Sequence[str] = ()
    metadata: Mapping[str, object] = field(default_factory=dict)
    suspended: str | None = None
    label: Literal["positive", "negative"] | None = None
    group: str | None = None
    canary: bool = False
    calibration: "Calibration | None" = None
    reviewed_answer: "ReviewedAnswer | None" = None

    # Every command builds every case. The generated constructor would make ten slow calls to
    # `object.__setattr__`; this one leaves each field that was not given to the class's default.
    def __init__(
        self,
        id: str | int,
        vars: Mapping[str, object] | None = None,
        expected: "Output | None" = None,
        context: Sequence[str] = (),
        metadata: Mapping[str, object] | None = None,
        suspended: str | None = None,
        label: Literal["positive", "negative"] | None = None,
        group: str | None = None,
        canary: bool = False,
        calibration: "Calibration | None" = None,
        reviewed_answer: "ReviewedAnswer | None" = None,
    ) -> None:
        state = self.__dict__
        state["id"] = id if id and type(id) is str else _as_text(id)
        state["vars"] = {} if vars is None else vars
        state["metadata"] = {} if metadata is None else metadata
        if expected is not None:
            state["expected"] = expected or self._refuse_empty("expected")
        if context != ():
            state["context"] = context
        if suspended is not None and as_boolean(suspended) is False:
            state["suspended"] = None
        elif suspended is not None:
            state["suspended"] = suspended or self._refuse_empty("suspended")
        if label is not None:
            if label not in ("positive", "negative"):
                raise RefusedError(
                    f"case {self.id!r} has the label ",
                    Private(repr(label)),
                    ": write 'positive' or 'negative'",
                )
            state["label"] = label
        if group is not None:
            state["group"] = group or self._refuse_empty("group")
        if canary or calibration is not None:
            state["canary"], state["calibration"] = canary, calibration
            if bool(canary) + (group is not None) + (calibration is not None) > 1:
                raise RefusedError(
                    f"case {self.id!r} sets more than one of canary, group and calibration: "
                    "canaries and calibration cases count in no aggregate, so keep one"
                )
        if reviewed_answer is not None:
            state["reviewed_answer"] = reviewed_answer
            self._check_reviewed()

    def __post_init__(self) -> None:
        """Only a subclass's generated constructor comes here, to be held to the same rules."""
        Case.__init__(self, *(getattr(self, each.name) for each in fields(Case)))

    @property
    def calls_target(self) -> bool:
        """Whether a run asks the target about this case."""
        return self.suspended is None and self.calibration is None and self.reviewed_answer is None

    @property
    def fixed_answer(self) -> "Calibration | ReviewedAnswer | None":
        """The answer that the case itself declares, to test the judge."""
        return self.calibration or self.reviewed_answer

    def _check_reviewed(self) -> None:
        if not isinstance(self.reviewed_answer, ReviewedAnswer):
            raise RefusedError(f"case {self.id!r} needs a ReviewedAnswer as its `reviewed_answer`")
        for name in ("calibration", "canary", "label", "group", "expected"):
            if getattr(self, name):
                raise RefusedError(
                    f"case {self.id!r} has `{name}` beside `reviewed_answer`, which tests only "
                    "the judge and counts in no aggregate: keep one"
                )

    def _refuse_empty(self, name: str) -> object:
        raise RefusedError(f"case {self.id!r} has an empty `{name}`: fill it in, or leave it out")


def _as_text(id: object) -> str:
    if id is None or id == "":
        raise RefusedError("a case has an empty id: give each case an id of its own")
    return id if isinstance(id, str) else str(id)


@frozen
class Response:
    """One answer. `input` is the prompt as judges are shown it; None stands for not reported.

    Tool checks read `tools` and `tool_calls` in `metadata`. `unpriced` says why there is no cost.
    `context` is the passages that were retrieved, as texts or as a retriever's documents. Checks
    are given it in place of the case's.
    """

    output: Output
    input: str | None = None
    cost_usd: float | None = None
    latency_ms: float | None = None
    usage: "Usage | None" = None
    metadata: Mapping[str, object] = field(default_factory=dict)
    unpriced: str | None = None
    context: Sequence[Any] | None = None

    def __post_init__(self) -> None:
        if self.context is not None:
            object.__setattr__(self, "context", tuple(passages(self.context)))


Target: TypeAlias = Callable[[Case], Response | Awaitable[Response]]
"""The system under test: a function, an `async def` or a callable object."""

AroundTarget: TypeAlias = Callable[[Target, Case], Response | Awaitable[Response]]

Mapper: TypeAlias = Callable[[Response, Case], EvaluatorInputs]


def default_mapper(response: Response, case: Case) -> EvaluatorInputs:
    """The response's answer and measurements, with the case's expectation and variables."""
    return EvaluatorInputs(
        response.output,
        response.input,
        case.expected,
        case.context if response.context is None else response.context,
        response.cost_usd,
        response.latency_ms,
        {"case": dict(case.metadata), "response": dict(response.metadata)},
        response.unpriced,
        case.vars,
    )
