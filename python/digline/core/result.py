"""What a run keeps of one case."""

from collections.abc import Mapping, Sequence
from typing import Literal, Self, TypeAlias

from digline._startup import frozen
from digline.core.records import REDACTED, Record, check, given
from digline.core.usage import Usage
from digline.core.verdict import Verdict

ErrorKind: TypeAlias = Literal["raised", "shape"]
ToolStatus: TypeAlias = Literal["success", "error", "not_reported"]
ResultAbsence: TypeAlias = Literal["not_reported", "not_recorded"]

_DECLARED = ("digest", "expected_digest", "group", "label")


@frozen
class RecordedToolCall:
    """One tool call of a recorded answer. `tool` is None if the target did not name it."""

    tool: str | None
    arguments: str | None = None
    result: str | None = None
    status: ToolStatus = "success"
    result_absence: ResultAbsence | None = None

    def __post_init__(self) -> None:
        check("tool call", self.to_record())

    def to_record(self) -> Record:
        return given(**vars(self), tool_absence="not_reported" if self.tool is None else None)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        fields = {name: value for name, value in record.items() if name != "tool_absence"}
        return cls(fields.pop("tool", None), **fields)


@frozen
class RecordedStep:
    """One turn of an agent, at position `index`: the model's, or a tool's with its `call`.

    Only a model step may have `finish`, which says why the model stopped.
    """

    index: int
    actor: Literal["model", "tool"]
    finish: str | None = None
    call: RecordedToolCall | None = None

    def __post_init__(self) -> None:
        check("step", self.to_record())

    def to_record(self) -> Record:
        call = {} if self.call is None else self.call.to_record()
        return given(index=self.index, actor=self.actor, finish=self.finish) | call

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """The step in its stored form, which has the keys of the call beside its own."""
        check("step", record)
        call = dict(record)
        index, actor, finish = call.pop("index"), call.pop("actor"), call.pop("finish", None)
        return cls(
            index, actor, finish, RecordedToolCall.from_record(call) if actor == "tool" else None
        )


@frozen
class RecordedResponse:
    """One answer of the target, as text. An oversize or withheld one keeps none.

    `finish`, `tools` and `steps` are from the response's metadata, and `context` is the passages
    that the target retrieved. None means that it was not recorded.
    """

    output: str | None = None
    kind: Literal["text", "structured", "conversation"] | None = None
    input: str | None = None
    cost_usd: float | None = None
    latency_ms: float | None = None
    tool_calls: tuple[RecordedToolCall, ...] | None = None
    usage: Usage | None = None
    withheld: bool = False
    oversize: bool = False
    finish: str | None = None
    tools: tuple[str | None, ...] | None = None
    steps: tuple[RecordedStep, ...] | None = None
    context: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        check("response", self.to_record())

    def to_record(self) -> Record:
        record = given(**vars(self))
        for name in record.keys() & {"cost_usd", "latency_ms"}:
            record[name] = float(record[name])
        if self.tool_calls is not None:
            record["tool_calls"] = [call.to_record() for call in self.tool_calls]
        if self.steps is not None:
            record["steps"] = [step.to_record() for step in self.steps]
        if self.usage is not None:
            record["usage"] = self.usage.to_record()
        return record

    @classmethod
    def from_record(cls, record: Record) -> Self:
        fields = dict(record)
        if "tool_calls" in fields:
            fields["tool_calls"] = tuple(map(RecordedToolCall.from_record, fields["tool_calls"]))
        if "steps" in fields:
            fields["steps"] = tuple(map(RecordedStep.from_record, fields["steps"]))
        for name in fields.keys() & {"tools", "context"}:
            fields[name] = tuple(fields[name])
        if "usage" in fields:
            fields["usage"] = Usage.from_record(fields["usage"])
        return cls(**fields)


@frozen
class CalibrationBand:
    """Where a check must score a calibration case's known answer."""

    check: str
    low: float
    high: float
    assertion_id: str

    def __post_init__(self) -> None:
        check("band", self.to_record())

    def to_record(self) -> Record:
        return vars(self) | {"low": float(self.low), "high": float(self.high)}


@frozen
class Reviewed:
    """A person's yes or no on a fixed answer, and the judged check that must agree with it."""

    check: str
    assertion_id: str
    good: bool

    def __post_init__(self) -> None:
        check("reviewed", self.to_record())

    def to_record(self) -> Record:
        return dict(vars(self))


@frozen
class CaseResult:
    """One case's verdicts. A suspended case has none, and `suspended` is the reason.

    `digest` is of all that the case declared, and `expected_digest` of what it expected.
    `variable_digests` has one for each variable that a check read.
    `carried_from` is the key of the run that measured it, if that was made for a baseline.
    """

    case_id: str
    verdicts: Sequence[Verdict] = ()
    suspended: str | None = None
    responses: Sequence[RecordedResponse] = ()
    canary: bool = False
    calibration: CalibrationBand | None = None
    error_kind: ErrorKind | None = None
    digest: str | None = None
    expected_digest: str | None = None
    group: str | None = None
    label: str | None = None
    carried_from: str | None = None
    reviewed: Reviewed | None = None
    variable_digests: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        state = self.__dict__
        state["verdicts"], state["responses"] = tuple(self.verdicts), tuple(self.responses)
        # The parts have checked themselves, so only these can break a rule of the whole.
        is_special = self.calibration or self.reviewed or self.error_kind
        if is_special or not self.case_id or self.suspended is not None:
            check("case", self.to_record())

    def to_record(self, *, redacted: bool = False) -> Record:
        record: Record = {
            "case_id": self.case_id,
            "suspended": self.suspended is not None,
            "verdicts": [verdict.to_record(redacted=redacted) for verdict in self.verdicts],
        }
        if self.suspended is not None and not (redacted and self.suspended == REDACTED):
            record["suspended_reason"] = str(self.suspended)
        if self.responses:
            record["responses"] = [response.to_record() for response in self.responses]
        if self.canary:
            record["canary"] = True
        if self.calibration:
            record["calibration"] = self.calibration.to_record()
        if self.reviewed:
            record["reviewed"] = self.reviewed.to_record()
        if self.error_kind:
            record["error_kind"] = self.error_kind
        if self.carried_from:
            record["carried_from"] = self.carried_from
        if self.variable_digests:
            record["variable_digests"] = dict(self.variable_digests)
        if self.digest or self.group or self.expected_digest or self.label:
            record |= given(**{name: getattr(self, name) for name in _DECLARED})
        return record

    @classmethod
    def from_record(cls, record: Record) -> Self:
        get = record.get
        band, reviewed = get("calibration"), get("reviewed")
        return cls(
            record["case_id"],
            [Verdict.from_record(verdict) for verdict in record["verdicts"]],
            get("suspended_reason", REDACTED) if record["suspended"] else None,
            [RecordedResponse.from_record(response) for response in get("responses", ())],
            get("canary", False),
            CalibrationBand(**band) if band else None,
            get("error_kind"),
            **{name: record[name] for name in (*_DECLARED, "carried_from") if name in record},
            reviewed=Reviewed(**reviewed) if reviewed else None,
            variable_digests=get("variable_digests"),
        )
