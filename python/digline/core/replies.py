"""Reading a model's replies: their text, their token counts and why they ended.

They may be in the shapes of OpenAI (chat completions and Responses), Anthropic, Bedrock's Converse,
LangChain and pydantic-ai, as the library's object or as its JSON. None of these is imported.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import field, replace
from typing import Any

from digline._startup import frozen
from digline.core.inputs import Finish
from digline.core.messages import (
    ToolCall,
    blocks_of,
    calls_of,
    content_of,
    first_member,
    is_call,
    is_reasoning,
    is_response_item,
    is_result,
    kind_of,
    member,
    results_in,
    role_of,
    text_of,
    unwrapped,
)
from digline.core.steps import Step, answered, steps_metadata, with_results
from digline.core.usage import Usage, total_usage


@frozen
class Completion:
    """A reply's text and tokens, and whatever else the provider said. None is not reported.

    `unpriced` says why the reply's tokens must not be priced, as when some were not counted.
    `has_reasoning` says that reasoning came beside the text, in a field or a block of its own.
    """

    text: str
    usage: Usage | None
    finish: Finish | None = None
    finish_raw: str | None = None
    tools: tuple[str | None, ...] | None = None
    model: str | None = None
    fingerprint: str | None = None
    tool_calls: tuple[ToolCall, ...] | None = None
    unpriced: str | None = None
    has_reasoning: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        if self.tool_calls is None:
            return
        if self.tools is None or list(self.tools) != [call.tool for call in self.tool_calls]:
            raise ValueError("tool_calls must name the same tools as `tools`, in the same order")

    def steps(self) -> list[Step]:
        """One model step, and then a tool step for each call."""
        calls = self.tool_calls or ()
        return [Step("model", self.finish), *(Step("tool", None, call) for call in calls)]

    def as_metadata(self) -> dict[str, object]:
        """What was reported beside the text and the tokens, as a response's metadata."""
        facts = {
            "finish": self.finish,
            "finish_raw": self.finish_raw,
            "tools": None if self.tools is None else list(self.tools),
            **({} if self.tool_calls is None else steps_metadata(self.steps())),
            "resolved_model": self.model,
            "fingerprint": self.fingerprint,
        }
        return {name: fact for name, fact in facts.items() if fact is not None}


class UnusableReply(ValueError):
    """A reply with a successful status that reports an error, or that cannot be read.

    `status_code` is the HTTP status that its error stands for, and `usage` what it still counted.
    """

    def __init__(
        self, message: str, status_code: int | None = None, usage: Usage | None = None
    ) -> None:
        super().__init__(message)
        self.status_code = status_code
        self.usage = usage

    @property
    def is_billed(self) -> bool:
        """An error's code without token counts stands for an error status, which is free."""
        return self.usage is not None or self.status_code is None


_STATUS_OF_WORDS = {
    "rate_limit|insufficient_quota|resource_exhausted": 429,
    "server_error|api_error|internal|overloaded|unavailable|timeout": 503,
    "invalid_api_key|authentication": 401,
    "model_not_found": 404,
}


def raise_reported_error(holder: Any) -> None:
    """Raise the `error` that a gateway has put in a reply, having already sent status 200."""
    if not (error := member(holder, "error")):
        return
    codes = [str(member(error, name)).lower() for name in ("code", "status", "type")]
    statuses = [int(code) for code in codes if re.fullmatch(r"[45]\d\d", code)]
    statuses += [n for words, n in _STATUS_OF_WORDS.items() if re.search(words, " ".join(codes))]
    raise UnusableReply(f"the reply reports an error: {error}", next(iter(statuses), None))


# Token counts.

_INPUT = ("prompt_tokens", "input_tokens", "inputTokens")
_OUTPUT = ("completion_tokens", "output_tokens", "outputTokens")
_THINKING = (
    "completion_tokens_details.reasoning_tokens",
    "output_tokens_details.reasoning_tokens",
    "output_tokens_details.thinking_tokens",
    "output_token_details.reasoning",
    "output_reasoning_tokens",
    "reasoning_tokens",
    "thinking_tokens",
)
# OpenAI, LangChain and pydantic-ai count the cache's tokens in the input.
_READ_WITHIN = (
    "prompt_tokens_details.cached_tokens",
    "input_tokens_details.cached_tokens",
    "input_token_details.cache_read",
    "prompt_cache_hit_tokens",
    "cached_tokens",
    "cache_read_tokens",
)
_WRITTEN_WITHIN = (
    "prompt_tokens_details.cache_write_tokens",
    "input_tokens_details.cache_write_tokens",
    "input_token_details.cache_creation",
    "cache_write_tokens",
)
# Anthropic, Bedrock and digline count them beside it.
_READ_BESIDE = ("cache_read_input_tokens", "cacheReadInputTokens", "cache_read_tokens")
_WRITTEN_BESIDE = ("cache_creation_input_tokens", "cacheWriteInputTokens", "cache_write_tokens")
_COUNTS_WITHIN = ("prompt_tokens", "input_tokens_details", "input_token_details", "details")


