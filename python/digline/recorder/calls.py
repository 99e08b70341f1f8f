"""One call through a wrapped client during a run: its reply as it arrives, its steps and its cost.

The request is sent as it is. The reply is copied as the application reads it, and parsed later.
"""

import json
import re
import time
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Iterable,
    Iterator,
    Sequence,
)
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import cache
from importlib import import_module
from inspect import isawaitable
from io import BytesIO
from typing import Any

from digline.core.messages import member
from digline.core.replies import (
    Completion,
    UnusableReply,
    chat_completion,
    read_completion,
    usage_in,
)
from digline.core.steps import Step
from digline.core.streams import Stream
from digline.core.usage import Usage
from digline.run.engine.billing import Call
from digline.run.engine.failures import failure_of
from digline.run.engine.recording import Outcome, Request, record, request_of
from digline.targets.model import endpoint_host
from digline.targets.pricing import Pricing

_OWN_HOSTS = r"api\.openai\.com|api\.anthropic\.com|bedrock-runtime\.[\w-]+\.amazonaws\.com"
_TO_GET_COUNTS = (
    "read a stream to its end, and ask a streamed chat completion for them with "
    'stream_options={"include_usage": True}'
)


def observed(
    client: Any, sdk: str, send: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """What the SDK's `send` returns or raises, with the call given to its case."""
    if (request := request_of(sdk, args, kwargs)) is None:
        return send(*args, **kwargs)
    record(call := SdkCall(client, sdk, request))
    options = kwargs.get("options") or next(iter(args[1:]), None)
    if callable(parser := getattr(options, "post_parser", None)) and not kwargs.get("stream"):
        # `parse` raises for a reply that was cut short or is invalid, and that is billed too.
        options.post_parser = lambda reply: parser(call.take_reply(reply))  # type: ignore[union-attr]
    try:
        result = send(*args, **kwargs)
    except BaseException as error:
        call.fail(error)
        raise
    return _when_awaited(call, result) if isawaitable(result) else call.receive(result)


async def _when_awaited(call: "SdkCall", result: Awaitable[Any]) -> Any:
    try:
        return call.receive(await result)
    except BaseException as error:
        call.fail(error)
        raise


class SdkCall:
    """A call of OpenAI's, Anthropic's or Bedrock's SDK. It raises nothing into the application."""

    def __init__(self, client: Any, sdk: str, request: Request) -> None:
        sent = request.body.get("messages") or request.body.get("input")
        self.messages: Sequence[object] = list(sent) if isinstance(sent, list | tuple) else []
        self._client, self._sdk, self._request = client, sdk, request
        self._provider = "bedrock" if "Bedrock" in type(client).__name__ else sdk
        self._started = self._last_read_at = time.perf_counter()
        self._error: BaseException | None = None
        self._has_returned = False
        # The reply is held in one of these forms.
        self._reply: Any = None
        self._response: Any = None
        self._chunks: list[bytes] = []
        self._events: list[Any] | None = None
        self._counts: object = None

    @property
    def has_ended(self) -> bool:
        if self._events is not None and self._counts is None:
            return False
        return self._has_returned and (self._response is None or self._response.is_closed)

    def fail(self, error: BaseException) -> None:
        self._error, self._has_returned, self._last_read_at = error, True, time.perf_counter()

    def take_reply(self, reply: Any) -> Any:
        """Keep a copy, since the application may edit its own."""
        if self._reply is None and self._response is None:
            with suppress(Exception):
                is_json = isinstance(reply, dict)
                self._reply = deepcopy(reply) if is_json else reply.model_dump(warnings=False)
        return reply

    def receive(self, result: Any) -> Any:
        """Take note of what the SDK is about to return."""
        self._last_read_at = time.perf_counter()
        with suppress(Exception):  # Then the reply counts as unreadable.
            if self._sdk == "bedrock":
                self._watch_bedrock(result)
            elif isinstance(result, dict) or hasattr(result, "model_dump"):
                self.take_reply(result)
            else:  # A stream, or a raw response.
                self._watch(getattr(result, "http_response", getattr(result, "response", result)))
        self._has_returned = True
        return result

    def _watch(self, response: Any) -> None:
        """Copy the body of an httpx response. Each way of reading it goes through these two."""
        read, read_async = response.iter_bytes, response.aiter_bytes
        self._response = response
        if response.is_closed:
            self._chunks = [response.content]
            return

        def iter_bytes(*args: Any, **kwargs: Any) -> Iterator[bytes]:
            is_first = not self._chunks
            for chunk in read(*args, **kwargs):
                yield self._copy(self._chunks, chunk) if is_first else chunk

        async def aiter_bytes(*args: Any, **kwargs: Any) -> AsyncIterator[bytes]:
            is_first = not self._chunks
            async for chunk in read_async(*args, **kwargs):
                yield self._copy(self._chunks, chunk) if is_first else chunk

        response.iter_bytes, response.aiter_bytes = iter_bytes, aiter_bytes

    def _copy(self, pieces: list[Any], piece: Any) -> Any:
        pieces.append(piece)
        self._last_read_at = time.perf_counter()
        return piece

    def _watch_bedrock(self, result: dict[str, Any]) -> None:
        from botocore.eventstream import EventStream
        from botocore.response import StreamingBody

        body = result.get("stream", result.get("body"))
        if body is None:
            self.take_reply(result)
        elif type(body) is EventStream:
            parse, events = body._parse_event, list[Any]()
            body._parse_event = lambda event: self._copy_event(events, parse(event))
            self._events = events
        elif type(body) is StreamingBody:
            headers = result["ResponseMetadata"]["HTTPHeaders"]
            self._counts = {
                f"{side}_tokens": headers.get(f"x-amzn-bedrock-{side}-token-count")
                for side in ("input", "output")
            }
            # botocore raises for a body that is short, when the application comes to read it.
            result["body"] = StreamingBody(BytesIO(), 1)
            data = self._copy([], body.read())
            result["body"] = StreamingBody(BytesIO(data), len(data))
            self._reply = json.loads(data)

    def _copy_event(self, events: list[Any], event: Any) -> Any:
        with suppress(Exception):
            chunk = member(event, "chunk", "bytes")
            inner = self._copy(events, json.loads(chunk) if chunk else event)
            if counts := inner.get("amazon-bedrock-invocationMetrics"):
                self._counts = {
                    f"{s}_tokens": counts[f"{s}TokenCount"] for s in ("input", "output")
                }
            self._counts = member(inner, "metadata", "usage") or self._counts
        return event

    def outcome(self) -> Outcome:
        ended = self._last_read_at if self._has_returned else time.perf_counter()
        latency_ms, request = (ended - self._started) * 1000, self._request
        if self._error is not None and self._reply is None:
            failure = failure_of(self._error)
            if isinstance(self._error, Exception) and not failure.may_be_billed:
                return Outcome(Call(None, 0.0), latency_ms)
            bill = Call(None, None, unpriced="a call timed out, or was cancelled")
            return Outcome(bill, latency_ms, unknown=self._unseen_tools(bill.unpriced))
        if request.kind != "chat":
            why = f"the recorder does not read the replies of {request.route}"
            unknown = why if request.kind == "agent" else None
            return Outcome(Call(None, None, unpriced=why), latency_ms, unknown=unknown)
        try:
            return self._read(latency_ms)
        except Exception:
            why = "a reply could not be read"
            if not self._has_returned:
                why = "a call was still in flight when the target answered"
            bill = self._bill(None, None) if self._counts else Call(None, None, unpriced=why)
            unknown = why if request.offers_tools else None
            return Outcome(bill, latency_ms, [Step("model")], self._config(None), unknown)

    def _unseen_tools(self, why: str | None) -> str | None:
        hosted = self._request.offers_hosted_tools
        return f"{why}, and the provider may have run tools in it" if hosted else None

    def _read(self, latency_ms: float) -> Outcome:
        if (events := self._streamed()) is None:
            reply = json.loads(b"".join(self._chunks)) if self._reply is None else self._reply
            if member(reply, "status") in ("queued", "in_progress"):
                raise UnusableReply("the reply is being made in the background")
        else:
            stream = Stream()
            for event in events:
                stream.add(event)
            if not stream.is_known and self._counts:
                raise UnusableReply("the events are of an unknown API")
            if not stream.ended:
                return self._cut_short(stream, latency_ms)
            reply = stream.reply()
        completion = _with_all_choices(reply)
        bill, config = self._bill(reply, completion.model), self._config(completion.model)
        return Outcome(bill, latency_ms, completion.steps(), config)

    def _streamed(self) -> Iterable[Any] | None:
        """The events that have come, if the reply is a stream."""
        if self._response is None:
            return self._events and list(self._events)
        if self._response.num_bytes_downloaded and not self._chunks:
            raise UnusableReply("the application read the raw bytes")
        content_type = self._response.headers.get("content-type", "")
        if "amazon.eventstream" in content_type:
            decoder = self._client._make_sse_decoder()
        elif "event-stream" in content_type or self._request.body.get("stream"):
            decoder = import_module(f"{self._sdk}._streaming").SSEDecoder()
        else:
            return None
        events = []
        for event in decoder.iter_bytes(iter(list(self._chunks))):
            with suppress(ValueError):  # `[DONE]`, or the half of one.
                events.append(event.json())
        return events

    def _cut_short(self, stream: Stream, latency_ms: float) -> Outcome:
        """The application can only have run the tools that it was sent, and those are known."""
        reply = stream.so_far()
        completion = _with_all_choices(reply) if reply else Completion("", None)
        steps = replace(completion, finish=None).steps()
        bill, config = self._bill(None, completion.model), self._config(completion.model)
        unknown = self._unseen_tools("a stream was not read to its end")
        return Outcome(bill, latency_ms, steps, config, unknown)

    def _bill(self, reply: Any, answered_as: str | None) -> Call:
        # A deployment's name or an alias says less of the price than the reply does.
        names = [name for name in (answered_as, self._request.model) if name]
        names += [name.rpartition("/")[2] for name in names if name.startswith("arn:")]
        lists = [self._client._digline_pricing, _list_prices(self._provider, self._region())]
        found = ((each, name) for each in lists if each for name in names if each.knows(name))
        pricing, model = next(found, (None, _public(self._request.model)))
        if pricing is None:
            why = (
                f"no price is known for the model {model!r}: give recorder.wrap "
                f"pricing=free({model!r}) or "
                f"pricing=Pricing({{}}).override({model!r}, ModelPrice(input, output))"
            )
            return Call(self._usage(reply), None, unpriced=why)
        has_rate = pricing.per_model[model].cache_write_per_mtok is not None
        usage = self._usage(reply, cache_writes=has_rate)
        if lack := pricing.why_unpriced(model, usage):
            return Call(usage, None, unpriced=lack if usage else f"{lack}: {_TO_GET_COUNTS}")
        return Call(usage, pricing.cost(model, usage) if usage else 0.0)

    def _usage(self, reply: Any, *, cache_writes: bool = False) -> Usage | None:
        return usage_in(reply, cache_writes=cache_writes) or usage_in({"usage": self._counts})

    def _region(self) -> str | None:
        client = self._client
        return member(client, "meta", "region_name") or getattr(client, "aws_region", None)

    def _config(self, answered_as: str | None) -> dict[str, str]:
        url = member(self._client, "meta", "endpoint_url") or self._client.base_url
        host = endpoint_host(str(url)) or ""
        config = {
            "provider": self._provider,
            "model": _public(self._request.model or answered_as or "unknown"),
            "resolved_model": _public(answered_as or ""),
            # Redaction goes by it: behind a team's own endpoint, `resolved_model` is private.
            "base_url": "" if re.fullmatch(_OWN_HOSTS, host) else host,
            "region": self._region() if self._provider == "bedrock" else "",
        }
        return {name: value for name, value in config.items() if value}


def _with_all_choices(reply: Any) -> Completion:
    """The reply, with the tool calls of each choice: the application may act on any."""
    completion = read_completion(reply)
    more = range(1, len(member(reply, "choices") or ()))
    choices = [completion, *(chat_completion(reply, None, position) for position in more)]
    calls = tuple(call for choice in choices for call in choice.tool_calls or ())
    return replace(completion, tools=tuple(call.tool for call in calls), tool_calls=calls)


def _public(model: str) -> str:
    """A model's name without the account number of an ARN, and short enough to store."""
    return re.sub(r"(?<=:)\d{12}(?=:)", "<account>", model)[:200]


@cache
def _list_prices(provider: str, region: str | None) -> Pricing:
    package = import_module(f"digline_{provider}")
    if provider == "bedrock":
        pricing: Pricing = package.bedrock_pricing(region or "")
    else:
        pricing = getattr(package, f"{provider.upper()}_PRICING")
    return pricing
