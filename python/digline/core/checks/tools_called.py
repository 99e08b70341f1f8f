from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import field

from digline._frozen import frozen
from digline.core.checks.base import BuiltIn, reported
from digline.core.inputs import ALL_KINDS, EvaluatorInputs, OutputKind
from digline.core.verdict import Verdict


@frozen
class ToolsCalled(BuiltIn):
    """Exactly the `expected` tools were called, in that order.

    It reads the response's metadata: the names in `tools`, or else those of the `tool_calls`.
    """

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
            return self._error("the model stopped to use a tool, but no call was reported")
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
