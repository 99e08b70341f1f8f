"""The output in what a model or an agent gave: its answer without reasoning, and its steps."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import is_dataclass
from typing import Any, NamedTuple

from digline.core.inputs import Message
from digline.core.messages import (
    is_conversation,
    kind_of,
    listed_messages,
    member,
    read_conversation,
    role_of,
)
from digline.core.records import canonical
from digline.core.replies import (
    Completion,
    is_reply,
    is_usage,
    read_completion,
    read_usage,
    replies_in,
    steps_in,
)
from digline.core.result import CaseResult
from digline.core.steps import steps_metadata
from digline.core.usage import Usage, total_usage

# Words of any provider for a generation that broke off, whatever text it left.
_FAILED = (
    r"(?i)error|malformed|fail|abort|cancel|insufficient|unexpected|pause_turn|in_progress|queued"
)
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


# Models whose published chat templates end in `<think>`, and models that never show reasoning.
_OPENS_REASONING = (
    r"(?i)(?<![a-z0-9])r1(?![0-9])|qwq|qwen-?3[._p]\d|glm-?(?:z1|4[._p]7|5)|minimax-m|exaone-deep"
    r"|nemotron-(?:3|nano)|think|(?<!non-)reason"
)
_HIDES_REASONING = r"(?i)claude|gemini|gpt-\d|^o\d"
_MUSING = (
    r"(?i)\s*(?:(?:okay|ok|alright|hmm+)\W+(?:so|let|the user|i need|we)\b|let me think|we need to"
    r"|first, (?:i need|the user)|the user (?:is|has|asks|asked|wants|says)|thinking process)"
)
_OPENED = "the model's replies have shown that they begin in its reasoning"


class ChatTemplate:
    """What a target's replies have shown of whether the server opens `<think>` itself.

    The text of such a reply has only the closing tag, so that reasoning which the token limit cut
    looks like an answer.
    """

    def __init__(self, model: str = "") -> None:
        self._model = model
        # By the name in the reply, since a function may call several models.
        self._opens_reasoning: set[str | None] = set()
        self._was_cut: set[str | None] = set()

    def answer_of(self, reply: Completion, **options: Any) -> str:
        """As the function `answer_of`, but reasoning that was cut is no answer."""
        text, limit = reply.text or "", token_limit(reply, options.get("limit"))
        if reply.model not in self._opens_reasoning and self._began_in_reasoning(reply):
            self._opens_reasoning.add(reply.model)
            if reply.model in self._was_cut:  # That verdict is given, so the run must not pass.
                raise ValueError(
                    f"{_OPENED}, so an earlier one that the token limit cut was scored by mistake: "
                    "raise max_tokens, and start a new run"
                )
        answer = answer_of(reply, **options)
        if reply.finish == "length" and answer == text and not _reasoned_apart(reply):
            if self._is_reasoning(reply):
                raise ValueError(f"the model was still reasoning at {limit}")
            self._was_cut.add(reply.model)  # first, so that one of two threads sees the other
            if reply.model in self._opens_reasoning:
                raise ValueError(f"{_OPENED}, so it was still reasoning at {limit}")
        return answer

    def _names(self, reply: Completion) -> str:
        return f"{reply.model or ''} {self._model}".strip()

    def _began_in_reasoning(self, reply: Completion) -> bool:
        # A server that takes the reasoning out at its closing tag leaves it in if that never comes.
        is_apart = reply.has_reasoning and bool(reply.text or reply.tools)
        if is_apart and not re.search(_HIDES_REASONING, self._names(reply)):
            return True
        return bool(_lone_closing_tag(reply.text or ""))

    def _is_reasoning(self, reply: Completion) -> bool:
        names = self._names(reply)
        if (reply.usage and reply.usage.thinking_tokens) or re.search(_OPENS_REASONING, names):
            return True
        return not re.search(_HIDES_REASONING, names) and bool(re.match(_MUSING, reply.text))


def had_cut_reasoning(results: Iterable[CaseResult]) -> bool:
    """Whether it took two replies of their run to tell cut reasoning from an answer.

    Asking only its errored cases again would then score what was cut, or keep such a score.
    """
    errors = (v for result in results for v in result.verdicts if v.status == "error")
    return any(_OPENED in verdict.reason for verdict in errors)


def _reasoned_apart(reply: Completion) -> bool:
    """Whether the server has told the reasoning from the text, in the reply or in its counts."""
    usage = reply.usage
    counted = usage is not None and 0 < (usage.thinking_tokens or 0) < usage.output_tokens
    return reply.has_reasoning or counted or bool(reply.tools)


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
    text = text[end:].lstrip() if (end := _lone_closing_tag(text)) else text
    while opening := next(filter(text.lstrip().startswith, tags), None):
        _, closed, text = text.partition(_REASONING_TAGS[opening])
        if not closed:
            return None
        text = text.lstrip()
    return text


def _lone_closing_tag(text: str) -> int:
    """Where a `</think>` ends that closes reasoning which the text did not open; else 0."""
    if "</think>" not in text or not (closing := re.search(_LONE_CLOSING_TAG, text)):
        return 0
    before = text[: closing.start()]
    # With a string or a code fence still open, the tag is inside it.
    quoted = before.count("```") % 2 or re.search(_OPEN_STRING, before)
    return 0 if "<think>" in before or quoted else closing.end()


class Result(NamedTuple):
    """What an SDK's reply, a list of messages or an agent's result gives to a `Response`.

    `is_one_reply` says that an agent may have made other calls, which it does not show.
    """

    output: Any
    usage: Usage | None
    metadata: dict[str, object]
    is_one_reply: bool = False

    @property
    def asks_for_a_tool(self) -> bool:
        """Whether a call is still to be run, so that this is no agent's closing answer."""
        calls: Any = self.metadata.get("tool_calls", ())
        return any(call["status"] == "not_reported" for call in calls)

    def without_steps(self, why: str) -> "Result":
        """For a reply that may be the last of several. The checks on tools error, and say `why`."""
        kept = self.metadata.keys() - {"tools", "tool_calls", "steps"}
        metadata = {key: value for key, value in self.metadata.items() if key in kept}
        return self._replace(metadata=metadata | {"steps_unknown": why})


