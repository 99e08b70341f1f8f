"""A streamed reply, put together from its events as the unstreamed call would have given it."""

import json
from collections import defaultdict
from typing import Any

from digline.core.messages import kind_of, member, text_of
from digline.core.replies import UnusableReply, raise_reported_error

_STARTS = ("message_start", "response.created")
_RESPONSE_ENDS = ("response.completed", "response.incomplete", "response.failed")
_CONVERSE_EVENTS = ("messageStart", "contentBlockStart", "contentBlockDelta", "messageStop")


class Stream:
    """Takes the events of chat completions, Responses, Anthropic's Messages or ConverseStream.

    An event is the SDK's object or its JSON. Those of any other kind are passed over.
    """

    def __init__(self) -> None:
        self._api: _Chat | _Responses | _Messages | _Converse | None = None
        self._error: UnusableReply | None = None

    @property
    def is_known(self) -> bool:
        """Whether any event was of one of these APIs."""
        return self._api is not None

    @property
    def ended(self) -> bool:
        """Whether the model's last event has come. Its token counts may still follow."""
        return self._api is not None and self._api.ended

    def add(self, event: object) -> None:
        """Take the next event. What is wrong with it is raised by `reply`."""
        try:
            raise_error_event(event)
            if self._api is None:
                self._api = _api_of(event)
            elif self._api.ended and (kind_of(event) in _STARTS or member(event, "messageStart")):
                raise UnusableReply("the stream holds several replies of a model: send only one")
            if self._api is not None:
                self._api.add(event)
        except UnusableReply as error:
            self._error = self._error or error
        except (TypeError, ValueError, LookupError, AttributeError) as error:
            self._error = self._error or UnusableReply(f"an event cannot be read: {error!r}")

    def done(self) -> None:
        """Take `[DONE]`, which ends a chat completion even if it gave no `finish_reason`."""
        if isinstance(self._api, _Chat):
            self._api.done = True

    def reply(self) -> Any:
        """The whole reply. Raises `UnusableReply` if the stream was cut, or carried an error."""
        if self._error:
            raise self._error
        if self._api is None or not self._api.ended:
            raise UnusableReply("the stream was cut before the reply ended")
        return self._api.reply()

    def so_far(self) -> Any:
        """As much of the reply as has come, whatever followed. None if that is nothing."""
        return self._api and self._api.reply()


def raise_error_event(event: object) -> None:
    """Raise `UnusableReply` for an event that reports an error."""
    raise_reported_error(event)
    if kind_of(event).lower() in ("error", "run_error"):
        raise_reported_error({"error": event})
    for key in event if isinstance(event, dict) else ():
        if key.endswith("Exception"):  # ConverseStream's
            raise_reported_error({"error": {"type": key, "message": member(event, key, "message")}})


def _api_of(event: object) -> "_Chat | _Responses | _Messages | _Converse | None":
    kind, choices = kind_of(event), member(event, "choices")
    if isinstance(choices, list) and any(member(each, "delta") is not None for each in choices):
        return _Chat()
    if kind.startswith("response."):
        return _Responses()
    if kind == "message_start" and member(event, "message") is not None:
        return _Messages()
    return _Converse() if any(member(event, key) for key in _CONVERSE_EVENTS) else None


def _as_json(value: Any) -> dict[str, Any]:
    if value is None or isinstance(value, dict):
        return dict(value or {})
    return dict(value.model_dump(warnings=False) if hasattr(value, "model_dump") else vars(value))


def _reported(value: object) -> dict[str, Any]:
    return {key: each for key, each in _as_json(value).items() if each is not None}


def _input(pieces: list[str], otherwise: object) -> object:
    """A call's arguments. Those that the token limit cut stay text, which no check can match."""
    text = "".join(pieces)
    try:
        return json.loads(text) if text.strip() else otherwise
    except (ValueError, RecursionError):
        return text


class _Choice:
    def __init__(self) -> None:
        self.finish: str | None = None
        self._texts: dict[str, list[str]] = defaultdict(list)
        self._calls: list[dict[str, Any]] = []
        self._open: dict[object, dict[str, Any]] = {}

    def add(self, choice: object) -> None:
        raise_reported_error(choice)
        self.finish = member(choice, "finish_reason") or self.finish
        delta = member(choice, "delta")
        for key in ("content", "refusal", "reasoning_content", "reasoning"):
            if piece := member(delta, key):
                self._texts[key].append(text_of(piece))
        legacy = member(delta, "function_call")
        for part in member(delta, "tool_calls") or ([{"function": legacy}] if legacy else ()):
            self._add_to_call(part)

    def _add_to_call(self, part: object) -> None:
        kind = "custom" if member(part, "custom") else "function"
        index, call_id, name = member(part, "index"), member(part, "id"), member(part, kind, "name")
        call = self._open.get(index)
        if call and name and _continues_name(call, call_id, name):
            call["name"] += name
        # Gemini gives all calls one index. A second name, with no sign that it is the same call's,
        # begins another.
        elif call is None or (name and call["name"] and not (call_id and call_id == call["id"])):
            call = self._open[index] = {"id": None, "kind": kind, "name": None, "pieces": []}
            self._calls.append(call)
        call["id"], call["name"] = call["id"] or call_id, call["name"] or name
        piece = member(part, kind, "arguments") or member(part, kind, "input") or ""
        call["pieces"].append(piece if isinstance(piece, str) else json.dumps(piece))

    def whole(self) -> dict[str, Any]:
        message: dict[str, Any] = {"role": "assistant", "content": None, "tool_calls": []}
        message |= {key: "".join(pieces) for key, pieces in self._texts.items()}
        for call in self._calls:
            kind = call["kind"]
            given = {"input" if kind == "custom" else "arguments": "".join(call["pieces"])}
            whole = {"id": call["id"], "type": kind, kind: {"name": call["name"], **given}}
            message["tool_calls"].append(whole)
        return {"message": message, "finish_reason": self.finish}


