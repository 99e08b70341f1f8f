"""Checks on an agent's tool calls."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import field
from typing import Any, Literal

from digline._startup import frozen
from digline.core.checks import matching
from digline.core.checks.base import BuiltIn, reported
from digline.core.inputs import ALL_KINDS, EvaluatorInputs, OutputKind
from digline.core.records import canonical
from digline.core.verdict import Verdict

_CALL_NOT_REPORTED = "the model stopped to use a tool, but no call was reported"


@frozen
class ToolsCalled(BuiltIn):
    """Exactly the `expected` tools were called, in that order.

    It reads the response's metadata: the names in `tools`, or else those of the `tool_calls`.
    """

    NEEDS = ("tool_calls",)

    expected: Sequence[str]
    name: str = "tools_called"
    threshold: float = 1.0
    tolerance: float = 0.0
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    accepts: frozenset[OutputKind] = ALL_KINDS

    def __post_init__(self) -> None:
        super().__post_init__()
        names: object = self.expected
        if isinstance(names, str) or not isinstance(names, Collection) or not _all_names(names):
            self._refuse(f'expected must be a list of names, as in ["search"], not {names!r}')
        if isinstance(names, set | frozenset) and len(names) > 1:
            self._refuse("expected is compared in order, and a set has none: use a list")

    def __call__(self, inputs: EvaluatorInputs) -> Verdict:
        tools = _tools(inputs)
        if tools is None:
            return self._error('the response\'s metadata has neither "tools" nor "tool_calls"')
        if not isinstance(tools, list | tuple) or not _all_names(t for t in tools if t is not None):
            return self._error("the response's tools are not a list of names")
        if not tools and reported(inputs, "finish") == "tool_use":
            return self._error(_CALL_NOT_REPORTED)
        called, expected = list(tools), list(self.expected)
        metadata = {"tool_calls": len(called), "called": called}
        if len(called) != len(expected) or any(
            name not in (None, wanted) for name, wanted in zip(called, expected, strict=True)
        ):
            return self._graded(0.0, f"called {called}, not {expected}", metadata)
        if None in called:
            return self._error(f"called {called}: a call without a name may or may not be right")
        return self._graded(1.0, f"called {called}", metadata)


def _tools(inputs: EvaluatorInputs) -> object:
    tools, calls = reported(inputs, "tools"), reported(inputs, "tool_calls")
    if tools is None and isinstance(calls, list | tuple):
        return [call.get("tool") if isinstance(call, Mapping) else None for call in calls]
    return tools


def _all_names(names: Iterable[object]) -> bool:
    return all(isinstance(name, str) and name for name in names)


@frozen
class ToolCalledWith(BuiltIn):
    """Some call to `tool` had these `arguments` and, unless `match` is `"subset"`, no others.

    It reads `tool_calls` in the response's metadata. Floats are compared to six decimals, and text
    as `Contains` compares it.
    """

    NEEDS = ("tool_calls",)

    tool: str
    arguments: Mapping[str, object]
    match: Literal["exact", "subset"] = "exact"
    name: str = "tool_called_with"
    threshold: float = 1.0
    tolerance: float = 0.0
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    accepts: frozenset[OutputKind] = ALL_KINDS

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_text("tool")
        self._require_one_of("match", "exact", "subset")
        if not isinstance(self.arguments, Mapping) or not self.arguments:
            self._refuse("arguments must be a mapping that is not empty; else use ToolsCalled")

    def __call__(self, inputs: EvaluatorInputs) -> Verdict:
        calls = reported(inputs, "tool_calls")
        if calls is None and reported(inputs, "tools") in ([], ()):
            calls = ()
        if not isinstance(calls, list | tuple):
            return self._error('the response\'s metadata has no list of "tool_calls"')
        if not calls and reported(inputs, "finish") == "tool_use":
            return self._error(_CALL_NOT_REPORTED)
        tools = [_tool_of(call) for call in calls]
        ours = [_arguments_of(c) for c, tool in zip(calls, tools, strict=True) if tool == self.tool]
        wanted = _comparable(self.arguments)
        differences = [self._differences(wanted, given) for given in ours if given is not None]
        wrong, extra = min(differences, key=_sizes, default=(list(wanted), 0))
        counts = {"arguments_matched": len(wanted) - len(wrong), "arguments_expected": len(wanted)}
        if not wrong and not extra:
            return self._graded(1.0, f"{self.tool!r} was called with these arguments", counts)
        if None in tools or None in ours:
            return self._error("no call matches, but one has an unreadable name or arguments")
        if not ours:
            return self._graded(0.0, f"{self.tool!r} was not called", counts)
        fault = f"differs in {wrong}" if wrong else f"has {extra} more than the declared arguments"
        return self._graded(0.0, f"the closest call to {self.tool!r} {fault}", counts)

    def _differences(self, wanted: dict[str, Any], given: dict[str, Any]) -> tuple[list[str], int]:
        """The declared keys that are absent or unequal, and the number of keys too many."""
        wrong = [key for key in wanted if key not in given or not _same(given[key], wanted[key])]
        return wrong, len(given.keys() - wanted.keys()) if self.match == "exact" else 0


def _same(given: Any, wanted: Any) -> bool:
    if isinstance(given, str) and isinstance(wanted, str):
        return matching.equals(matching.nfc(given), matching.nfc(wanted))
    if isinstance(given, dict) and isinstance(wanted, dict):
        return given.keys() == wanted.keys() and all(_same(given[k], wanted[k]) for k in wanted)
    if isinstance(given, list) and isinstance(wanted, list):
        return len(given) == len(wanted) and all(map(_same, given, wanted))
    return bool(given == wanted)


def _sizes(difference: tuple[list[str], int]) -> tuple[int, int]:
    return len(difference[0]), difference[1]


def _tool_of(call: object) -> str | None:
    tool = call.get("tool") if isinstance(call, Mapping) else None
    return tool if isinstance(tool, str) and tool else None


def _arguments_of(call: Mapping[str, object]) -> dict[str, Any] | None:
    arguments = call.get("arguments")
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments)
        except ValueError:
            return None
    if arguments is None:
        return {}
    return _comparable(arguments) if isinstance(arguments, Mapping) else None


def _comparable(arguments: Mapping[str, object]) -> dict[str, Any]:
    # By their type's name alone, any two dates or decimals would be equal.
    data: dict[str, Any] = canonical(arguments, lambda value: (type(value).__name__, value))
    return data
