"""Where answers come from, the target or a stored run, and how they are recorded."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, Protocol, Self, TypeAlias, cast

from digline.core.assertions import Assertion, needs
from digline.core.inputs import EvaluatorInputs, Message, output_kind
from digline.core.judge import readable
from digline.core.result import ErrorKind, RecordedResponse
from digline.core.run import SystemConfig
from digline.core.usage import Usage
from digline.run.case import (
    TRAJECTORY_KEYS,
    AroundTarget,
    Calibration,
    Case,
    Mapper,
    Response,
    ReviewedAnswer,
    Target,
    default_mapper,
    states_trajectory,
)
from digline.run.engine.billing import as_call
from digline.run.engine.calls import CaseCalls
from digline.run.engine.protocols import target_config
from digline.run.engine.recording import Recording
from digline.run.engine.sanitize import describe

if TYPE_CHECKING:
    from digline.core.output import ChatTemplate

Cause: TypeAlias = Literal["", "target", "mapper", "assertion", "stopped"]
"""Why a case has an errored verdict. One that was `stopped` is still to be done."""

LONGEST = 65_536
"""The most characters that are kept of an output, an input, a context, and all the tool calls."""

_LONE_REPLY = (
    "the target gave one reply, which does not show what an agent did before it, and digline saw "
    '{} calls of a model. Return all the messages, as in metadata={{"messages": messages}}, or '
    "give the client to digline.recorder.wrap"
)


class NoAnswer(Exception):
    """A case has no answer to judge. The message is the reason for each of its verdicts."""

    def __init__(self, reason: str, cause: Cause, kind: ErrorKind) -> None:
        super().__init__(reason)
        self.cause: Cause = cause
        self.kind: ErrorKind = kind

    @classmethod
    def malformed(cls, what: str) -> Self:
        return cls(f"the target returned {what}", "target", "shape")


class AnswerSource(Protocol):
    """What a run gets its answers from: `TargetAnswers`, or a `Replay` of a stored run."""

    @property
    def target(self) -> object:
        """Whose optional members, such as `preflight` and `secrets`, apply."""

    def config(self) -> SystemConfig:
        """The settings of the system that gave the answers."""

    def samples(self, case: Case, wanted: int) -> int:
        """How many answers the case gets, in a run that takes `wanted`."""

    def answer(self, case: Case, sample: int, calls: CaseCalls) -> Response:
        """One answer, with its cost put on the bill. Raises `NoAnswer`."""


class TargetAnswers:
    """Answers that the target is asked for, through `around` if that is given.

    A `mapper` of the user's own gets a response's output as the target gave it.
    """

    def __init__(
        self, target: Target, around: AroundTarget | None = None, mapper: Mapper = default_mapper
    ) -> None:
        self.target = target
        self._ask = target if around is None else partial(around, target)
        self._converts_output = mapper is default_mapper

    def config(self) -> SystemConfig:
        return target_config(self.target)

    def samples(self, case: Case, wanted: int) -> int:
        return wanted

    def answer(self, case: Case, sample: int, calls: CaseCalls) -> Response:
        try:
            response = calls.ask_target(self._ask, case, self._as_response)
        except Exception as error:
            raise NoAnswer(f"the target raised {describe(error)}", "target", "raised") from None
        if not isinstance(response, Response):
            raise NoAnswer.malformed(f"{type(response).__name__}: wrap it in Response(output=...)")
        usage, cost, _, _ = as_call(response.usage, response.cost_usd)
        if cost is None and response.cost_usd is not None:
            raise NoAnswer.malformed(f"cost_usd={response.cost_usd!r}, which is no amount of money")
        if usage is None and response.usage is not None:
            kind = type(response.usage).__name__
            raise NoAnswer.malformed(f"a {kind} as usage: give Usage(input_tokens, output_tokens)")
        return response

    def _as_response(self, answer: object, case: Case, seen: Recording) -> object:
        """What a target returned, with whatever it holds in an SDK's shape converted.

        If the calls of wrapped clients are recorded, they say more than any one reply does.
        """
        if not isinstance(answer, Response):
            return self._with_output(Response(""), answer, case, seen) or answer
        usage, metadata = answer.usage, answer.metadata
        if usage is not None and not isinstance(usage, Usage):
            answer = _with_usage(answer)
        if metadata and isinstance(metadata, Mapping):
            answer = _with_trajectory(answer, case, seen)
        if isinstance(answer.input, list | tuple) and not all(map(_is_plain_turn, answer.input)):
            from digline.core.messages import is_conversation, read_conversation

            if is_conversation(answer.input):
                answer = replace(answer, input=readable(read_conversation(answer.input)))
        # A mapping is structured output, even if it looks like a message.
        is_foreign = output_kind(answer.output) is None or _is_agent_state(answer.output)
        if is_foreign and self._converts_output:
            return self._with_output(answer, answer.output, case, seen) or answer
        return answer

    def _with_output(
        self, response: Response, value: object, case: Case, seen: Recording
    ) -> Response | None:
        from digline.core.output import read_result

        if (result := read_result(value, case.vars, self._template)) is None:
            return None
        if seen.is_used and result.is_one_reply:
            return replace(response, output=result.output)
        stated, found, calls = response.metadata, result.metadata, seen.unwrapped
        if states_trajectory(stated):
            found = {key: found[key] for key in found.keys() - TRAJECTORY_KEYS}
        elif result.is_one_reply and (calls != ["chat"] if calls else not result.asks_for_a_tool):
            found = result.without_steps(_LONE_REPLY.format(len(calls) or "no")).metadata
        usage = response.usage or (None if seen.is_used else result.usage)
        return replace(response, output=result.output, usage=usage, metadata={**found, **stated})

    @cached_property
    def _template(self) -> "ChatTemplate":
        from digline.core.output import ChatTemplate

        return ChatTemplate()


def _is_agent_state(output: object) -> bool:
    """LangGraph's result is a mapping too, of messages that JSON could not hold."""
    messages = output.get("messages") if isinstance(output, dict) else None
    return isinstance(messages, list) and any(hasattr(each, "model_dump") for each in messages)


