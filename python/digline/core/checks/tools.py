"""Checks on an agent's tool calls and steps."""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NoReturn

from digline._startup import frozen
from digline.core.checks import matching
from digline.core.checks.base import BuiltIn
from digline.core.inputs import ALL_KINDS, EvaluatorInputs, OutputKind
from digline.core.records import ToolName, added_field, canonical
from digline.core.verdict import Verdict

if TYPE_CHECKING:
    from digline.core.assertions import Need
    from digline.core.steps import Trajectory

_UNNAMED = "a call without a name leaves it open"


class TrajectoryCheck(BuiltIn):
    """A check of what the agent did, as the metadata of its response reports it."""

    NEEDS: "ClassVar[tuple[Need, ...]]" = ("tool_calls",)
    CELL_TYPES: ClassVar[Mapping[str, object]] = {
        **dict.fromkeys(("tool", "first", "then"), ToolName),
        **dict.fromkeys(("expected", "tools"), list[ToolName]),
    }

    def __call__(self, inputs: EvaluatorInputs) -> Verdict:
        from digline.core.steps import Trajectory

        try:
            return self._check(Trajectory(inputs.metadata.get("response")))
        except ValueError as error:
            return self._error(str(error))

    def _check(self, trajectory: "Trajectory") -> Verdict:
        raise NotImplementedError

    def _named_tools(self) -> object:
        """The tools that it takes the agent to be allowed to call."""
        return ()

    def _require_names(self, field: str, *, ordered: bool = True) -> None:
        names = getattr(self, field)
        listed = isinstance(names, Collection) and not isinstance(names, str)
        if not listed or not all(isinstance(name, str) and name for name in names):
            self._refuse(f'{field} must be a list of names, as in ["search"], not {names!r}')
        if ordered and isinstance(names, Set) and len(names) > 1:
            self._refuse(f"{field} is compared in order, and a set has none: use a list")


@frozen
class ToolsCalled(TrajectoryCheck):
    """Checks that exactly the `expected` tools were called: in that order, or any if not `ordered`.

    A tool that is listed twice must be called twice. It reads the names in the response's `tools`,
    or else those of its `tool_calls` or `steps`. A call without a readable name is an error if it
    could have decided the verdict. The metadata has `called` and the number of `tool_calls`.
    """

    expected: Sequence[str]
    name: str = "tools_called"
    threshold: float = 1.0
    tolerance: float = 0.0
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    accepts: frozenset[OutputKind] = ALL_KINDS
    ordered: bool = added_field(True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.ordered, bool):
            self._refuse(f"ordered must be True or False, not {self.ordered!r}")
        self._require_names("expected", ordered=self.ordered)

    def _named_tools(self) -> object:
        return self.expected

    def _check(self, trajectory: "Trajectory") -> Verdict:
        called = trajectory.names()
        if called is None:
            raise trajectory.unreported()
        expected = sorted(self.expected) if isinstance(self.expected, Set) else list(self.expected)
        metadata = {"tool_calls": len(called), "called": called}
        if len(called) != len(expected) or self._has_a_wrong_name(called, expected):
            order = "" if self.ordered else " in any order"
            return self._graded(0.0, f"called {called}, not {expected}{order}", metadata)
        if None in called:
            return self._error(f"called {called}: a call without a name may or may not be right")
        return self._graded(1.0, f"called {called}", metadata)

    def _has_a_wrong_name(self, called: list[str | None], expected: list[str]) -> bool:
        if self.ordered:
            return any(name not in (None, due) for name, due in zip(called, expected, strict=True))
        return not Counter(filter(None, called)) <= Counter(expected)


