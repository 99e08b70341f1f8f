"""An agent's steps, and how they and its tool calls are read from a response's metadata."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, Self, TypeAlias

from digline._startup import frozen
from digline.core.messages import (
    ToolCall,
    call_entries,
    call_id_of,
    is_name,
    member,
    read_call,
    results_in,
    with_result,
)
from digline.core.result import RecordedStep, RecordedToolCall

Actor: TypeAlias = Literal["model", "tool"]


@frozen
class Step:
    """One reply of the model, with why it ended, or one call of a tool."""

    actor: Actor
    finish: str | None = None
    call: ToolCall | None = None

    @classmethod
    def from_recorded(cls, step: RecordedStep) -> Self:
        return cls(step.actor, step.finish, read_call(step.call) if step.call else None)

    def as_reported(self, index: int) -> dict[str, object]:
        """The step as a response's metadata holds it."""
        finish = {"finish": self.finish} if self.finish else {}
        call = self.call.as_reported() if self.call else {}
        return {"index": index, "actor": self.actor, **finish, **call}

    def recorded(self, index: int) -> RecordedStep:
        """The step as a run stores it. Raises `ValueError` if no run could."""
        return RecordedStep(
            index, self.actor, self.finish, self.call.recorded() if self.call else None
        )


def steps_metadata(steps: Iterable[Step | RecordedStep]) -> dict[str, object]:
    """`steps`, `tools`, `tool_calls` and the last reply's `finish`, for a response's metadata."""
    taken = [step if isinstance(step, Step) else Step.from_recorded(step) for step in steps]
    calls = [step.call for step in taken if step.call]
    finish = next((step.finish for step in reversed(taken) if step.actor == "model"), None)
    return {
        **({"finish": finish} if finish else {}),
        "tools": [call.tool for call in calls],
        "tool_calls": [call.as_reported() for call in calls],
        "steps": [step.as_reported(index) for index, step in enumerate(taken)],
    }


_CALL_NOT_REPORTED = "the model stopped to use a tool, but no call was reported"


class Trajectory:
    """What a response's metadata says of its tool calls and steps.

    A method gives None for what was not reported, and raises `ValueError` for what is malformed.
    """

    def __init__(self, metadata: object) -> None:
        given: dict[str, object] = dict(metadata) if isinstance(metadata, Mapping) else {}
        self._get = given.get

    def names(self) -> list[str | None] | None:
        """The tools called, in order, with None for a call that has no readable name."""
        names = self.listed_names()
        if names is None:
            calls = self.calls()
            return None if calls is None else names_of(calls)
        if not names and self._get("finish") == "tool_use":
            raise ValueError(_CALL_NOT_REPORTED)
        return names

    def names_in_steps(self) -> list[str | None]:
        """As `names`, but from `steps` if there are any. Raises if there is neither."""
        steps = self.steps()
        names = self.names() if steps is None else [s.call.tool for s in steps if s.call]
        if names is None:
            raise self.unreported()
        return names

    def unreported(self, lack: str = 'neither "tools" nor "tool_calls"') -> ValueError:
        """The error for a check that finds nothing to read."""
        # The recorder says why the calls of wrapped clients gave no steps.
        way_out = self._get("steps_unknown") or 'report them, or the agent\'s list of "messages"'
        return ValueError(f"the response's metadata has {lack}: {way_out}")

    def calls(self) -> list[ToolCall | None] | None:
        """The calls, from `tool_calls` or else `steps`, with None for one that is unreadable."""
        calls = self._listed_calls()
        if calls is None and isinstance(self._get("steps"), list | tuple):
            calls = [step.call for step in self.steps() or () if step.call]
        if calls is None and self._get("tools") in ([], ()):
            calls = []
        if calls == [] and self._get("finish") == "tool_use":
            raise ValueError(_CALL_NOT_REPORTED)
        return calls

    def steps(self) -> list[Step] | None:
        """The steps, which must be whole and agree with `tools` and `tool_calls`."""
        if (entries := self._get("steps")) is None:
            return None
        steps = read_steps(entries)
        for position, step in enumerate(steps):
            following = steps[position + 1].actor if position + 1 < len(steps) else None
            if step.actor == "model" and step.finish == "tool_use" and following != "tool":
                raise ValueError(f"at step {position}, {_CALL_NOT_REPORTED}")
        names, calls = [step.call.tool for step in steps if step.call], self._listed_calls()
        others = {"tools": self.listed_names(), "tool_calls": calls and names_of(calls)}
        for key, listed in others.items():
            if listed is not None and listed != names:
                raise ValueError(f"the response's steps call {names}, but its {key} are {listed}")
        return steps

    def listed_names(self) -> list[str | None] | None:
        """`tools` alone."""
        if (names := self._get("tools")) is None:
            return None
        if not isinstance(names, list | tuple) or not all(n is None or is_name(n) for n in names):
            raise ValueError("the response's tools are not a list of names")
        return list(names)

    def recorded(self, *, stores_steps: bool) -> dict[str, Any]:
        """`finish`, `tools`, `tool_calls` and `steps` as a `RecordedResponse` takes them.

        Malformed steps are refused if the run `stores_steps`, and are otherwise left out.
        """
        finish, entries, listed = map(self._get, ("finish", "steps", "tool_calls"))
        calls = steps = names = None
        if listed is not None:
            calls = tuple(read_call(entry).recorded() for entry in call_entries(listed))
        # Anything else under that key, such as a count or a list of texts, is the application's.
        has_steps = isinstance(entries, list | tuple) and (
            any(member(entry, "actor") for entry in entries) if entries else not calls
        )
        try:
            if has_steps:
                steps = _recorded_steps(entries, calls)
                calls = tuple(step.call for step in steps if step.call)
        except ValueError:
            if stores_steps:
                raise
            if _has_other_calls(entries, calls):
                return {}  # A rejudge must not take those for all that was called.
        with suppress(ValueError):
            names = self.listed_names()
        try:
            self.steps() if steps else self.calls()
        except ValueError:
            # A schema without `finish` and `steps` would make a partial list of calls look whole.
            calls = None
        return {
            "finish": finish if isinstance(finish, str) else None,
            "tools": None if names is None else tuple(names),
            "tool_calls": calls,
            "steps": steps,
        }

    def _listed_calls(self) -> list[ToolCall | None] | None:
        if (entries := self._get("tool_calls")) is None:
            return None
        return [_readable(entry) for entry in call_entries(entries)]