def _is_plain_turn(turn: object) -> bool:
    return isinstance(turn, Message | Mapping | str)


def _with_usage(response: Response) -> Response:
    from digline.core.replies import is_usage, read_usage

    # What is no usage at all stays, to be refused once the call is on the bill.
    with suppress(ValueError):
        if is_usage(response.usage):
            return replace(response, usage=read_usage(response.usage))
    return response


def _with_trajectory(response: Response, case: Case, seen: Recording) -> Response:
    metadata = response.metadata
    if "messages" in metadata and not states_trajectory(metadata):
        from digline.core.messages import is_conversation
        from digline.core.output import trajectory_in

        if is_conversation(messages := metadata["messages"]):
            usage, found = trajectory_in(messages, case.vars)
            usage = response.usage or (None if seen.is_used else usage)
            response = replace(response, usage=usage, metadata={**metadata, **found})
    elif metadata.get("tool_calls", ()) is None and not metadata.keys() & {"tools", "steps"}:
        # That is what OpenAI's `message.tool_calls` is when no tool was called.
        rest = {key: value for key, value in metadata.items() if key != "tool_calls"}
        if seen.is_used:
            response = replace(response, metadata=rest)
        elif (calls := len(seen.unwrapped)) > 1:
            response = replace(
                response, metadata=rest | {"steps_unknown": _LONE_REPLY.format(calls)}
            )
        else:
            response = replace(response, metadata=rest | {"tool_calls": []})
    # And that is its `message.content` when one was.
    if response.output is None and response.metadata.get("tool_calls"):
        return replace(response, output="")
    return response