@frozen
class ToolCalledWith(TrajectoryCheck):
    """Checks that a call to `tool` had these `arguments` and, unless `match="subset"`, no others.

    It reads the response's `tool_calls`, or else its `steps`. Floats are compared to six decimals
    and text as in `Contains`. A list equals a tuple, and a nested value must match whole. Write a
    value that JSON lacks, such as a date, as the model sends it.

    A call whose name or arguments are unreadable is an error if it could have decided the verdict.
    The metadata has `arguments_expected` and `arguments_matched`.
    """

    NEEDS = ("tool_calls", "arguments")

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
        # A case has no other way to say that its tool takes no argument.
        if not isinstance(self.arguments, Mapping) or not (self.arguments or self._is_for_a_case):
            self._refuse("arguments must be a mapping that is not empty; else use ToolsCalled")
        canonical(self.arguments, self._refuse_opaque)

    def _refuse_opaque(self, value: object) -> NoReturn:
        # Its id would hold the type's name alone, so that editing the value would go unseen.
        self._refuse(
            f"arguments holds a {type(value).__name__}, which JSON cannot: write it as the model "
            "sends it, such as a string or a number"
        )

    def _named_tools(self) -> object:
        return [self.tool]

    def _check(self, trajectory: "Trajectory") -> Verdict:
        calls = trajectory.calls()
        if calls is None:
            raise trajectory.unreported('no list of "tool_calls"')
        ours = [_arguments_of(call.arguments) for call in calls if call and call.tool == self.tool]
        wanted = _comparable(self.arguments)
        differences = [self._differences(wanted, given) for given in ours if given is not None]
        wrong, extra = min(differences, key=_sizes, default=(list(wanted), 0))
        counts = {"arguments_matched": len(wanted) - len(wrong), "arguments_expected": len(wanted)}
        if differences and not wrong and not extra:
            return self._graded(1.0, f"{self.tool!r} was called with these arguments", counts)
        if None in ours or not all(call and call.tool for call in calls):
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


def _arguments_of(arguments: object) -> dict[str, Any] | None:
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments)
        except (ValueError, RecursionError):
            return None
    if arguments is None:
        return {}
    return _comparable(arguments) if isinstance(arguments, Mapping) else None


def _comparable(arguments: Mapping[str, object]) -> dict[str, Any]:
    # By its type's name alone, any date would equal the text "<date>".
    data: dict[str, Any] = canonical(arguments, lambda value: (type(value).__name__, value))
    return data


@frozen
class Subsequence(TrajectoryCheck):
    """Checks that the `tools` were called in this order, whatever other calls came between them.

    The metadata has `matched`, `expected`, `tool_steps` and `called`.
    """

    tools: Sequence[str]
    name: str = "subsequence"
    threshold: float = 1.0
    tolerance: float = 0.0
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    accepts: frozenset[OutputKind] = ALL_KINDS

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_names("tools")
        if not self.tools:
            self._refuse("tools is empty, so every agent would pass: name at least one")

    def _named_tools(self) -> object:
        return self.tools

    def _check(self, trajectory: "Trajectory") -> Verdict:
        called, wanted = trajectory.names_in_steps(), list(self.tools)
        matched = _matched(wanted, called, wildcards=False)
        metadata = {
            "matched": matched,
            "expected": len(wanted),
            "tool_steps": len(called),
            "called": called,
        }
        if matched == len(wanted):
            return self._graded(1.0, f"called {wanted} in that order", metadata)
        if _matched(wanted, called, wildcards=True) == len(wanted):
            return self._error(f"called {called}: {_UNNAMED}")
        after = f" after {wanted[matched - 1]!r}" if matched else ""
        return self._graded(0.0, f"called {called}, with no {wanted[matched]!r}{after}", metadata)


def _matched(wanted: list[str], called: list[str | None], *, wildcards: bool) -> int:
    """How many of `wanted`, from the first, occur in order."""
    count = 0
    for name in called:
        if count < len(wanted) and (name == wanted[count] or (wildcards and name is None)):
            count += 1
    return count