def _continues_name(call: dict[str, Any], call_id: object, name: str) -> bool:
    """Whether `name` is the next piece of the call's name, as OpenAI's SDK would take it."""
    is_same_call = call["id"] and (call_id or call["id"]) == call["id"]
    return bool(is_same_call and call["name"] not in (None, name) and not any(call["pieces"]))


class _Chat:
    def __init__(self) -> None:
        self._facts: dict[str, Any] = {}
        self._choices: dict[int, _Choice] = defaultdict(_Choice)
        self.done = False

    @property
    def ended(self) -> bool:
        return self.done or all(choice.finish for choice in self._choices.values())

    def add(self, event: object) -> None:
        for key in ("model", "system_fingerprint", "usage"):
            if value := member(event, key):
                self._facts[key] = value
        for choice in member(event, "choices") or ():
            self._choices[member(choice, "index") or 0].add(choice)

    def reply(self) -> dict[str, Any]:
        choices = [self._choices[index].whole() for index in sorted(self._choices)]
        return {**self._facts, "choices": choices}


class _Responses:
    def __init__(self) -> None:
        self.ended = False
        self._response: Any = None
        self._items: dict[int, Any] = {}

    def add(self, event: object) -> None:
        if kind_of(event) in _RESPONSE_ENDS:  # It repeats all that came before.
            self._response, self.ended = member(event, "response"), True
            raise_reported_error(self._response)
        elif kind_of(event) in ("response.output_item.added", "response.output_item.done"):
            self._items[member(event, "output_index")] = member(event, "item")

    def reply(self) -> Any:
        return self._response if self.ended else {"output": list(self._items.values())}


class _Messages:
    def __init__(self) -> None:
        self.ended = False
        self._message: dict[str, Any] = {}
        self._blocks: dict[int, dict[str, Any]] = {}
        self._pieces: dict[int, list[str]] = defaultdict(list)

    def add(self, event: object) -> None:
        kind, index = kind_of(event), member(event, "index")
        if kind == "message_start":
            self._message = _as_json(member(event, "message"))
        elif kind == "content_block_start":
            self._blocks[index] = _as_json(member(event, "content_block"))
        elif kind == "content_block_delta":
            delta = member(event, "delta")
            self._blocks.setdefault(index, {"type": "text"})
            self._pieces[index].append(member(delta, "text") or member(delta, "partial_json") or "")
        elif kind == "message_delta":
            usage = _reported(self._message.get("usage")) | _reported(member(event, "usage"))
            self._message |= {**_reported(member(event, "delta")), "usage": usage}
            self.ended = bool(self._message.get("stop_reason"))
        elif kind == "message_stop":
            self.ended = True

    def reply(self) -> dict[str, Any]:
        content = []
        for index, block in self._blocks.items():
            pieces = self._pieces[index]
            if block.get("type") == "text":
                block = block | {"text": (block.get("text") or "") + "".join(pieces)}
            elif pieces and "input" in block:
                block = block | {"input": _input(pieces, block["input"])}
            content.append(block)
        return self._message | {"role": "assistant", "content": content}


class _Converse:
    def __init__(self) -> None:
        self.ended = False
        self._facts: dict[str, Any] = {}
        self._uses: dict[int, dict[str, Any]] = {}
        self._pieces: dict[int, list[str]] = defaultdict(list)

    def add(self, event: object) -> None:
        if use := member(event, "contentBlockStart", "start", "toolUse"):
            index = member(event, "contentBlockStart", "contentBlockIndex")
            self._uses[index], self._pieces[index] = use, []
        elif change := member(event, "contentBlockDelta"):
            delta = member(change, "delta")
            if piece := member(delta, "text") or member(delta, "toolUse", "input"):
                self._pieces[member(change, "contentBlockIndex")].append(piece)
        elif stop := member(event, "messageStop"):
            self._facts, self.ended = self._facts | stop, True
        elif metadata := member(event, "metadata"):
            self._facts |= metadata

    def reply(self) -> dict[str, Any]:
        content = [
            {"toolUse": self._uses[index] | {"input": _input(pieces, {})}}
            if index in self._uses
            else {"text": "".join(pieces)}
            for index, pieces in self._pieces.items()
        ]
        return self._facts | {"output": {"message": {"role": "assistant", "content": content}}}