def read_usage(usage: object, *, cache_writes: bool = True) -> Usage | None:
    """Token counts, or the sum of a list of them. None if there are none, or only zeros.

    Without `cache_writes`, writes to the cache that are counted in the input stay there.
    """
    if isinstance(usage, Usage):
        return usage
    if isinstance(usage, list | tuple):
        return total_usage(read_usage(each, cache_writes=cache_writes) for each in usage)

    def tokens(*paths: str) -> int | None:
        if (found := first_member(usage, *paths)) is None:
            return None
        with suppress(TypeError, ValueError, OverflowError):
            if 0 <= int(found) == float(found):
                return int(found)
        raise ValueError(f"a count of tokens is {found!r}, not a whole number")

    prompt, output, total = tokens(*_INPUT), tokens(*_OUTPUT), tokens("total_tokens")
    if prompt is None or (output is None and total is None):
        return None
    output, thinking = output or 0, tokens(*_THINKING)
    if first_member(usage, *_COUNTS_WITHIN) is None:
        read, written = tokens(*_READ_BESIDE) or 0, tokens(*_WRITTEN_BESIDE) or 0
        prompt += read + written
    else:
        read = tokens(*_READ_WITHIN) or 0
        written = (tokens(*_WRITTEN_WITHIN) or 0) if cache_writes else 0
    if not (prompt or output):  # Zeros are how some servers leave the counts out.
        return None
    # OpenAI counts reasoning in the completion. Gemini and xAI count it only in the total.
    apart = max(0, (total or 0) - prompt - output)
    if thinking and thinking > output + apart:
        apart = thinking
    fresh = max(0, prompt - read - written)
    return Usage(fresh, output + apart, read, written, thinking or apart or thinking)


def is_usage(value: object) -> bool:
    """Whether `read_usage` knows this shape."""
    if isinstance(value, list | tuple):
        return all(each is None or is_usage(each) for each in value)
    counts = (first_member(value, *_INPUT), first_member(value, *_OUTPUT, "total_tokens"))
    return None not in counts


def usage_in(reply: object, *, cache_writes: bool = True) -> Usage | None:
    """The token counts of a reply or a message. None if they are missing, or are no numbers."""
    try:
        usage = first_member(unwrapped(reply), "usage", "usage_metadata")
        return read_usage(usage, cache_writes=cache_writes)
    except ValueError:
        return None


# One reply.

CHAT_FINISHES: dict[str, Finish] = {
    "stop": "stop",
    "length": "length",
    "model_length": "length",
    "max_tokens": "length",
    "tool_calls": "tool_use",
    "function_call": "tool_use",
    "content_filter": "filtered",
    "refusal": "filtered",
    **dict.fromkeys(("safety", "recitation", "blocklist", "prohibited_content"), "filtered"),
    **dict.fromkeys(("spii", "sensitive"), "filtered"),
}
_SHARED_FINISHES: dict[str, Finish] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "tool_use": "tool_use",
}
ANTHROPIC_FINISHES: dict[str, Finish] = {**_SHARED_FINISHES, "refusal": "filtered"}
BEDROCK_FINISHES: dict[str, Finish] = {
    **_SHARED_FINISHES,
    **dict.fromkeys(("content_filtered", "guardrail_intervened"), "filtered"),
}
_FINISHES: dict[str, Finish] = {
    **CHAT_FINISHES,
    **ANTHROPIC_FINISHES,
    **BEDROCK_FINISHES,
    "completed": "stop",
    "max_output_tokens": "length",
    "tool_call": "tool_use",
}
_ENDINGS = ("finish_reason", "stop_reason", "stopReason", "incomplete_details.reason")


def read_completion(reply: object) -> Completion:
    """One reply of a model, or one message of its. Raises `UnusableReply` for anything else."""
    usage = usage_in(reply)
    if member(reply, "choices") is not None:
        return chat_completion(reply, usage)
    if isinstance(member(reply, "output"), list) and role_of(reply) is None:
        return _response(reply, usage)
    if member(reply, "output", "message") is not None or member(reply, "stopReason"):
        return converse_completion(reply, usage)
    raise_reported_error(reply)
    if role_of(reply) != "assistant" and member(reply, "stop_reason") is None:
        raise UnusableReply(f"the reply is no message of a model, but a {type(reply).__name__}")
    return message_completion(reply, usage)


