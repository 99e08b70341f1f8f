"""An agent's tool calls and steps, and how they are read from a response's metadata.

A call is read in digline's shape and in those of OpenAI, Anthropic, Bedrock, LangChain and
pydantic-ai, as the library's object or as its JSON. None of the libraries is imported.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import field, replace
from typing import Any, Literal, Self, TypeAlias

from digline._startup import frozen
from digline.core.records import canonical
from digline.core.result import RecordedStep, RecordedToolCall, ResultAbsence, ToolStatus

Actor: TypeAlias = Literal["model", "tool"]


@frozen
class ToolCall:
    """One use of a tool. None stands for a name or arguments that were not reported.

    `id` is the provider's, which pairs the call with its result. It is not stored.
    """

    tool: str | None
    arguments: Mapping[str, object] | str | None
    status: ToolStatus
    result: str | None = None
    result_absence: ResultAbsence | None = None
    id: str | None = field(default=None, kw_only=True, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.tool is not None and not is_name(self.tool):
            raise ValueError(f"a tool's name must be a non-empty string or null, not {self.tool!r}")
        if self.result is not None and self.result_absence is not None:
            raise ValueError("a tool call has a result or a result_absence, not both")

    def as_reported(self) -> dict[str, object]:
        """The call as a response's metadata holds it."""
        arguments = self.arguments
        return {
            "tool": self.tool,
            "arguments": dict(arguments) if isinstance(arguments, Mapping) else arguments,
            "status": self.status,
            "result": self.result,
            "result_absence": self.result_absence,
        }

    def recorded(self) -> RecordedToolCall:
        """The call as a run stores it. Raises `ValueError` if no run could."""
        arguments = None if self.arguments is None else as_text(self.arguments)
        return RecordedToolCall(self.tool, arguments, self.result, self.status, self.result_absence)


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

    def recorded(self) -> dict[str, Any]:
        """`finish`, `tools`, `tool_calls` and `steps` as a `RecordedResponse` takes them."""
        finish, entries, listed = map(self._get, ("finish", "steps", "tool_calls"))
        calls = steps = names = None
        if listed is not None:
            calls = tuple(read_call(entry).recorded() for entry in call_entries(listed))
        # A number is a count of the application's own, which no check reads.
        if entries is not None and not isinstance(entries, int | float):
            steps = _recorded_steps(entries)
            in_steps = tuple(step.call for step in steps if step.call)
            if calls is not None and calls != in_steps:
                raise ValueError("the calls in its steps differ from its tool_calls")
            calls = in_steps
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


def is_name(name: object) -> bool:
    return isinstance(name, str) and bool(name)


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


def _recorded_steps(entries: Any) -> tuple[RecordedStep, ...]:
    recorded = []
    for position, (step, entry) in enumerate(zip(read_steps(entries), entries, strict=True)):
        index = entry.get("index", position)
        try:
            if type(index) is not int or index != position:
                raise ValueError(f"its index is {index!r}")
            recorded.append(step.recorded(position))
        except ValueError as error:
            raise ValueError(f"the response's step {position} is malformed: {error}") from None
    return tuple(recorded)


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


def member(holder: Any, *path: str) -> Any:
    """What an SDK's object or a JSON object has at a path of names, or None."""
    for name in path:
        if holder is None:
            break
        is_json = isinstance(holder, dict | Mapping)
        holder = holder.get(name) if is_json else getattr(holder, name, None)
    return holder


def first_member(holder: Any, *paths: str) -> Any:
    """The first that is not None of the members at these paths, whose names are joined by dots."""
    for path in paths:
        if (found := member(holder, *path.split("."))) is not None:
            return found
    return None


def as_text(value: object) -> str:
    """Text as it is, and anything else as compact canonical JSON."""
    if isinstance(value, str):
        return value
    return json.dumps(canonical(value), sort_keys=True, separators=(",", ":"), ensure_ascii=False)


# A message's content is a list of blocks: text, reasoning, calls, their results and more.

_CALL_KINDS = ("tool_use", "toolUse", "_call", "tool-call")
_RESULT_KINDS = ("tool_result", "toolResult", "_call_output", "tool-return", "retry-prompt")
_TEXT_KINDS = ("text", "output_text", "input_text", "user-prompt", "system-prompt")
_REASONING_KINDS = ("thinking", "redacted_thinking", "reasoning", "reasoningContent")
# Converse has no `type`: a block's one key says what it is.
_CONVERSE_KEYS = ("toolUse", "toolResult", "reasoningContent", "citationsContent", "text")
_ARGUMENTS = ("arguments", "args", "input", "parameters", "action", "operation")
_CALL_ID = ("call_id", "tool_call_id", "tool_use_id", "toolUseId", "id")
_FAILURES = ("error", "failed", "incomplete", "denied", "interrupted", "retried", "skipped")


def kind_of(block: object) -> str:
    """What a block says that it is, or else nothing."""
    if isinstance(block, str):
        return "text"
    kind = member(block, "type") or member(block, "part_kind")
    if kind is None and isinstance(block, Mapping):
        return next((key for key in _CONVERSE_KEYS if key in block), "")
    return kind if isinstance(kind, str) else ""


def is_call(block: object) -> bool:
    return kind_of(block).endswith(_CALL_KINDS)


def is_result(block: object) -> bool:
    return kind_of(block).endswith(_RESULT_KINDS)


def is_reasoning(block: object) -> bool:
    return kind_of(block) in _REASONING_KINDS or member(block, "thought") is True