def declared_answer(answer: Calibration | ReviewedAnswer, check: Assertion) -> Response:
    if isinstance(answer, Calibration) or answer.steps is None:
        no_calls: dict[str, object] = {"tool_calls": []} if needs(check, "tool_calls") else {}
        return Response(answer.output, answer.input, metadata=no_calls)
    from digline.core.steps import steps_metadata

    return Response(answer.output, answer.input, metadata=steps_metadata(answer.steps))


def recorded(response: Response, *, stores_steps: bool) -> RecordedResponse:
    """Raises `ValueError` or `TypeError` for an answer that no document could hold."""
    from digline.core.messages import as_text
    from digline.core.steps import Trajectory

    kind = output_kind(response.output)
    if kind is None:
        raise ValueError(f"its output is of type {type(response.output).__name__}")
    output = as_text(response.output)
    prompt = None if response.input is None else as_text(response.input)
    metadata = response.metadata
    trajectory = Trajectory(metadata).recorded(stores_steps=stores_steps) if metadata else {}
    cost, latency, usage = response.cost_usd, response.latency_ms, response.usage
    context = None if response.context is None else tuple(response.context)
    in_context = sum(map(len, context)) if context else 0
    if max(len(output), len(prompt or ""), in_context, _length_of_calls(trajectory)) > LONGEST:
        return RecordedResponse(cost_usd=cost, latency_ms=latency, usage=usage, oversize=True)
    return RecordedResponse(
        output, kind, prompt, cost, latency, usage=usage, context=context, **trajectory
    )


def _length_of_calls(trajectory: Mapping[str, Any]) -> int:
    steps = trajectory.get("steps")
    calls = [step.call for step in steps if step.call] if steps else trajectory.get("tool_calls")
    texts = [text for call in calls or () for text in (call.tool, call.arguments, call.result)]
    return sum(len(text or "") for text in (*texts, *(trajectory.get("tools") or ())))


def replayed(answer: RecordedResponse) -> Response:
    """The response that a complete record stands for. Its metadata is the trajectory alone."""
    output: Any = answer.output
    if answer.kind == "structured":
        output = json.loads(output)
    elif answer.kind == "conversation":
        output = tuple(Message(turn["role"], turn["content"]) for turn in json.loads(output))
    metadata: dict[str, object] = {}
    if answer.steps is not None:
        from digline.core.steps import steps_metadata

        metadata["steps"] = steps_metadata(answer.steps)["steps"]
    if answer.tool_calls is not None:
        metadata["tools"] = [call.tool for call in answer.tool_calls]
        metadata["tool_calls"] = [dict(vars(call)) for call in answer.tool_calls]
    if answer.tools is not None:
        metadata["tools"] = list(answer.tools)
    if answer.finish is not None:
        metadata["finish"] = answer.finish
    return Response(
        output,
        answer.input,
        answer.cost_usd,
        answer.latency_ms,
        None,
        metadata,
        context=answer.context,
    )


def noting_misses(inputs: EvaluatorInputs, missed: set[str]) -> EvaluatorInputs:
    """A replayed answer's inputs, which add to `missed` each key of metadata asked for in vain."""
    watched = _WatchedMetadata(cast("Mapping[str, object]", inputs.metadata["response"]), missed)
    return replace(inputs, metadata={**inputs.metadata, "response": watched})


class _WatchedMetadata(dict[str, Any]):
    """A response's metadata, which notes each key that is looked for and is not there."""

    def __init__(self, values: Mapping[str, object], missed: set[str]) -> None:
        super().__init__(values)
        self._missed = missed

    def __contains__(self, key: object) -> bool:
        found = super().__contains__(key)
        if not found and key not in ("tools", "tool_calls"):
            self._missed.add(str(key))
        return found

    def __getitem__(self, key: str) -> Any:
        self.__contains__(key)
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None, /) -> Any:
        return self[key] if key in self else default  # noqa: SIM401