def read_result(
    value: object, variables: Mapping[str, object], template: ChatTemplate | None = None
) -> Result | None:
    """None for a value of no known shape. Raises `ValueError` for one that holds no answer.

    The earlier turns of a conversation that is among the case's `variables` are not steps.
    """
    template = template or ChatTemplate()
    if _are_blocks(value):
        value = {"role": "assistant", "content": value}
    elif _are_items(value):
        value = {"object": "response", "output": value}
    elif member(value, "finish_reason") and role_of(member(value, "message")) == "assistant":
        value = {"choices": [value]}
    if is_reply(value):
        reply = read_completion(value)
        return Result(template.answer_of(reply), reply.usage, reply.as_metadata(), True)
    if is_conversation(value):
        return Result(read_conversation(value), *trajectory_in(value, variables))
    agent: Any = value
    if hasattr(agent, "new_messages") and hasattr(agent, "output"):  # pydantic-ai
        usage = read_usage(agent.usage if is_usage(agent.usage) else agent.usage())
        return Result(_as_output(agent.output), usage, trajectory_in(agent.new_messages(), {})[1])
    if is_conversation(messages := member(value, "messages")):  # LangGraph
        if (structured := member(value, "structured_response")) is not None:
            return Result(_as_output(structured), *trajectory_in(messages, variables))
        if role_of(messages[-1]) != "assistant":
            raise ValueError("the agent's messages do not end with an answer of the model")
        answer = template.answer_of(read_completion(messages[-1]))
        return Result(answer, *trajectory_in(messages, variables))
    return None


def trajectory_in(
    messages: Sequence[object], variables: Mapping[str, object]
) -> tuple[Usage | None, dict[str, object]]:
    """The tokens and the metadata of the model's replies, less those that the case supplied.

    Of messages that cannot be read, `steps_unknown` says why, for the checks that need steps.
    """
    if all(isinstance(message, Message) for message in messages):  # They cannot hold a call.
        return None, {}
    try:
        supplied = (_supplied(each, messages) for each in variables.values())
        earlier = max(supplied, default=(), key=len)
        replies = replies_in(messages)[len(earlier) :]
        steps = steps_in(messages)[sum(len(reply.steps()) for reply in earlier) :]
    except (ValueError, TypeError) as error:
        return None, {"steps_unknown": f"its messages cannot be read: {error}"}
    if not replies:
        return None, {"steps_unknown": "none of its messages is a reply of the model"}
    return total_usage(reply.usage for reply in replies), steps_metadata(steps)


def _supplied(variable: object, messages: Sequence[object]) -> Sequence[Completion]:
    """The replies in a case's variable, if that is a conversation with which the messages begin."""
    if not is_conversation(history := listed_messages(variable)):
        return ()
    given, whole = _dialogue(history), _dialogue(messages)
    return replies_in(history) if whole[: len(given)] == given else ()


def _dialogue(messages: Sequence[object]) -> list[Message]:
    return [turn for turn in read_conversation(messages) if turn.role != "system"]


def _are_blocks(value: object) -> bool:
    """Whether this is a message's content, as Anthropic, Bedrock and LangChain list it."""
    if not isinstance(value, list) or any(isinstance(b, str) or role_of(b) for b in value):
        return False
    kinds = set(map(kind_of, value))
    return "" not in kinds and bool(kinds & {"text", "tool_use", "toolUse", "thinking"})


def _are_items(value: object) -> bool:
    """Whether this is the `output` of one reply of the Responses API."""
    if not isinstance(value, list) or not set(map(role_of, value)) <= {"assistant", None}:
        return False
    kinds = set(map(kind_of, value))
    known = all(kind in ("message", "reasoning") or kind.endswith("_call") for kind in kinds)
    return bool(kinds) and known and len(replies_in(value)) == 1


def _as_output(value: Any) -> object:
    """An agent's structured output as a mapping."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    return canonical(value, str) if is_dataclass(value) else value
