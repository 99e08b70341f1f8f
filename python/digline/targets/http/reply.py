"""Finding an answer, its tool calls and what it cost, at paths in an application's reply."""

import json
import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import fields
from typing import Any, Literal, TypeAlias, TypeVar, cast, get_args

from digline.core.messages import (
    ToolCall,
    call_entries,
    is_conversation,
    member,
    read_call,
    role_of,
)
from digline.core.output import ChatTemplate, Result, read_result, trajectory_in
from digline.core.replies import (
    Completion,
    UnusableReply,
    chat_completion,
    is_reply,
    raise_reported_error,
    read_completion,
    read_usage,
    usage_in,
)
from digline.core.result import ResultAbsence, ToolStatus
from digline.core.steps import Trajectory, steps_metadata
from digline.core.usage import Usage
from digline.run.engine.billing import Call
from digline.run.engine.recording import body_offers_tools

T = TypeVar("T")
Shape: TypeAlias = Literal["value", "list", "output"]
"""What is looked for, which decides how the events of a stream add up to it."""

_KINDS = {dict: "an object", list: "an array", str: "a string", bool: "a boolean"}
CHAT_CONTENT = r"choices\.(\d+)\.message\.content"
_LONE_MESSAGE = (
    "the reply is one message, which does not show what an agent behind the URL did before it. Set "
    "`tool_calls_path` or `steps_path` to where the application reports its calls"
)


class Reply:
    """A reply's body. Whatever is missing from it, or of the wrong type, is a `ValueError`."""

    def __init__(self, root: Any, host: str) -> None:
        self._root = root
        self._host = host

    def read(self, path: str | None, convert: Callable[[Any], T]) -> T | None:
        """The value at a path that may not have been given."""
        return None if path is None else self.at(path, convert)

    def at(self, path: str, convert: Callable[[Any], T], shape: Shape = "value") -> T:
        """The value at a path of keys and array positions, converted."""
        try:
            return convert(self._find(path, shape))
        except UnusableReply:
            raise
        except (ValueError, TypeError) as error:
            raise ValueError(f"the reply from {self._host}, at {path!r}: {error}") from None

    def _find(self, path: str, shape: Shape) -> Any:
        return walk(self._root, path)

    def billed(self, usage_path: str | None, cost_path: str | None) -> Call:
        """The tokens and the cost, each so far as it can be read."""
        tokens, usd = None, None
        with suppress(ValueError):
            tokens = self.read(usage_path, usage)
        with suppress(ValueError):
            usd = self.read(cost_path, cost)
        return Call(tokens, usd)

    def answer(self, path: str, variables: Mapping[str, object], template: ChatTemplate) -> Result:
        """The output. A model's reply, or an agent's messages, are read as a provider's are."""
        if self._root is not None and (chat := re.fullmatch(CHAT_CONTENT, path)):
            if not member(self._root, "choices"):
                raise_reported_error(self._root)
            choice = self.at(f"choices.{chat[1]}", lambda found: found)
            structured = isinstance(member(choice, "message", "content"), dict)
            if member(choice, "finish_reason") and not structured:
                reply = chat_completion(self._root, usage_in(self._root), int(chat[1]))
                return Result(template.answer_of(reply), None, {})
        value = self.at(path, output, "output")
        if not path:
            raise_reported_error(value)
        elif (ended := self._completion()) and ended.finish and ended.text == value:
            return Result(template.answer_of(ended), None, {})
        # An object at a path is the structured output, even if it looks like a message.
        is_known = not isinstance(value, str) and (not path or isinstance(value, list))
        return (is_known and read_result(value, variables, template)) or Result(value, None, {})

    def _completion(self) -> Completion | None:
        with suppress(ValueError, TypeError):  # An application's own reply may resemble a model's.
            return read_completion(self._root) if is_reply(self._root) else None
        return None

    def trajectory(
        self, paths: tuple[str | None, str | None, str | None], variables: Mapping[str, object]
    ) -> dict[str, object]:
        """The metadata for what is at the paths of the tools, the tool calls and the steps."""
        tools_path, calls_path, steps_path = paths
        metadata: dict[str, Any] = {}
        if steps_path is not None:
            metadata = self.at(steps_path, lambda found: _steps(found, variables), "list")
        if calls_path is not None:
            calls = self.at(calls_path, lambda found: _tool_calls(found, variables), "list")
            self._agree(metadata, [call["tool"] for call in calls], calls_path)
            metadata.setdefault("tool_calls", calls)
        if tools_path is not None:
            self._agree(metadata, self.at(tools_path, _tools, "list"), tools_path)
        return metadata

    def _agree(self, metadata: dict[str, Any], tools: list[Any], path: str) -> None:
        if metadata.setdefault("tools", tools) != tools:
            raise ValueError(
                f"the reply from {self._host} lists the tools {tools} at {path!r}, "
                f"but calls to {metadata['tools']} elsewhere"
            )


