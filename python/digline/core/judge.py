"""Judges: what they are shown, how they are called, and what they answer."""

import json
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any, Protocol, TypeAlias, TypeVar, runtime_checkable

from digline._startup import frozen
from digline.core.awaiting import awaited
from digline.core.inputs import EvaluatorInputs, Output, output_kind
from digline.core.values import canonical

JUDGE_OUTPUT_LABEL = "Output to judge:"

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
    """Scores the output in a prompt."""

    def __call__(self, prompt: str, /) -> JudgeReply | Awaitable[JudgeReply]: ...


@runtime_checkable
class ClaimJudge(Protocol):
    """Counts the claims of the output in a prompt."""

    def __call__(self, prompt: str, /) -> ClaimReply | Awaitable[ClaimReply]: ...


JudgeCaller: TypeAlias = Callable[[Callable[[str], Any], str], object]


def call_judge(judge: Callable[[str], Any], prompt: str) -> object:
    """The judge's reply, awaited if need be."""
    return awaited(judge(prompt))


judge_caller: ContextVar[JudgeCaller] = ContextVar("judge_caller", default=call_judge)
"""How `ask` calls a judge. A run sets it, to add its locks, time limits and accounts."""


def ask(
    judge: Callable[[str], Any], task: str, inputs: EvaluatorInputs, wanted: type[Reply]
) -> Reply:
    """Put `task` and an answer to `judge`. Raises `NoJudgement` unless it gives a `wanted`."""
    try:
        prompt = _prompt(task, inputs)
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


def _prompt(task: str, inputs: EvaluatorInputs) -> str:
    # Users' fake judges cut this text at its labels, so every byte of it is a contract.
    blocks = [task]
    if context := "\n".join(inputs.context):
        blocks.append(f"Context:\n{context}")
    if inputs.input:
        blocks.append(f"Input:\n{inputs.input}")
    blocks.append(f"{JUDGE_OUTPUT_LABEL}\n{_as_text(inputs.output)}")
    return "\n\n".join(blocks)


def _as_text(output: Output | Any) -> Any:
    if isinstance(output, str):
        return output
    if output_kind(output) == "structured":
        return json.dumps(canonical(output), ensure_ascii=False)
    turns: Any = output
    return "\n".join(f"{turn.role}: {turn.content}" for turn in turns)
