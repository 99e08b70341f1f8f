"""Reading messages: their roles, their blocks of content, and the tool calls and results in them.

They may be in the shapes of OpenAI, Anthropic, Bedrock, LangChain and pydantic-ai, as the library's
object or as its JSON. None of the libraries is imported.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field, replace
from typing import Any, NamedTuple, TypeGuard

from digline._startup import frozen
from digline.core.inputs import Message
from digline.core.records import canonical
from digline.core.result import RecordedToolCall, ResultAbsence, ToolStatus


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


def is_name(name: object) -> bool:
    return isinstance(name, str) and bool(name)


def member(holder: Any, name: str, *path: str) -> Any:
    """What an SDK's object or a JSON object has at a path of names, or None."""
    is_json = type(holder) is dict or isinstance(holder, Mapping)
    found = holder.get(name) if is_json else getattr(holder, name, None)
    return member(found, *path) if path and found is not None else found


def first_member(holder: Any, *paths: str) -> Any:
    """The first that is not None of the members at these paths, whose names are joined by dots."""
    for path in paths:
        # A reply is asked for dozens of names that only some other library uses.
        if type(holder) is dict and path.partition(".")[0] not in holder:
            continue
        if (found := member(holder, *path.split("."))) is not None:
            return found
    return None


def as_text(value: object) -> str:
    """Text as it is, and anything else as compact canonical JSON."""
    if isinstance(value, str):
        return value
    return json.dumps(canonical(value), sort_keys=True, separators=(",", ":"), ensure_ascii=False)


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


def with_result(call: ToolCall, result: object) -> ToolCall:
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
    if content is None or isinstance(content, str):
        return content or ""
    return as_text(_without_binary(canonical(content), isinstance(content, bytes)))


_BINARY = "[binary data]"


def _without_binary(value: Any, is_binary: bool = False) -> Any:
    """JSON data without the bodies of images and files, which would crowd out the answer."""
    if isinstance(value, list):
        return list(map(_without_binary, value))
    if isinstance(value, dict):
        # Converse has `bytes`, LangChain `base64`, and the others `data` beside a media type.
        is_media = not value.keys().isdisjoint(("media_type", "mime_type", "mimeType"))
        keys = ("bytes", "base64", *["data"] * is_media) if value.get("type") != "text" else ()
        return {key: _without_binary(item, key in keys) for key, item in value.items()}
    encoded = r"[\w+/-]+=*$" if is_binary else r"data:[^,\s]*;base64,"
    return _BINARY if isinstance(value, str) and re.match(encoded, value) else value


_UNREADABLE = ToolCall(None, None, "not_reported", None, "not_reported")


def _resembles_a_call(block: object) -> bool:
    """A call in the JSON of some other library must not pass for no call."""
    if not isinstance(block, Mapping) or "part_kind" in block or is_prose(block):
        return False
    named = any(block.get(key) for key in ("function_call", "functionCall"))
    return named or bool(re.search("^tool-|-tool$", kind_of(block)))


def calls_of(message: Any) -> list[ToolCall]:
    """LangChain has a call in `tool_calls`, and often in the content too."""
    blocks = [block for block in blocks_of(message) if member(block, "tool_kind") != "output"]
    in_content = [
        read_call(block) if is_call(block) else _UNREADABLE
        for block in blocks
        if is_call(block) or _resembles_a_call(block)
    ]
    if member(message, "parts") is not None:
        return in_content
    entries = [
        *(member(message, "tool_calls") or ()),
        *(member(message, "invalid_tool_calls") or ()),
    ]
    if not entries and (legacy := member(message, "function_call")):
        entries = [{"function": legacy}]
    listed = list(map(read_call, entries))
    known = {call.id or call.tool for call in listed}
    return [call for call in in_content if (call.id or call.tool) not in known] + listed


# Messages.