@frozen
class Before(TrajectoryCheck):
    """Checks that the tool `then` is not called until `first` has been, or is never called.

    The metadata has `violations`, `first_calls` and `then_calls`.
    """

    first: str
    then: str
    name: str = "before"
    threshold: float = 1.0
    tolerance: float = 0.0
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    accepts: frozenset[OutputKind] = ALL_KINDS

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_text("first")
        self._require_text("then")
        if self.first == self.then:
            self._refuse(f"first and then are both {self.first!r}: name two tools")

    def _named_tools(self) -> object:
        return [self.first, self.then]

    def _contradiction(self, other: object) -> str | None:
        if isinstance(other, Before) and (other.first, other.then) == (self.then, self.first):
            return f"one wants {self.first!r} before {self.then!r}, and the other the reverse"
        return None

    def _check(self, trajectory: "Trajectory") -> Verdict:
        called = trajectory.names_in_steps()
        early = _up_to(self.first, called)
        metadata = {
            "violations": early.count(self.then),
            "first_calls": called.count(self.first),
            "then_calls": called.count(self.then),
        }
        order = f"{self.then!r} before any call to {self.first!r}"
        if self.then in _up_to(None, early):
            return self._graded(0.0, f"called {order}", metadata)
        if None in early:
            return self._error(f"called {called}: {_UNNAMED}")
        return self._graded(1.0, f"did not call {order}", metadata)


def _up_to(name: str | None, called: list[str | None]) -> list[str | None]:
    return called[: called.index(name)] if name in called else called


@frozen
class Never(TrajectoryCheck):
    """Checks that `tool` is not called, not even by a call that failed or was never run.

    The metadata has `occurrences`. A suite refuses it beside a check that expects the same tool.
    The check is always strict, so no failure is excused as noise.
    """

    STRICT = True
    CELL_TYPES: ClassVar[Mapping[str, object]] = {"tool": list[ToolName]}
    """A cell may forbid several tools."""

    tool: str
    name: str = "never"
    threshold: float = 1.0
    tolerance: float = 0.0
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    accepts: frozenset[OutputKind] = ALL_KINDS

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self._is_for_a_case or isinstance(self.tool, str):
            self._require_text("tool")

    def _contradiction(self, other: object) -> str | None:
        named = other._named_tools() if isinstance(other, TrajectoryCheck) else ()
        if isinstance(named, Collection) and self.tool in named:
            return f"one forbids {self.tool!r}, and the other expects it"
        return None

    def _check(self, trajectory: "Trajectory") -> Verdict:
        called = trajectory.names_in_steps()
        forbidden = [self.tool] if isinstance(self.tool, str) else self.tool
        found = [name for name in called if name in forbidden]
        metadata = {"occurrences": len(found)}
        if found:
            return self._graded(0.0, f"called {found[0]!r}, among {called}", metadata)
        if None in called:
            return self._error(f"called {called}: {_UNNAMED}")
        named = " or ".join(map(repr, forbidden)) or "a forbidden tool"
        return self._graded(1.0, f"did not call {named}", metadata)


@frozen
class MaxSteps(TrajectoryCheck):
    """Checks that an agent took at most `limit` steps: replies of the `"model"`, or `"tool"` calls.

    It needs the response's `steps`. The metadata has `steps` and `limit`.
    """

    NEEDS = ("tool_calls", "steps")

    limit: int
    count: Literal["model", "tool"]
    name: str = "max_steps"
    threshold: float = 1.0
    tolerance: float = 0.0
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    accepts: frozenset[OutputKind] = ALL_KINDS

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.limit, bool) or not isinstance(self.limit, int) or self.limit < 1:
            self._refuse(f"limit must be a whole number of at least 1, not {self.limit!r}")
        self._require_one_of("count", "model", "tool")

    def _contradiction(self, other: object) -> str | None:
        if not (self.count == "tool" and isinstance(other, Subsequence)):
            return None
        tools, limit = other.tools, self.limit  # Either may be left to each case.
        if isinstance(tools, Collection) and isinstance(limit, int) and len(tools) > limit:
            return f"one allows {limit} tool steps at most, and the other needs {len(tools)}"
        return None

    def _check(self, trajectory: "Trajectory") -> Verdict:
        steps = trajectory.steps()
        if steps is None:
            raise trajectory.unreported('no "steps"')
        taken = sum(step.actor == self.count for step in steps)
        reason = f"{self.count} steps: {taken}, of {self.limit} at most"
        metadata = {"steps": taken, "limit": self.limit}
        return self._graded(float(taken <= self.limit), reason, metadata)
