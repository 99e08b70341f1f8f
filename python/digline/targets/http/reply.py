"""Finding an answer, and what it cost, in an application's JSON reply."""

import json
import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from typing import Any, TypeVar, get_args

from digline.core.replies import chat_completion, raise_reported_error
from digline.core.result import ResultAbsence, ToolStatus
from digline.core.steps import ToolCall, member, read_call
from digline.core.usage import Usage
from digline.run.engine.billing import Call
from digline.targets.completion import answer_of

T = TypeVar("T")

_KINDS = {dict: "an object", list: "an array", str: "a string", bool: "a boolean"}
_CHAT_CONTENT = r"choices\.(\d+)\.message\.content"


class Reply:
    """A reply's body. Whatever is missing from it, or of the wrong type, is a `ValueError`."""

    def __init__(self, body: bytes, host: str) -> None:
        self._host = host
        try:
            self._root = json.loads(body.decode("utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise ValueError(f"the reply from {host} is not UTF-8 JSON: {error}") from None

    def read(self, path: str | None, convert: Callable[[Any], T]) -> T | None:
        """The value at a path that may not have been given."""
        return None if path is None else self.at(path, convert)

    def at(self, path: str, convert: Callable[[Any], T]) -> T:
        """The value at a path of keys and array positions, converted."""
        try:
            value = self._root
            for step in path.split("."):
                value = _step(value, step)
            return convert(value)
        except ValueError as error:
            raise ValueError(f"the reply from {self._host}, at {path!r}: {error}") from None

    def billed(self, usage_path: str | None, cost_path: str | None) -> Call:
        """The tokens and the cost, each so far as it can be read."""
        tokens, usd = None, None
        with suppress(ValueError):
            tokens = self.read(usage_path, usage)
        with suppress(ValueError):
            usd = self.read(cost_path, cost)
        return Call(tokens, usd)

    def answer(self, output_path: str) -> Any:
        """The output. A chat completion is read as a provider's target reads it."""
        if path := re.fullmatch(_CHAT_CONTENT, output_path):
            if not member(self._root, "choices"):
                raise_reported_error(self._root)
            choice = self.at(f"choices.{path[1]}", lambda found: found)
            structured = isinstance(member(choice, "message", "content"), dict)
            if member(choice, "finish_reason") and not structured:
                return answer_of(chat_completion(self._root, None, int(path[1])))
        return self.at(output_path, output)

    def tool_metadata(self, tools_path: str | None, calls_path: str | None) -> dict[str, object]:
        """`tools` and `tool_calls` as tool checks read them, so far as they are reported."""
        tools = self.read(tools_path, _tools)
        calls = self.read(calls_path, _tool_calls)
        if calls is None:
            return {} if tools is None else {"tools": tools}
        called = [call.tool for call in calls]
        if tools is not None and tools != called:
            raise ValueError(
                f"the reply from {self._host} lists the tools {tools} at {tools_path!r}, "
                f"but calls to {called} at {calls_path!r}"
            )
        return {"tools": called, "tool_calls": [call.as_reported() for call in calls]}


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


def usage(value: Any) -> Usage:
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


def _tool_calls(value: Any) -> list[ToolCall]:
    return [_tool_call(item) for item in _of_type(value, list, "an array")]


def _tool_call(value: Any) -> ToolCall:
    """Keys of the application's own, such as the call's `id`, are passed over."""
    get = _object_with(value, "tool", "status").get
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


def _step(value: Any, step: str) -> Any:
    if isinstance(value, dict):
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