def names_of(calls: Iterable[ToolCall | None]) -> list[str | None]:
    return [call.tool if call else None for call in calls]


def read_steps(entries: object) -> list[Step]:
    """A list of steps as a response's metadata holds it."""
    if not isinstance(entries, list | tuple):
        raise ValueError(f"the response's steps are of type {type(entries).__name__}, not a list")
    steps = []
    for position, entry in enumerate(entries):
        try:
            steps.append(_step(entry))
        except ValueError as error:
            raise ValueError(f"the response's step {position} is malformed: {error}") from None
    return steps


def _recorded_steps(
    entries: Any, calls: tuple[RecordedToolCall, ...] | None
) -> tuple[RecordedStep, ...]:
    recorded = []
    for position, (step, entry) in enumerate(zip(read_steps(entries), entries, strict=True)):
        index = entry.get("index", position)
        try:
            if type(index) is not int or index != position:
                raise ValueError(f"its index is {index!r}")
            recorded.append(step.recorded(position))
        except ValueError as error:
            raise ValueError(f"the response's step {position} is malformed: {error}") from None
    if calls is not None and calls != tuple(step.call for step in recorded if step.call):
        raise ValueError("the calls in its steps differ from its tool_calls")
    return tuple(recorded)


def _has_other_calls(entries: Any, calls: Iterable[RecordedToolCall] | None) -> bool:
    names = [call.tool for call in calls or ()]
    return any(is_name(tool := member(entry, "tool")) and tool not in names for entry in entries)


def _step(entry: object) -> Step:
    if not isinstance(entry, Mapping) or entry.get("actor") not in ("model", "tool"):
        raise ValueError(
            'it must be a mapping whose "actor" is "model" or "tool" '
            '(a list of messages goes under "messages")'
        )
    if entry["actor"] == "model":
        # Were it let through, the call would be hidden from every check.
        if entry.get("tool") is not None:
            raise ValueError("a model step names no tool: give the call a step of its own")
        return Step("model", entry.get("finish"))
    if "tool" not in entry:
        raise ValueError('a tool step needs the key "tool"')
    return Step("tool", entry.get("finish"), read_call(entry))


# A message's content is a list of blocks: text, reasoning, calls, their results and more.


def _readable(entry: object) -> ToolCall | None:
    try:
        return read_call(entry)
    except ValueError:
        return None


def answered(steps: Sequence[Step], results: Iterable[object]) -> list[Step]:
    """The steps, with each of these result blocks or tool messages given to the call of its id."""
    waiting: dict[str | None, list[object]] = {}
    for result in results:
        result = member(result, "toolResult") or result
        waiting.setdefault(call_id_of(result), []).append(result)
    taken = list(steps)
    # Some servers give every call the same id, so those of one id are paired in order.
    for position, step in enumerate(steps):
        if step.call and step.call.id and (found := waiting.get(step.call.id)):
            taken[position] = Step("tool", None, with_result(step.call, found.pop(0)))
    return taken


def with_results(steps: Sequence[Step], messages: object) -> list[Step]:
    """The steps, with the result and the status that these messages hold for each call's id."""
    return answered(steps, results_in(messages if isinstance(messages, list | tuple) else ()))
