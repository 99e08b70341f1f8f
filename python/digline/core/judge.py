"""Judges: what they are shown, how they are called, and what they answer."""

import json
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextvars import ContextVar
from typing import Any, Protocol, TypeAlias, TypeVar, runtime_checkable

from digline._startup import frozen
from digline.core.awaiting import awaited
from digline.core.inputs import QUESTION_NAMES, EvaluatorInputs, Output, output_kind, passages
from digline.core.records import canonical, is_missing
from digline.text import stored

JUDGE_OUTPUT_LABEL = "Output to judge:"
"""The line of a judge's prompt after which the output comes, where a fake judge can cut it."""

Reply = TypeVar("Reply")


@frozen
class JudgeReply:
    """A judge's score, from 0 to 1, and why."""

    score: float
    reason: str

    def __post_init__(self) -> None:
        if not 0 <= self.score <= 1:
            raise ValueError(f"a judge's score must be from 0 to 1, not {self.score!r}")
        if not self.reason:
            raise ValueError("a judge's reply needs a reason")


@frozen
class ClaimReply:
    """How many of an output's `total` claims the context supports, and why."""

    supported: int
    total: int
    reason: str

    def __post_init__(self) -> None:
        if not 0 <= self.supported <= self.total:
            raise ValueError(f"{self.supported!r} of {self.total!r} claims cannot be supported")
        if not self.reason:
            raise ValueError("a judge's reply needs a reason")


class JudgeAbstained(Exception):
    """Raised by a judge, with its reason, to decline. The verdict is an error, not a zero."""


class NoJudgement(Exception):
    """A judge gave no usable reply. The message is the reason for the verdict."""


@runtime_checkable
class Judge(Protocol):
    """The judge of `LlmRubric`: a function, `async def` or callable object that scores a prompt.

    To decline, it raises `JudgeAbstained`. That, any other exception and a reply of another type
    make the verdict an error. `digline.run.record_judge_call` says how it gets on the run's bill.
    """

    def __call__(self, prompt: str, /) -> JudgeReply | Awaitable[JudgeReply]: ...


@runtime_checkable
class ClaimJudge(Protocol):
    """The judge of `Faithfulness`. It is like a `Judge`, but counts the output's claims."""

    def __call__(self, prompt: str, /) -> ClaimReply | Awaitable[ClaimReply]: ...


JudgeCaller: TypeAlias = Callable[[Callable[[str], Any], str], object]


def call_judge(judge: Callable[[str], Any], prompt: str) -> object:
    """The judge's reply, awaited if need be."""
    return awaited(judge(prompt))


judge_caller: ContextVar[JudgeCaller] = ContextVar("judge_caller", default=call_judge)
"""How `ask` calls a judge. A run sets it, to add its locks, time limits and accounts."""


def ask(
    judge: Callable[[str], Any],
    task: str,
    inputs: EvaluatorInputs,
    wanted: type[Reply],
    *,
    reference: object = None,
    show_tool_calls: bool = False,
) -> Reply:
    """Put `task` and an answer to `judge`. Raises `NoJudgement` unless it gives a `wanted`."""
    try:
        prompt = _prompt(task, inputs, reference, show_tool_calls)
    except (TypeError, ValueError) as error:
        raise NoJudgement(f"the judge's prompt cannot be written: {error}") from error
    try:
        reply = judge_caller.get()(judge, prompt)
    except JudgeAbstained as abstention:
        raise NoJudgement(f"the judge declined: {abstention}") from abstention
    except Exception as error:
        raise NoJudgement(f"the judge raised {type(error).__name__}: {error}") from error
    if not isinstance(reply, wanted):
        raise NoJudgement(f"the judge returned {type(reply).__name__}, not a {wanted.__name__}")
    return reply


def _prompt(task: str, inputs: EvaluatorInputs, reference: object, show_tool_calls: bool) -> str:
    # Users' fake judges cut this text at its labels, so every byte of it is a contract.
    blocks = [task]
    if inputs.context != () and (context := "\n".join(passages(inputs.context))):
        blocks.append(f"Context:\n{context}")
    if inputs.input:
        blocks.append(f"Input:\n{readable(inputs.input)}")
    if reference is not None:
        blocks.append(f"Reference answer:\n{readable(reference)}")
    if show_tool_calls:
        blocks.append(f"Tool calls:\n{_tool_calls(inputs)}")
    blocks.append(f"{JUDGE_OUTPUT_LABEL}\n{_as_text(inputs.output)}")
    return "\n\n".join(blocks)


def _tool_calls(inputs: EvaluatorInputs) -> str:
    """A numbered line for each call, the same for a live answer and for its recording."""
    from digline.core.messages import as_text
    from digline.core.steps import Trajectory

    trajectory = Trajectory(inputs.metadata.get("response"))
    calls, lines = trajectory.calls(), []
    if calls is None and (names := trajectory.names()) is not None:
        lines = [name or "(no name)" for name in names]
    elif calls is None:
        raise ValueError('the response reports no "tool_calls": give [] where there were none')
    for call in calls or ():
        if call is None:
            raise ValueError("one of the response's tool calls is unreadable")
        arguments = "" if call.arguments is None else readable(as_text(call.arguments))
        failed = " failed" if call.status == "error" else ""
        result = "" if call.result is None else f" -> {readable(call.result)}"
        lines.append(f"{call.tool or '(no name)'}({arguments}){failed}{result}")
    return "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1)) or "none"


_JSON_STRING = r'"(?:[^"\\]|\\.)*+"'


def readable(question: object) -> str:
    """A question as a person would read it: a chat as its turns, and JSON without its escapes."""
    if isinstance(question, str):
        if "\\" not in question or not _is_json(question):
            return question
        text = question
    else:
        data = canonical(question, str)
        if not isinstance(data, dict | list):
            return str(data)
        if all(isinstance(turn, dict) and turn.keys() == {"role", "content"} for turn in data):
            return "\n".join(f"{turn['role']}: {readable(turn['content'])}" for turn in data)
        text = json.dumps(data)
    return stored(re.sub(_JSON_STRING, lambda string: f'"{readable(json.loads(string[0]))}"', text))


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


_QUESTIONS = (*QUESTION_NAMES, "messages")
_ANSWER_NAME = (
    r"(?:^|[\W_])(?:expected\d*|assert|ideal|gold|correct)(?:[\W_]|$)"
    r"|(?:answer|truth|output|response|reply|(?<![a-z])(?:reference|target|solution|label))s?$"
)


def question_in(variables: Mapping[str, object], expected: Iterable[str] = ()) -> str | None:
    """What a case asks, for a target that does not say: a variable named like a question, or else
    all of them but those that would sway a judge: `expected` ones, and any named like an answer.
    """
    filled = {
        str(name): text
        for name, value in variables.items()
        if not is_missing(value) and (text := readable(value))
    }
    named = [name for name in filled if name.lower() in _QUESTIONS]
    shown = named or [name for name in filled if not re.search(_ANSWER_NAME, name.lower())]
    if not named and (hidden := {name.lower() for name in expected}):
        shown = [name for name in shown if name.lower() not in hidden]
    if len(shown) == 1:
        return filled[shown[0]]
    return "\n".join(f"{name}: {filled[name]}" for name in shown) or None


def _as_text(output: Output | Any) -> Any:
    if isinstance(output, str):
        return output
    if output_kind(output) == "structured":
        return json.dumps(canonical(output), ensure_ascii=False)
    turns: Any = output
    return "\n".join(f"{turn.role}: {turn.content}" for turn in turns)
