"""A model's reply, in the one shape that every provider translates to."""

from collections.abc import Mapping
from typing import Literal, TypeAlias, get_args

from digline._startup import frozen
from digline.core.inputs import Finish
from digline.core.usage import NO_USAGE, Usage
from digline.targets.pricing import ModelPrice

ToolStatus: TypeAlias = Literal["success", "error", "not_reported"]
ResultAbsence: TypeAlias = Literal["not_reported", "not_recorded"]


@frozen
class ToolCall:
    """One use of a tool. None stands for a name or arguments that were not reported."""

    tool: str | None
    arguments: Mapping[str, object] | str | None
    status: ToolStatus
    result: str | None = None
    result_absence: ResultAbsence | None = None

    def __post_init__(self) -> None:
        if self.tool is not None and not (isinstance(self.tool, str) and self.tool):
            raise ValueError(f"a tool's name must be a non-empty string or null, not {self.tool!r}")
        if not isinstance(self.arguments, Mapping | str | None):
            raise ValueError("a tool call's arguments must be an object, a string or null")
        if self.status not in get_args(ToolStatus):
            raise ValueError(f"status must be one of {get_args(ToolStatus)}, not {self.status!r}")
        if self.result_absence not in (None, *get_args(ResultAbsence)):
            raise ValueError(f"result_absence must be one of {get_args(ResultAbsence)}")
        if self.result is not None and self.result_absence is not None:
            raise ValueError("a tool call has a result or a result_absence, not both")

    def as_reported(self) -> dict[str, object]:
        """The call as tool checks find it in a response's metadata."""
        arguments = dict(self.arguments) if isinstance(self.arguments, Mapping) else self.arguments
        return vars(self) | {"arguments": arguments}


@frozen
class Completion:
    """A reply's text and tokens, and whatever else the provider said. None is not reported."""

    text: str
    usage: Usage
    finish: Finish | None = None
    finish_raw: str | None = None
    tools: tuple[str | None, ...] | None = None
    model: str | None = None
    fingerprint: str | None = None
    tool_calls: tuple[ToolCall, ...] | None = None

    def __post_init__(self) -> None:
        if self.tool_calls is None:
            return
        if self.tools is None or list(self.tools) != [call.tool for call in self.tool_calls]:
            raise ValueError("tool_calls must name the same tools as `tools`, in the same order")

    def as_metadata(self) -> dict[str, object]:
        """What was reported beside the text and the tokens, as a response's metadata."""
        calls = self.tool_calls
        facts = {
            "finish": self.finish,
            "finish_raw": self.finish_raw,
            "tools": None if self.tools is None else list(self.tools),
            "tool_calls": None if calls is None else [call.as_reported() for call in calls],
            "resolved_model": self.model,
            "fingerprint": self.fingerprint,
        }
        return {name: fact for name, fact in facts.items() if fact is not None}


CompletionResult: TypeAlias = Completion | tuple[str, Usage]


def as_completion(result: CompletionResult) -> Completion:
    """What `_complete` returned, whichever of its two forms that has."""
    return result if isinstance(result, Completion) else Completion(*result)


def finish_of(word: str | None, table: Mapping[str, Finish]) -> tuple[Finish | None, str | None]:
    """A provider's word for why a reply ended, as `(finish, finish_raw)`."""
    return (table.get(word, "other"), word) if word else (None, None)


def requested_call(tool: str | None, arguments: Mapping[str, object] | str | None) -> ToolCall:
    """A call that the model asked for. Only the application could run it and know more."""
    return ToolCall(tool or None, arguments, "not_reported", result_absence="not_reported")


def unreported_usage(price: ModelPrice | None) -> Usage:
    """The tokens of a reply that counts none, which will do only for a model that is free."""
    if price is None or any(price.rates().values()):
        raise ValueError("the reply has no token counts, so its cost is unknown")
    return NO_USAGE
