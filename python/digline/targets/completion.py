"""The answer in a model's reply: its text without reasoning, or the reason why it has none."""

import re
from collections.abc import Mapping
from typing import TypeAlias

from digline.core.inputs import Finish
from digline.core.replies import Completion
from digline.core.usage import Usage

CompletionResult: TypeAlias = Completion | tuple[str, Usage | None]


def as_completion(result: CompletionResult) -> Completion:
    """What `_complete` returned, whichever of its two forms that has."""
    return result if isinstance(result, Completion) else Completion(*result)


def finish_of(word: str | None, table: Mapping[str, Finish]) -> tuple[Finish | None, str | None]:
    """A provider's word for why a reply ended, as `(finish, finish_raw)`."""
    return (table.get(word, "other"), word) if word else (None, None)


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