def is_reply(value: object) -> bool:
    """Whether `read_completion` knows this shape."""
    choices = member(value, "choices")
    return (
        (isinstance(choices, list) and any(member(c, "message") is not None for c in choices))
        or (member(value, "object") == "response" and isinstance(member(value, "output"), list))
        or role_of(member(value, "output", "message")) == "assistant"
        or role_of(value) == "assistant"
    )


def chat_completion(reply: Any, usage: Usage | None, position: int = 0) -> Completion:
    """One choice of a chat completion. Reasoning in a field or a part of its own is left out."""
    raise_reported_error(reply)
    if not (choices := member(reply, "choices")):
        raise UnusableReply(f"the reply has no choices: {reply!r}")
    choice = choices[position]
    raise_reported_error(choice)
    return _completion(reply, [member(choice, "message")], member(choice, "finish_reason"), usage)


def converse_completion(reply: Any, usage: Usage | None) -> Completion:
    """A reply of Bedrock's Converse API."""
    message, word = member(reply, "output", "message"), member(reply, "stopReason")
    if message is None and word is None:
        raise UnusableReply("the reply has no message")
    return _completion(reply, [message], word, usage)


def message_completion(message: Any, usage: Usage | None) -> Completion:
    """A message, with what Anthropic, LangChain or pydantic-ai says in it of its ending."""
    message = unwrapped(message)
    facts = member(message, "response_metadata") or message
    word = first_member(facts, *_ENDINGS) or member(message, "response_metadata", "status")
    return _completion(facts, [message], word, usage)


def _response(reply: Any, usage: Usage | None) -> Completion:
    raise_reported_error(reply)
    word = first_member(reply, "incomplete_details.reason", "status")
    return _completion(reply, member(reply, "output"), word, usage)


def _completion(facts: Any, items: Sequence[Any], word: Any, usage: Usage | None) -> Completion:
    """The reply that these messages, or these items of the Responses API, make up."""
    blocks = [block for item in items for block in blocks_of(item)]
    requested = [call for item in items for call in calls_of(item)]
    steps = answered([Step("tool", None, call) for call in requested], filter(is_result, blocks))
    calls = tuple(step.call for step in steps if step.call)
    refusal = "".join(str(member(each, "refusal") or "") for each in (*items, *blocks))
    spoken = [item for item in items if not is_response_item(item)]
    final = [item for item in spoken if member(item, "phase") != "commentary"] or spoken
    word = str(word) if word else None
    # Gemini's words are in capitals, and may be followed by a colon and details.
    finish = _FINISHES.get(word.partition(":")[0].lower(), "other") if word else None
    if word == "completed" and any(call.status == "not_reported" for call in calls):
        finish = "tool_use"
    # pydantic-ai's structured output comes as a call, which is the answer and no use of a tool.
    if not calls and any(member(block, "tool_kind") == "output" for block in blocks):
        finish = "stop" if finish == "tool_use" else finish
    return Completion(
        refusal or "".join(text_of(content_of(item)) for item in final),
        usage,
        "filtered" if refusal else finish,
        "refusal" if refusal else word,
        tools=tuple(call.tool for call in calls),
        model=first_member(facts, "model", "model_name") or None,
        fingerprint=member(facts, "system_fingerprint") or None,
        tool_calls=calls,
        has_reasoning=any(map(is_reasoning, blocks)) or any(map(_reasoning_field, items)),
    )


def _reasoning_field(message: object) -> object:
    return member(message, "reasoning_content") or member(message, "reasoning")


# The replies in a list of messages.


def replies_in(messages: Iterable[object]) -> list[Completion]:
    """The model's replies among the messages."""
    groups: list[list[Any]] = []
    joins = False
    for message in map(unwrapped, messages):
        # One reply of the Responses API is several items, up to the result of a call.
        is_item = is_call(message) or is_reasoning(message)
        if role_of(message) != "assistant" and not is_item:
            joins = False
        elif joins and (
            is_item or is_response_item(groups[-1][-1]) or member(groups[-1][-1], "phase")
        ):
            groups[-1].append(message)
        else:
            groups.append([message])
            joins = True
    return [
        _completion(None, group, None, None)
        if len(group) > 1 or is_response_item(group[0])
        else message_completion(group[0], usage_in(group[0]))
        for group in groups
    ]


def steps_in(messages: Sequence[object]) -> list[Step]:
    """A model step for each reply among the messages, and a tool step for each of its calls."""
    steps: list[Step] = []
    for reply in replies_in(messages):
        ended = reply if reply.finish or not reply.tools else replace(reply, finish="tool_use")
        steps += ended.steps()
    # pydantic-ai also answers its structured output, and a text that failed validation.
    results = [
        result
        for result in results_in(messages)
        if member(result, "tool_kind") != "output" and kind_of(result) != "retry-prompt"
    ]
    if len(results) > sum(step.actor == "tool" for step in steps):
        raise ValueError("the messages hold a tool's result without its call")
    return with_results(steps, messages)
