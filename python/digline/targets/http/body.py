"""Decoding the body of a reply: JSON, plain text, or a stream of events or JSON lines."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple, Self

import httpx2

from digline.core.messages import first_member, member
from digline.core.output import ChatTemplate, Result
from digline.core.replies import UnusableReply, raise_reported_error, read_completion
from digline.core.streams import Stream, raise_error_event
from digline.targets.http.reply import CHAT_CONTENT, Reply, Shape, walk


def read_reply(
    received: httpx2.Response,
    host: str,
    stream_end: str | None,
    pieces: Mapping[str, str],
    whole: bool,
) -> Reply:
    """What was received, as its type says. Only the `whole` of a reply can be plain text."""
    kind = received.headers.get("content-type", "").partition(";")[0].strip().lower()
    body = received.content
    try:
        if kind in _JSON_LINES:
            return StreamedReply(_json_lines(body.decode("utf-8-sig")), host, stream_end, pieces)
        if kind == "text/event-stream" or _LOOKS_LIKE_EVENTS.match(body):
            events = _server_sent_events(body.decode("utf-8-sig"), stream_end == _EOF)
            return StreamedReply(events, host, stream_end, pieces)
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

    def __init__(
        self, events: list[Event], host: str, end: str | None, pieces: Mapping[str, str]
    ) -> None:
        stream = Stream()
        for event in events:
            event.raise_error()
            if isinstance(event.value, dict):
                stream.add(event.value)
            elif event.data.strip() == "[DONE]":
                stream.done()
        super().__init__(stream.reply() if stream.is_known else None, host)
        self._events, self._pieces = events, pieces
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
        if "delta" in path.split(".") and not re.fullmatch(CHAT_CONTENT, _unstreamed(path)):
            return Result(template.answer_of(read_completion(self._root)), None, {})
        return super().answer(_unstreamed(path), variables, template)

    def _find(self, path: str, shape: Shape) -> Any:
        if self._root is not None:
            with suppress(ValueError):
                return walk(self._root, _unstreamed(path))
        found = self._values(path)
        if shape == "output":
            found = self._of_the_answer(found, path.partition(".")[0])
        else:
            found = {at: v.value if isinstance(v, Event) else v for at, v in found.items()}
        if not found:
            way_out = ": send [] where there is nothing to list" if shape == "list" else ""
            raise ValueError(f"no event has a value there{way_out}")
        if shape == "list":
            if not any(isinstance(value, list) for value in found.values()):
                return list(found.values())
            lists = {at: v if isinstance(v, list) else [v] for at, v in found.items()}
            return self._joined(lists, path)
        if shape == "output" and all(isinstance(value, str) for value in found.values()):
            return self._joined(found, path)
        return found[max(found)]

    def _values(self, path: str) -> dict[int, Any]:
        """Each value at the path, by its event's position. With no keys, that is the event."""
        name, _, rest = path.partition(".")
        for inner, only in ((path, None), (rest, name)):
            found = {}
            for position, event in enumerate(self._events):
                with suppress(ValueError):
                    if only in (None, event.name):
                        found[position] = walk(event.value, inner) if inner else event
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

    def _joined(self, found: dict[int, Any], path: str) -> Any:
        """Pieces of a text or a list as one. Some servers repeat all that they have sent so far."""
        found = {at: piece for at, piece in found.items() if piece} or dict([found.popitem()])
        *earlier, last = pieces = list(found.values())
        *earlier_names, name = names = [self._events[at].name for at in found]
        how = self._pieces.get(path)
        # An end event may give the whole again, or the last token, which may equal the first.
        may_be_whole = name not in earlier_names or (how is None and len(earlier) > 1)
        if max(found) in self._ends and (
            how == "cumulative" or (may_be_whole and _repeats_all(pieces))
        ):
            return last
        if len(set(names)) > 1 and isinstance(last, str):
            raise ValueError(
                f"the events {sorted(set(names))} all have text there: "
                "put one's name before the path"
            )
        if how is None and _grows_by_words(pieces):
            how = "cumulative"
        if how is None and (_repeats_all(pieces) or _may_be_cumulative(pieces)):
            raise ValueError(
                "the stream's pieces repeat earlier ones, so each may be new or be all so far. Set "
                f'stream_pieces to map {json.dumps(path)} to "delta" (join them) or "cumulative" '
                "(take the last)"
            )
        return last if how == "cumulative" else _concatenated(pieces)


def _repeats_all(pieces: list[Any]) -> bool:
    """Whether the last piece is the others together, but for the white space around a text."""
    if len(pieces) < 2:
        return False
    whole, last = _concatenated(pieces[:-1]), pieces[-1]
    return bool(whole.strip() == last.strip() if isinstance(last, str) else whole == last)


def _may_be_cumulative(pieces: list[Any]) -> bool:
    """Whether each piece begins with the one before, or most extend it: some may be revised."""
    pairs = list(pairwise(pieces))
    revised = sum(later[: len(sooner)] != sooner for sooner, later in pairs)
    same = sum(later == sooner for sooner, later in pairs)
    return bool(pairs) and (not revised or len(pairs) - revised - same > revised)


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


def _grows_by_words(pieces: list[Any]) -> bool:
    """Whether each text begins with the one before, to ever more words. No tokens do that."""
    if not isinstance(pieces[-1], str) or not all(b.startswith(a) for a, b in pairwise(pieces)):
        return False
    return len({len(piece.split()) for piece in pieces}) >= 3
