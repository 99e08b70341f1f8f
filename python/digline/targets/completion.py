"""A model's reply: the one shape that every provider translates to, and the answer in it."""

import json
import re
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias, get_args

from digline._startup import frozen
from digline.core.inputs import Finish
from digline.core.usage import Usage

ToolStatus: TypeAlias = Literal["success", "error", "not_reported"]
ResultAbsence: TypeAlias = Literal["not_reported", "not_recorded"]


@frozen
class ToolCall:
    """One use of a tool. None stands for a name or arguments that were not reported."""

    tool: str | None
    arguments: Mapping[str, object] | str | None
    status: ToolStatus
    result: str | None = None
    result_absence: ResultAbsence | None = None

    def __post_init__(self) -> None:
        if self.tool is not None and not (isinstance(self.tool, str) and self.tool):
            raise ValueError(f"a tool's name must be a non-empty string or null, not {self.tool!r}")
        if not isinstance(self.arguments, Mapping | str | None):
            raise ValueError("a tool call's arguments must be an object, a string or null")
        if self.status not in get_args(ToolStatus):
            raise ValueError(f"status must be one of {get_args(ToolStatus)}, not {self.status!r}")
        if self.result_absence not in (None, *get_args(ResultAbsence)):
            raise ValueError(f"result_absence must be one of {get_args(ResultAbsence)}")
        if self.result is not None and self.result_absence is not None:
            raise ValueError("a tool call has a result or a result_absence, not both")

    def as_reported(self) -> dict[str, object]:
        """The call as tool checks find it in a response's metadata."""
        arguments = dict(self.arguments) if isinstance(self.arguments, Mapping) else self.arguments
        return vars(self) | {"arguments": arguments}


@frozen
class Completion:
    """A reply's text and tokens, and whatever else the provider said. None is not reported.

    `unpriced` says why the reply's tokens must not be priced, as when some were not counted.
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

    def __post_init__(self) -> None:
        if self.tool_calls is None:
            return
        if self.tools is None or list(self.tools) != [call.tool for call in self.tool_calls]:
            raise ValueError("tool_calls must name the same tools as `tools`, in the same order")

    def as_metadata(self) -> dict[str, object]:
        """What was reported beside the text and the tokens, as a response's metadata."""
        calls = self.tool_calls
        facts = {
            "finish": self.finish,
            "finish_raw": self.finish_raw,
            "tools": None if self.tools is None else list(self.tools),
            "tool_calls": None if calls is None else [call.as_reported() for call in calls],
            "resolved_model": self.model,
            "fingerprint": self.fingerprint,
        }
        return {name: fact for name, fact in facts.items() if fact is not None}


CompletionResult: TypeAlias = Completion | tuple[str, Usage | None]


def as_completion(result: CompletionResult) -> Completion:
    """What `_complete` returned, whichever of its two forms that has."""
    return result if isinstance(result, Completion) else Completion(*result)


def finish_of(word: str | None, table: Mapping[str, Finish]) -> tuple[Finish | None, str | None]:
    """A provider's word for why a reply ended, as `(finish, finish_raw)`."""
    return (table.get(word, "other"), word) if word else (None, None)


def requested_call(tool: str | None, arguments: Mapping[str, object] | str | None) -> ToolCall:
    """A call that the model asked for. Only the application could run it and know more."""
    return ToolCall(tool or None, arguments, "not_reported", result_absence="not_reported")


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


# Words of any provider for a generation that broke off, whatever text it left.
_FAILED = r"(?i)error|malformed|fail|abort|cancel|insufficient|unexpected|pause_turn"
# These come with the text that a user is shown in place of an answer.
_REFUSALS = ("refusal", "guardrail_intervened")

_REASONING_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
}
# A chat template may open the reasoning itself. A tag that is quoted or amid a sentence is text.
_LONE_CLOSING_TAG = r"""(?<![ `"'])</think>|</think>(?=[ \t]*(?:\r?\n|\Z))"""
_OPEN_STRING = r"""["']\s*:\s*(?:"(?:[^"\\\n]|\\.)*|'[^'\n]*)\Z"""


def answer_of(
    reply: Completion, *, prefill: str | None = None, prompt: str = "", limit: int | None = None
) -> str:
    """The model's answer or refusal, without its reasoning. Raises `ValueError` if it gave none.

    A tag that the `prompt` asks for is part of the answer, unless it is `<think>`.
    """
    if re.search(_FAILED, reply.finish_raw or ""):
        raise ValueError(f"the generation failed ({ending_of(reply)})")
    text = _without_reasoning(reply.text or "", prompt)
    blank = not (text or "").removeprefix(prefill or "").strip()
    if reply.finish == "filtered" and (blank or reply.finish_raw not in _REFUSALS):
        raise ValueError(f"a content filter withheld all or part of the reply ({ending_of(reply)})")
    if blank and reply.finish == "length":
        raise ValueError(f"no answer came before {token_limit(reply, limit)}")
    if text is None:
        raise ValueError(f"the reply ends before its reasoning does ({ending_of(reply)})")
    if blank and not (reply.tools or (reply.tools is None and reply.finish == "tool_use")):
        raise ValueError(f"the reply is blank ({ending_of(reply)})")
    return text