def is_prose(block: object) -> bool:
    """Whether a block is text, reasoning or a tool's result."""
    kinds = (*_TEXT_KINDS, *_REASONING_KINDS, "citationsContent")
    return kind_of(block) in kinds or is_result(block)


def text_of(content: object) -> str:
    """The text in a message's content, without its reasoning."""
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list | tuple):
        raise ValueError(f"the reply's content is a {type(content).__name__}, not text")
    texts = []
    for block in content:
        kind = kind_of(block)
        if isinstance(block, str):
            texts.append(block)
        elif kind == "citationsContent":
            texts.append(text_of(member(block, kind, "content")))
        elif kind in _TEXT_KINDS and not is_reasoning(block):
            texts.append(text_of(first_member(block, "text", "content")))
    return "".join(texts)


def call_entries(entries: object) -> list[object]:
    """The entries of a list of calls. If it is a message's content, its other blocks are not."""
    if not isinstance(entries, list | tuple):
        raise ValueError(
            f"the response's tool_calls are of type {type(entries).__name__}, not a list"
        )
    return [entry for entry in entries if not _is_other_block(entry)]


def _is_other_block(entry: object) -> bool:
    if isinstance(entry, str) or _is_ours(entry):
        return False
    kind = kind_of(entry)
    if kind == "message":  # Anthropic's may hold calls; that of the Responses API holds none.
        return not any(map(is_call, member(entry, "content") or ()))
    return is_prose(entry) and not (
        member(entry, "name") and first_member(entry, *_ARGUMENTS) is not None
    )


def _is_ours(entry: object) -> bool:
    return "tool" in entry if isinstance(entry, Mapping) else hasattr(entry, "tool")


def read_call(entry: object) -> ToolCall:
    """A tool call in any of the shapes. Raises `ValueError` for anything else."""
    if _is_ours(entry):
        result = member(entry, "result")
        return ToolCall(
            member(entry, "tool"),
            first_member(entry, "arguments", "tool_input"),  # The second is LangChain's action's.
            member(entry, "status") or "success",
            None if result is None else str(result),
            member(entry, "result_absence"),
        )
    kind, outer = kind_of(entry), member(entry, "toolUse") or entry
    inner = member(outer, "function") or member(outer, "custom") or outer
    name, arguments = first_member(inner, "name", "tool_name"), first_member(inner, *_ARGUMENTS)
    if not (is_call(entry) or inner is not outer or (name and arguments is not None)):
        raise ValueError(
            "a tool call must be a mapping with the key `tool`, or be as an SDK gives it "
            '(a list of messages goes under "messages")'
        )
    call_id = call_id_of(outer)
    if kind != "custom" and kind != "custom_tool_call":  # Their input is free text.
        arguments = _parsed(arguments)
    named_by_kind = kind.endswith("_call") and not kind.endswith(("function_call", "tool_call"))
    if named_by_kind:  # One of OpenAI's own tools, such as `web_search_call`.
        name = name or kind.removesuffix("_call")
        status = member(entry, "status")
        if status in ("completed", *_FAILURES) and not member(entry, "call_id"):
            failed = status != "completed" or member(entry, "error")
            outcome: ToolStatus = "error" if failed else "success"
            return ToolCall(name, arguments, outcome, None, "not_recorded", id=call_id)
    return ToolCall(name or None, arguments, "not_reported", None, "not_reported", id=call_id)


def _readable(entry: object) -> ToolCall | None:
    try:
        return read_call(entry)
    except ValueError:
        return None


def call_id_of(holder: object) -> str | None:
    found = first_member(member(holder, "toolResult") or holder, *_CALL_ID)
    return str(found) if isinstance(found, str | int) and found != "" else None


def _parsed(arguments: Any) -> Any:
    """Arguments as a mapping, if they are the JSON of one or a pydantic model."""
    if hasattr(arguments, "model_dump"):
        return arguments.model_dump(mode="json", exclude_none=True)
    try:
        parsed = json.loads(arguments) if isinstance(arguments, str) else None
    except (ValueError, RecursionError):
        return arguments
    return parsed if isinstance(parsed, dict) else arguments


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
            taken[position] = Step("tool", None, _with_result(step.call, found.pop(0)))
    return taken


def _with_result(call: ToolCall, result: object) -> ToolCall:
    kind, code = kind_of(result), member(result, "content", "error_code")
    failed = (
        member(result, "is_error")
        or first_member(result, "status", "outcome") in _FAILURES
        or kind == "retry-prompt"
    )
    if not (kind.endswith("_tool_result") or kind == "builtin-tool-return"):
        status: ToolStatus = "error" if failed else "success"
        return replace(call, status=status, result=result_text(result), result_absence=None)
    # The provider ran this tool itself. What it fetched can be whole pages, and is not kept.
    if code:
        return replace(call, status="error", result=str(code), result_absence=None)
    return replace(call, status="error" if failed else "success", result_absence="not_recorded")


def _is_bare_text(block: object) -> bool:
    """Search results are often mappings with a `text`, whose other keys must not be lost."""
    return member(block, "type") in _TEXT_KINDS or (isinstance(block, dict) and len(block) == 1)


def result_text(result: object) -> str:
    """What a tool gave, in a result block or a tool's message."""
    content = first_member(result, "toolResult.content", "content", "output")
    blocks = content if isinstance(content, list) else ()
    if blocks and all(member(b, "text") is not None and _is_bare_text(b) for b in blocks):
        return text_of(blocks)
    return "" if content is None else as_text(content)