_ROLES = {
    **dict.fromkeys(("assistant", "ai", "AIMessageChunk", "model"), "assistant"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_ROLES_OF_KINDS = {"request": "user", "response": "assistant"}


def role_of(message: object) -> str | None:
    """`system`, `user`, `assistant` or `tool`; None for what is no message."""
    message = unwrapped(message)
    if member(message, "parts") is not None and (kind := member(message, "kind")):
        return _ROLES_OF_KINDS.get(str(kind))
    role = member(message, "role")
    if role is None and member(message, "content") is not None:
        role = member(message, "type")
    return _ROLES.get(role) or _ROLES.get(role.lower()) if isinstance(role, str) else None


def is_conversation(value: object) -> TypeGuard[Sequence[object]]:
    """Whether this is a list of messages, among which may be items of the Responses API."""
    if not isinstance(value, list | tuple) or not any(map(role_of, value)):
        return False
    return all(map(is_message, value))


def is_message(value: object) -> bool:
    return role_of(value) is not None or is_response_item(value)


def listed_messages(variable: object) -> Sequence[object]:
    """A case's variable if it is a list that holds a message, or the JSON of one; else nothing."""
    if isinstance(variable, str) and variable.lstrip().startswith("[") and "role" in variable:
        from digline.core.conversion import decoded

        variable = decoded(variable)
    return variable if isinstance(variable, list | tuple) and any(map(role_of, variable)) else ()


class Turn(NamedTuple):
    """A message as text. That of a tool has the id of the call that it answers."""

    role: str
    text: str
    calls: Sequence[ToolCall] = ()
    call_id: str | None = None

    def shown(self) -> str:
        """The text, and then a line for each call."""
        calls = (f"[calls {c.tool}({as_text(c.arguments or '')})]" for c in self.calls)
        return "\n".join(filter(None, (self.text, *calls)))


def read_turns(messages: Iterable[object]) -> list[Turn]:
    """The messages, each result of a tool being a turn of its own."""
    turns = []
    for message in map(unwrapped, messages):
        role, blocks = role_of(message), blocks_of(message)
        for result in _results_of(message):
            turns.append(Turn("tool", result_text(result), (), call_id_of(result)))
        if role == "tool":
            continue
        if instructions := text_of([b for b in blocks if kind_of(b) == "system-prompt"]):
            turns.append(Turn("system", instructions))
        text = text_of([b for b in blocks if kind_of(b) != "system-prompt"]) if role else ""
        if (calls := calls_of(message)) or text or (role and not blocks):
            turns.append(Turn(role or "assistant", text, calls))
    return turns


def read_conversation(messages: Iterable[object]) -> list[Message]:
    """The messages as checks and judges take them."""
    return [Message(turn.role, turn.shown()) for turn in read_turns(messages)]


def attachments_in(messages: Iterable[object]) -> list[str]:
    """The kinds of the content, such as images, that turns leave out."""
    blocks = [b for message in messages for b in blocks_of(unwrapped(message))]
    kinds = {kind_of(b) or "unknown" for b in blocks if not (is_call(b) or is_prose(b))}
    in_results = any(f'"{_BINARY}"' in result_text(each) for each in results_in(messages))
    return ["binary data"] * in_results + sorted(kinds)


def results_in(messages: Iterable[object]) -> list[object]:
    return [result for message in map(unwrapped, messages) for result in _results_of(message)]


def _results_of(message: object) -> Iterable[object]:
    return [message] if role_of(message) == "tool" else filter(is_result, blocks_of(message))


def unwrapped(message: Any) -> Any:
    """A message without the envelope of LangChain's `dumpd` or `message_to_dict`, or its pair."""
    if isinstance(message, tuple) and len(message) == 2 and isinstance(message[0], str):
        return {"role": message[0], "content": message[1]}
    if isinstance(message, Mapping) and ("lc" in message or message.keys() == {"type", "data"}):
        return message.get("kwargs") or message.get("data") or message
    return message


def is_response_item(value: object) -> bool:
    """Whether this is an item of the Responses API other than a message."""
    if isinstance(value, str) or kind_of(value) in ("", "message", "text") or role_of(value):
        return False
    return member(value, "content") is None or is_reasoning(value)


def content_of(message: object) -> Any:
    return first_member(message, "parts", "content")


def blocks_of(message: object) -> Sequence[Any]:
    if is_response_item(message):
        return [message]
    content = content_of(message)
    return content if isinstance(content, list | tuple) else [content] if content else []
