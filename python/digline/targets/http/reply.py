"""Finding an answer, and what it cost, in an application's reply: JSON, text or a stream."""

import json
import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import fields
from itertools import pairwise
from typing import Any, Literal, NamedTuple, Self, TypeAlias, TypeVar, cast, get_args

import httpx2

from digline.core.messages import (
    ToolCall,
    call_entries,
    first_member,
    is_conversation,
    member,
    read_call,
    role_of,
)
from digline.core.output import ChatTemplate, Result, read_result, trajectory_in
from digline.core.replies import (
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
from digline.core.streams import Stream, raise_error_event
from digline.core.usage import Usage
from digline.run.engine.billing import Call

T = TypeVar("T")
_Shape: TypeAlias = Literal["value", "list", "output"]
"""What is looked for, which decides how the events of a stream add up to it."""

_KINDS = {dict: "an object", list: "an array", str: "a string", bool: "a boolean"}
_CHAT_CONTENT = r"choices\.(\d+)\.message\.content"


def read_reply(
    received: httpx2.Response, host: str, stream_end: str | None, whole: bool
) -> "Reply":
    """What was received, as its type says. Only the `whole` of a reply can be plain text."""
    kind = received.headers.get("content-type", "").partition(";")[0].strip().lower()
    body = received.content
    try:
        if kind in _JSON_LINES:
            return StreamedReply(_json_lines(body.decode("utf-8-sig")), host, stream_end)
        if kind == "text/event-stream" or _LOOKS_LIKE_EVENTS.match(body):
            events = _server_sent_events(body.decode("utf-8-sig"), stream_end == _EOF)
            return StreamedReply(events, host, stream_end)
        if whole and "json" not in kind and (kind or not body.lstrip().startswith(b"{")):
            return Reply(_plain_text(body, kind, received.charset_encoding), host)
    except UnusableReply as error:
        raise UnusableReply(f"the reply from {host}: {error}", error.status_code) from None
    except (ValueError, LookupError) as error:
        raise ValueError(f"the reply from {host} cannot be read: {error}") from None
    try:
        return Reply(json.loads(body.decode("utf-8-sig")), host)
    except (ValueError, RecursionError) as error:
        way_out = '; for plain text, set output_path=""' if kind == "text/plain" else ""
        raise ValueError(f"the reply from {host} is not UTF-8 JSON: {error}{way_out}") from None


def _plain_text(body: bytes, kind: str, charset: str | None) -> str:
    if kind not in ("", "text/plain", "text/markdown"):  # HTML is a proxy's page, or a login.
        raise ValueError(f"it is {kind}, not text/plain, JSON or a stream")
    if not (text := body.decode(charset or "utf-8").removeprefix("\ufeff")).strip():
        raise ValueError("it is blank")
    return text


class Reply:
    """A reply's body. Whatever is missing from it, or of the wrong type, is a `ValueError`."""

    def __init__(self, root: Any, host: str) -> None:
        self._root = root
        self._host = host

    def read(self, path: str | None, convert: Callable[[Any], T]) -> T | None:
        """The value at a path that may not have been given."""
        return None if path is None else self.at(path, convert)

    def at(self, path: str, convert: Callable[[Any], T], shape: _Shape = "value") -> T:
        """The value at a path of keys and array positions, converted."""
        try:
            return convert(self._find(path, shape))
        except UnusableReply:
            raise
        except (ValueError, TypeError) as error:
            raise ValueError(f"the reply from {self._host}, at {path!r}: {error}") from None

    def _find(self, path: str, shape: _Shape) -> Any:
        return _walk(self._root, path)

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
        if self._root is not None and (chat := re.fullmatch(_CHAT_CONTENT, path)):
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
        # An object at a path is the structured output, even if it looks like a message.
        is_known = not isinstance(value, str) and (not path or isinstance(value, list))
        return (is_known and read_result(value, variables, template)) or Result(value, None, {})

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


# Streams.

_EOF = "EOF"
_JSON_LINES = ("application/x-ndjson", "application/ndjson", "application/jsonl")
# A stream that is sent under another type has a blank line after its first event.
_LOOKS_LIKE_EVENTS = re.compile(rb"(?:(?:event|id|retry|):.*\n\s*)*+(?:data:.*\n)++\r?\n")
_ENDS = re.compile(r"(?i)(?:(?:message|stream|run)[._-])?(?:done|end|finish(?:ed)?|completed?)")
_ERRORS = re.compile(r"(?i)(?:.*[._-])?(?:error|exception|abort(?:ed)?|failed|cancell?ed)")
_ENDINGS = ("finish_reason", "finishReason", "done_reason", "status")
_NO_ANSWER = re.compile(r"(?i)reason|think|thought|tool|status|progress|ping|heartbeat|source")


class Event(NamedTuple):
    """One event: its name or else its JSON's `type`, its data, and that as JSON or else as text."""

    name: str
    data: str
    value: Any

    @classmethod
    def read(cls, name: str, data: str) -> Self:
        try:
            value = json.loads(data)
        except (ValueError, RecursionError):
            value = data
        if name == "message" and isinstance(value, dict):
            name = str(value.get("type") or value.get("event") or name)
        return cls(name, data, value)

    def is_end(self, end: str | None) -> bool:
        if end not in (None, _EOF):
            return end in (self.name, self.data.strip())
        said = self.data.strip() in ("[DONE]", "[END]") or member(self.value, "done") is True
        return said or bool(_ENDS.fullmatch(self.name))

    def raise_error(self) -> None:
        """Raise `UnusableReply` if it reports a failure, other than a tool's."""
        if "tool" in self.name.lower() or "_call" in self.name:
            return
        raise_error_event(self.value)
        words = (self.name, str(first_member(self.value, *_ENDINGS)))
        if any(map(_ERRORS.fullmatch, words)) or self.data.startswith("[ERROR]"):
            raise_reported_error({"error": self.value or self.name})


def _server_sent_events(text: str, ends_at_eof: bool) -> list[Event]:
    if ends_at_eof and not re.search(r"(?:\r\n|\r|\n){2}\Z", text[-4:]):
        raise UnusableReply("the stream was cut in the middle of an event")
    # Servers often leave the blank line off their last event.
    whole = httpx2.Response(
        200,
        headers={"Content-Type": "text/event-stream"},
        content=f"{text}\n\n".encode(),
        request=httpx2.Request("POST", "/"),
    )
    return [Event.read(each.event, each.data) for each in httpx2.EventSource(whole, None)]


def _json_lines(text: str) -> list[Event]:
    return [Event.read("message", line) for line in text.split("\n") if line.strip()]


class StreamedReply(Reply):
    """A stream that reached its end without an error.

    That of a model's API is read as its unstreamed reply. In any other, a path is looked for in
    each event, and may begin with the name of the events to look in.
    """

    def __init__(self, events: list[Event], host: str, end: str | None) -> None:
        stream = Stream()
        for event in events:
            event.raise_error()
            if isinstance(event.value, dict):
                stream.add(event.value)
            elif event.data.strip() == "[DONE]":
                stream.done()
        super().__init__(stream.reply() if stream.is_known else None, host)
        self._events = events
        self._ends = {position for position, event in enumerate(events) if event.is_end(end)}
        self._last = len(events) if end == _EOF else max(self._ends, default=-1)
        if not stream.is_known and self._last < 0:
            raise UnusableReply(
                "the stream was cut: it has no end such as [DONE] (name yours in stream_end)"
            )
        # Among JSON events, one that cannot be read may have held a part of the answer.
        broken = [e for e in events if e.value is e.data and e.data.startswith('{"')]
        if broken and any(isinstance(event.value, dict) for event in events):
            raise UnusableReply(f"an event of the stream is not JSON: {broken[0].data[:80]}")

    def answer(self, path: str, variables: Mapping[str, object], template: ChatTemplate) -> Result:
        if self._root is None:
            return super().answer(path, variables, template)
        # A path into the events, such as `delta.text`, means the model's text.
        if "delta" in path.split(".") and not re.fullmatch(_CHAT_CONTENT, _unstreamed(path)):
            return Result(template.answer_of(read_completion(self._root)), None, {})
        return super().answer(_unstreamed(path), variables, template)

    def _find(self, path: str, shape: _Shape) -> Any:
        if self._root is not None:
            with suppress(ValueError):
                return _walk(self._root, _unstreamed(path))
        found = self._values(path)
        if shape == "output":
            found = self._of_the_answer(found, path.partition(".")[0])
        else:
            found = {at: v.value if isinstance(v, Event) else v for at, v in found.items()}
        if not found:
            raise ValueError("no event has a value there")
        if shape == "list":
            return self._joined({at: v if isinstance(v, list) else [v] for at, v in found.items()})
        if shape == "output" and all(isinstance(value, str) for value in found.values()):
            return self._joined(found)
        return found[max(found)]

    def _values(self, path: str) -> dict[int, Any]:
        """Each value at the path, by its event's position. With no keys, that is the event."""
        name, _, rest = path.partition(".")
        for inner, only in ((path, None), (rest, name)):
            found = {}
            for position, event in enumerate(self._events):
                with suppress(ValueError):
                    if only in (None, event.name):
                        found[position] = _walk(event.value, inner) if inner else event
            if found := {at: value for at, value in found.items() if value is not None}:
                return found
        return {}

    def _of_the_answer(self, found: dict[int, Any], asked: str) -> dict[int, Any]:
        """The pieces of the answer, without those of reasoning, progress and the like."""
        events = self._events
        found = {
            at: value
            for at, value in found.items()
            if events[at].name == asked
            or not (
                _NO_ANSWER.search(events[at].name) or (value is events[at] and at in self._ends)
            )
        }
        if max(found, default=0) > self._last:
            raise UnusableReply(f"the stream from {self._host} went on after an end, and was cut")
        if all(isinstance(value, Event) for value in found.values()):
            found = _texts(found)
        return found

    def _joined(self, found: dict[int, Any]) -> Any:
        """Pieces of a text or a list as one. Some servers repeat all that they have sent so far."""
        found = {at: piece for at, piece in found.items() if piece} or found
        *earlier, last = pieces = list(found.values())
        if max(found) in self._ends and earlier and _concatenated(earlier) == last:
            return last
        names = sorted({self._events[at].name for at in found})
        if len(names) > 1 and isinstance(last, str):
            raise ValueError(
                f"the events {names} all have text there: put one's name before the path"
            )
        grows = all(later[: len(sooner)] == sooner for sooner, later in pairwise(pieces))
        is_repeated = len(pieces) > 2 and grows and len(last) > len(pieces[0])
        return last if is_repeated else _concatenated(pieces)


def _texts(found: dict[int, Event]) -> dict[int, str]:
    """The events' data as text, decoded if each is a JSON string."""
    events = found.values()
    if any(event.value and isinstance(event.value, dict) for event in events):
        raise ValueError("the events are JSON: set output_path to the place of their text")
    are_quoted = all(isinstance(e.value, str) and e.value is not e.data for e in events)
    return {at: event.value if are_quoted else event.data for at, event in found.items()}


def _concatenated(pieces: list[Any]) -> Any:
    return "".join(pieces) if isinstance(pieces[0], str) else [x for each in pieces for x in each]


def _unstreamed(path: str) -> str:
    return re.sub(r"^(choices\.\d+)\.delta\b", r"\1.message", path)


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


def _walk(value: Any, path: str) -> Any:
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
