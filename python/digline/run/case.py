"""`Case`, what a target is asked, and `Response`, what it answers."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import field, fields
from pathlib import Path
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

    The band lies strictly between 0 and 1, so a judge that only answers yes or no leaves it.
    `input` is the question that the judge is shown. `LlmRubric` and `Faithfulness` require it, and
    `""` will do.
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

    The judged check named `check` must say the same, or the gate is red. Only that check runs,
    unless there are `steps`, which are `RecordedStep`s indexed from 0. The suite's checks on tools
    and steps then run too, except inside `Repeated`, and must pass if the answer is good.

    Its case may have `context`, but no `expected`, `label`, `group`, `canary` or `calibration`.
    `digline.core.contradicted(run)` lists the answers that the judge got wrong.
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


@frozen
class CaptureSource:
    """Names the file in which a suite keeps its reviewed answers, relative to the suite's own file.

    A suite that leaves out a case of that file is refused as it is loaded. Read the file with
    `digline.host.read_cases`, which gives `[]` while it does not exist. `repository` says whether
    it is in a `"private"` or a `"public"` one, and `check` names the judged check that the answers
    are for.
    """

    cases_file: Path | str
    repository: Literal["private", "public"]
    check: str | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.cases_file, str | Path) and str(self.cases_file)):
            raise RefusedError(f"cases_file must be a file's path, not {self.cases_file!r}")
        if self.repository not in ("private", "public"):
            raise RefusedError(f'repository must be "private" or "public", not {self.repository!r}')


GENERATED_PREFIX = "row-"
"""Begins the id that is generated for a case whose file gives it none."""


@frozen
class Case:
    """One input to the target, and what is expected of its answer.

    - `id` pairs the case with itself from run to run. A number becomes text, so `41` beside `"41"`
      is a repeated id.
    - `vars` is the input, for the target and for `FromCase` to read.
    - `expected` is the right answer, for `Equals`, `Levenshtein` and `FromCase("expected")`.
    - `context` is the passages that judges are shown, unless the response has its own. A bare
      string is one passage.
    - `metadata` is anything else. A check finds it in `inputs.metadata["case"]`.
    - `suspended` is a reason for leaving the case out. `"no"`, `"false"`, `"0"`, `"n/a"` and the
      like are no reason, so the case runs.
    - `label` and `group` are read by aggregates.
    - A `canary`'s score should not move at all. If it does, the model behind the target changed.
    - A `calibration` or a `reviewed_answer` is a fixed answer that tests the judge.

    A case has at most one of `group`, `canary`, `calibration` and `reviewed_answer`. The last three
    count in no aggregate, and need a suite with `samples` of 2 or more.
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

    # Every command builds every case, so this leaves each field that was not given to the
    # class's default.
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
    """What a target returns: one answer, and what is known about it. None stands for not reported.

    - `output` is text, a mapping, a list of `Message`, or an SDK's reply. A mapping here is always
      structured output, even if it is the JSON of a reply.
    - `input` is the prompt, as judges are shown it.
    - `context` is the passages that were retrieved, which checks get in place of the case's. Each
      is a string, a mapping, or a document of LangChain, LlamaIndex or Haystack.
    - `cost_usd` and `usage` go on the run's bill. `usage` is a `Usage` or an SDK's, and a list of
      them is added up. `unpriced` says why there is no cost, for `run` and `CostBudget` to quote.
    - `latency_ms` is for `LatencyBudget`. Without it the call is timed for reports, but not for a
      check.
    - `metadata` reaches a check as `inputs.metadata["response"]`.

    The checks on tools and steps read these keys of `metadata`:

    - `tools` is a list of names, which is enough for every check but `ToolCalledWith` and
      `MaxSteps`.
    - `tool_calls` is an SDK's calls, or a list of mappings. Each has `tool`, and optionally
      `arguments` (a mapping or its JSON), `status` (`success`, `error` or `not_reported`), and
      `result` or `result_absence`. None means no call, unless a model was called several times.
    - `steps` is a list of `{"actor": "model", "finish": ...}` and of calls with `"actor": "tool"`.
    - `messages` is a conversation in an SDK's shape, which gives the steps and each tool's result.
      Replies that the case itself supplied are not steps.

    Their verdicts are errors if a step is malformed, if a model step that finished with `tool_use`
    is followed by no tool step, or if these keys name different tools.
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


TRAJECTORY_KEYS = ("tools", "tool_calls", "steps")


def states_trajectory(metadata: Mapping[str, object]) -> bool:
    """Whether a response's metadata says which tools were called."""
    return any(metadata.get(key) is not None for key in TRAJECTORY_KEYS)


Target: TypeAlias = Callable[[Case], Response | Awaitable[Response]]
"""The system under test: a function, an `async def` or a callable object.

An object may have any of these members:

- `preflight(cases)` is called once before the first call, and may raise `RefusedError`.
- `artifacts()` gives the absolute paths of files that the run should record.
- `config` is a mapping of scalars, empty or with `provider` and `model`. It is read again after the
  last case, and stored.
- `seed_observed(values)` is given the stored `config` when a run is resumed.
- `price_digest` is `""`, or 16 lowercase hex digits that enter the suite's `config_hash`.
- `priced` is False if calls will report no cost, so that `--max-cost` is refused beforehand.
- `never_reports` maps what a check `NEEDS`, such as `"cost_usd"`, to a sentence on how to get it.
  Such a check is refused beforehand.
- `concurrent` is True if calls may overlap, which makes `--jobs` default to 8.
- `secrets()` gives strings to mask in whatever is stored or shown.
"""

AroundTarget: TypeAlias = Callable[[Target, Case], Response | Awaitable[Response]]

Mapper: TypeAlias = Callable[[Response, Case], EvaluatorInputs]
"""Makes a check's inputs from a response and its case. `execute` takes one as `mapper`."""


def default_mapper(response: Response, case: Case) -> EvaluatorInputs:
    """A check's inputs: the response's answer and measurements, and what the case declares."""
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