def metadata_of(answer: Result, request: str) -> dict[str, object]:
    """Tools that the request offers are the caller's to run. Any other, the server runs unseen."""
    if not answer.is_one_reply or answer.asks_for_a_tool:
        return answer.metadata
    payload = json.loads(request)
    is_whole = isinstance(payload, dict) and body_offers_tools(payload)
    return (answer if is_whole else answer.without_steps(_LONE_MESSAGE)).metadata


# Values.


def output(value: Any) -> Any:
    return _of_type(value, str | dict | list, "a string, an object or an array")


def number(value: Any) -> float:
    if not math.isfinite(_of_type(value, int | float, "a number")):
        raise ValueError(f"{value} is not a finite number")
    return float(value)


def cost(value: Any) -> float:
    if number(value) < 0:
        raise ValueError(f"{value} is not a cost of 0 or more")
    return float(value)


_SDK_USAGE = {
    *("prompt_tokens", "total_tokens", "inputTokens", "details", "service_tier", "server_tool_use"),
    *("cache_read_input_tokens", "cache_creation_input_tokens", "cache_creation", "inference_geo"),
    *("input_tokens_details", "output_tokens_details"),
}


def usage(value: Any) -> Usage | None:
    if _SDK_USAGE & _of_type(value, dict, "an object").keys():
        return read_usage(value)
    counts = _object_with(value, "input_tokens", "output_tokens")
    known = [field.name for field in fields(Usage)]
    for name, count in counts.items():
        if name not in known:
            raise ValueError(f"{name!r} is none of {', '.join(known)}")
        if count is not None or name != "thinking_tokens":
            _of_type(count, int, f"a whole number for {name}")
    return Usage(**counts)


def _tools(value: Any) -> list[str | None]:
    names = _of_type(value, list, "an array")
    if not all(name is None or (isinstance(name, str) and name) for name in names):
        raise ValueError("each tool must be a non-empty string or null")
    return list(names)


def _steps(value: Any, variables: Mapping[str, object]) -> dict[str, object]:
    if is_conversation(value):
        if why := (metadata := trajectory_in(value, variables)[1]).get("steps_unknown"):
            raise ValueError(why)
        return metadata
    return steps_metadata(Trajectory({"steps": _of_type(value, list, "an array")}).steps() or ())


def _tool_calls(value: Any, variables: Mapping[str, object]) -> list[Any]:
    if is_conversation(value):
        return cast("list[Any]", _steps(value, variables)["tool_calls"])
    if is_reply(value):
        return [call.as_reported() for call in read_completion(value).tool_calls or ()]
    entries = call_entries(_of_type(value, list, "an array"))
    return [_tool_call(entry).as_reported() for entry in entries]


def _tool_call(value: Any) -> ToolCall:
    """Keys of the application's own, such as the call's `id`, are passed over."""
    if "tool" not in _of_type(value, dict, "an object"):
        return read_call(value)
    get = _object_with(value, "status").get
    if not isinstance(get("arguments"), dict | str | None):
        raise ValueError("a tool call's arguments must be an object, a string or null")
    if get("status") not in get_args(ToolStatus):
        raise ValueError(f"status must be one of {get_args(ToolStatus)}, not {get('status')!r}")
    if get("result_absence") not in (None, *get_args(ResultAbsence)):
        raise ValueError(f"result_absence must be one of {get_args(ResultAbsence)}")
    return read_call(value)


def _object_with(value: Any, *required: str) -> Any:
    _of_type(value, dict, "an object")
    if missing := [key for key in required if key not in value]:
        raise ValueError(f"{' and '.join(missing)} must be given")
    return value


def walk(value: Any, path: str) -> Any:
    for step in path.split(".") if path else ():
        value = _step(value, step)
    return value


def _step(value: Any, step: str) -> Any:
    if isinstance(value, dict):
        if step == "tool_calls" and not value.get(step) and role_of(value) == "assistant":
            return []  # OpenAI leaves the key out, or null, when no tool was called.
        if step not in value:
            raise ValueError(f"no key {step!r} among {list(value)[:20]}")
        return value[step]
    if isinstance(value, list) and step.isdecimal():
        if int(step) >= len(value):
            raise ValueError(f"no position {step} in an array of {len(value)}")
        return value[int(step)]
    raise ValueError(f"no key {step!r} in {_kind(value)}")


def _of_type(value: Any, types: Any, wanted: str) -> Any:
    if isinstance(value, bool) or not isinstance(value, types):
        raise ValueError(f"found {_kind(value)}, but need {wanted}")
    return value


def _kind(value: object) -> str:
    return "null" if value is None else _KINDS.get(type(value), f"the number {value}")