def ending_of(reply: Completion) -> str:
    """Why a reply ended and how long it is, for a message."""
    ending = f"finish {reply.finish_raw or reply.finish or 'not reported'}"
    return f"{ending}, {reply.usage.output_tokens} output tokens" if reply.usage else ending


def token_limit(reply: Completion, limit: int | None) -> str:
    """The end of the message for a reply that was cut short."""
    setting = f", max_tokens={limit}" if limit else ""
    return f"the token limit{setting} ({ending_of(reply)}): raise max_tokens"


def _without_reasoning(text: str, prompt: str) -> str | None:
    """None if the reasoning does not end."""
    tags = [tag for tag in _REASONING_TAGS if tag == "<think>" or tag not in prompt]
    if "</think>" in text and (closing := re.search(_LONE_CLOSING_TAG, text)):
        before = text[: closing.start()]
        # With a string or a code fence still open, the tag is inside it.
        quoted = before.count("```") % 2 or re.search(_OPEN_STRING, before)
        if "<think>" not in before and not quoted:
            text = text[closing.end() :].lstrip()
    while opening := next(filter(text.lstrip().startswith, tags), None):
        _, closed, text = text.partition(_REASONING_TAGS[opening])
        if not closed:
            return None
        text = text.lstrip()
    return text


# The Chat Completions API, which many servers speak in their own ways.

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
_STATUS_OF_WORDS = {
    "rate_limit|insufficient_quota|resource_exhausted": 429,
    "server_error|api_error|internal|overloaded|unavailable|timeout": 503,
    "invalid_api_key|authentication": 401,
    "model_not_found": 404,
}


def member(holder: Any, *path: str) -> Any:
    """What an SDK's object or a JSON object has at a path of names, or None."""
    for name in path:
        holder = holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)
    return holder


def raise_reported_error(holder: Any) -> None:
    """Raise the `error` that a gateway has put in a reply, having already sent status 200."""
    if not (error := member(holder, "error")):
        return
    codes = [str(member(error, name)).lower() for name in ("code", "status", "type")]
    statuses = [int(code) for code in codes if re.fullmatch(r"[45]\d\d", code)]
    statuses += [n for words, n in _STATUS_OF_WORDS.items() if re.search(words, " ".join(codes))]
    raise UnusableReply(f"the reply reports an error: {error}", next(iter(statuses), None))


def chat_completion(reply: Any, usage: Usage | None, position: int = 0) -> Completion:
    """One choice of a chat completion. Reasoning in a field or a part of its own is left out."""
    raise_reported_error(reply)
    if not (choices := member(reply, "choices")):
        raise UnusableReply(f"the reply has no choices: {reply!r}")
    choice = choices[position]
    raise_reported_error(choice)
    message = member(choice, "message")
    content, word = member(message, "content"), member(choice, "finish_reason")
    refusal = member(message, "refusal") or _parts(content, "refusal")
    text = content if isinstance(content, str) else _parts(content, "text")
    # Gemini's words are in capitals, and may be followed by a colon and details.
    finish = CHAT_FINISHES.get(word.partition(":")[0].lower(), "other") if word else None
    listed = member(message, "tool_calls") or filter(None, [member(message, "function_call")])
    calls = tuple(map(_tool_call, listed))
    return Completion(
        refusal or text,
        usage,
        "filtered" if refusal else finish,
        "refusal" if refusal else word or None,
        tools=tuple(call.tool for call in calls),
        model=member(reply, "model") or None,
        fingerprint=member(reply, "system_fingerprint") or None,
        tool_calls=calls,
    )


def _parts(content: object, kind: str) -> str:
    if content is None or isinstance(content, str):
        return ""
    if not isinstance(content, list):
        raise UnusableReply(f"the reply's content is a {type(content).__name__}, not text")
    parts = [{"text": part} if isinstance(part, str) else part for part in content]
    return "".join(
        member(part, kind) or ""
        for part in parts
        if member(part, "type") in (kind, f"output_{kind}", None) and not member(part, "thought")
    )


def _tool_call(call: Any) -> ToolCall:
    if member(call, "type") == "custom":
        return requested_call(member(call, "custom", "name"), member(call, "custom", "input"))
    function = member(call, "function") or call
    written = member(function, "arguments")
    try:
        parsed = json.loads(written)
    except (TypeError, ValueError):
        parsed = None
    return requested_call(member(function, "name"), parsed if isinstance(parsed, dict) else written)
