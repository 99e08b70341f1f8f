"""A prompt file and a model as the system under test."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from digline.errors import RefusedError
from digline.run.case import Case
from digline.targets.model import ModelCaller, missing_values, refuse
from digline.targets.pricing import Pricing
from digline.targets.retries import updating
from digline.targets.template import (
    DOUBLE_PLACEHOLDER,
    PLACEHOLDER,
    PromptTemplate,
    missing_from,
    placeholders,
    unfillable,
    variable_names,
)
from digline.text import stored

if TYPE_CHECKING:
    from digline.core.inputs import Output
    from digline.core.messages import Turn
    from digline.core.output import ChatTemplate
    from digline.core.run import ConfigValue
    from digline.run.case import Response
    from digline.targets.model import CompletionResult

_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


class Transcript(str):
    """A conversation as one prompt. A provider that can send its `turns` does that instead."""

    turns: "Sequence[Turn]" = ()


class ProviderTarget(ModelCaller):
    """The base of a provider's target. Its prompt and its system prompt are `PromptTemplate`s.

    A subclass sets `provider` and implements `_complete(prompt, system)`. It may override `parse`
    and extend `config`. Retries are up to `_complete`, and an error with a `status_code` can stop
    the run. It gets one call at a time unless `--jobs` is given or it sets `concurrent = True`.

    **Conversations.** A variable may be a list of messages in an SDK's shape, or the JSON text of
    one. If the prompt is only its placeholder, it is sent as the conversation. Amid other text it
    is JSON, in one message. Its own text is never filled in.

    Judges are shown the turns, one `role: text` each, and a provider of your own gets that as its
    prompt. Earlier tool calls and their results go to OpenAI as such, and to Anthropic and Bedrock
    as text. An image, an unknown role or a conversation that asks nothing is refused.

    **Replies.** Checks see the model's answer alone.

    - Reasoning is left out: a field or block of its own, a leading `<think>`, `<thinking>`,
      `<thought>`, `<reasoning>` or `[THINK]`, or all before a lone `</think>`. A tag that your
      prompt names is kept, unless it is `<think>`.
    - A refusal's text, or a Bedrock guardrail's, is the answer. Tool calls and no text give `""`.
    - An answer that the token limit cut short is scored as it is, with the `finish` `length`.
    - No answer is an error: a blank reply, unfinished reasoning or a spent token limit. Where the
      server's chat template opened `<think>`, cut reasoning has no tag. It is told by the token
      counts, the model's name, its opening words, or another reply that has reasoning apart or
      before a lone `</think>`. One that shows this after a cut one was scored is itself an error.
    - A reply that a content filter stopped, or a failed generation, is an error whatever its text.
      An `error` in a reply with status 200 is handled as its code says.

    The response's metadata has `model` and, where they are reported, the four token counts,
    `finish`, `finish_raw`, `tools`, `tool_calls`, `steps`, `resolved_model` and `fingerprint`. For
    a built-in provider, a reply without tool calls means that no tool was called.
    """

    _billed_side = "target"

    def __init__(
        self,
        prompt_file: str | Path,
        model: str,
        *,
        pricing: Pricing,
        system: str | None = None,
        system_file: str | Path | None = None,
    ) -> None:
        if system is not None and system_file is not None:
            raise RefusedError("give the system prompt as `system` or as `system_file`, not both")
        ModelCaller.__init__(self, model, pricing)
        self.template = PromptTemplate(prompt_file)
        self.system_template: PromptTemplate | None = None
        self.__observed_template: ChatTemplate | None = None
        if system_file is not None:
            self.system_template = PromptTemplate(system_file)
        elif system is not None:
            self.system_template = PromptTemplate.from_text(system, name="the system prompt")

    @abstractmethod
    def _complete(self, prompt: str, system: str | None) -> "CompletionResult":
        """Make one call to the model."""

    def parse(self, text: str) -> "Output":
        """What checks are given for the model's answer, which is its text without any reasoning."""
        return text

    def __call__(self, case: Case) -> "Response":
        from digline.run.case import Response

        prompt, *system = self.__prompts(case)
        reply, cost, latency_ms, unpriced = self._call_model(
            lambda: self._complete(prompt, system[0] if system else None), prompt, *system
        )
        asked = "".join(template.text for template in self.__templates())
        answer = self.__chat_template().answer_of(
            reply, prefill=self.prefill, prompt=asked, limit=self._token_limit()
        )
        counts = {name: getattr(reply.usage, name) for name in _COUNTS} if reply.usage else {}
        metadata = {"model": self.model, **counts, **reply.as_metadata()}
        return Response(
            self.parse(answer), str(prompt), cost, latency_ms, reply.usage, metadata, unpriced
        )

    @property
    def never_reports(self) -> dict[str, str]:
        """What checks may need and no response will have, unless a subclass makes its own."""
        if type(self).__call__ is not ProviderTarget.__call__:
            return {}
        return {"context": "no case that runs has one. Give the cases a `context`"}

    def preflight(self, cases: Sequence[Case]) -> None:
        """Refuse a model without a price and prompts that cannot be filled, all at once."""
        templates, problems = self.__templates(), self._preflight_problems()
        names = variable_names({name for case in cases for name in case.vars})
        needed = {t: t.variables | (placeholders(t.text) & names) for t in templates}
        if not any(needed.values()):  # Then `{{ name }}` is a misspelt variable, not an example.
            for t in templates:
                found = placeholders(t.text, DOUBLE_PLACEHOLDER)
                needed[t] = frozenset(filter(str.isidentifier, found))

        def missing(case: Case) -> Iterable[str]:
            return (
                f"{{{n}}} of {t.name}"
                for t in templates
                for n in missing_from(case.vars, needed[t])
            )

        for template in templates:
            problems += unfillable(template.text, names, template.name)
        problems += self.__conversation_problems(cases)
        refuse(type(self).__name__, [*problems, *missing_values(cases, missing)])

    def artifacts(self) -> tuple[Path, ...]:
        """The prompt files, which a run records."""
        return tuple(template.path for template in self.__templates() if template.path)

    @property
    def price_digest(self) -> str:
        """What a declared price adds to the suite's hash. A list price adds nothing."""
        from digline.core.identity import price_digest

        price = self.pricing.declared_price(self.model)
        return price_digest(self.model, price.rates()) if price else ""

    def _recorded_settings(self) -> "dict[str, ConfigValue]":
        price = self.pricing.declared_price(self.model)
        return {"pricing": "declared", **price.rates()} if price else {}

    def __prompts(self, case: Case) -> list[str]:
        """The prompt, and the system prompt if there is one."""
        turns = self.__conversation(case)
        templates = self.__templates()[1:] if turns else self.__templates()
        texts = [stored(template.render(case.vars, case_id=case.id)) for template in templates]
        if not turns:
            return texts
        prompt = Transcript("\n".join(f"{turn.role}: {turn.shown()}" for turn in turns))
        prompt.turns = turns
        return [prompt, *filter(str.strip, texts)]

    def __conversation(self, case: Case) -> "list[Turn]":
        """The turns in the prompt's only variable, if that holds a list of messages."""
        if (name := self.__sole_variable) is None or name not in case.vars:
            return []
        from digline.core.messages import attachments_in, is_message, listed_messages, read_turns

        value = case.vars[name]
        if isinstance(value, list) and value and all(map(listed_messages, value)):
            if len(value) > 1:  # BFCL has a list of messages for each turn.
                raise ValueError(f"`{name}` has several turns to answer, and only one is sent")
            value = value[0]
        if not (messages := listed_messages(value)):
            return []
        if odd := [number for number, each in enumerate(messages, 1) if not is_message(each)]:
            raise ValueError(
                f"message {odd[0]} of `{name}` needs the role system, user, assistant or tool"
            )
        if kinds := attachments_in(messages):
            raise ValueError(f"`{name}` has content of type {kinds[0]}, and only text is sent")
        turns = [turn._replace(text=stored(turn.text)) for turn in read_turns(messages)]
        if not any(turn.role != "system" for turn in turns):
            raise ValueError(f"`{name}` has no message of the user")
        if turns[-1].role == "assistant":
            raise ValueError(f"`{name}` ends with the assistant's turn, so nothing is asked")
        return turns

    def __conversation_problems(self, cases: Sequence[Case]) -> list[str]:
        for case in cases:
            try:
                if case.calls_target:
                    self.__conversation(case)
            except ValueError as error:
                way_out = "To send the list as JSON, put text around the prompt's placeholder"
                return [f"in case {case.id!r}, {error}. {way_out}"]
        return []

    @cached_property
    def __sole_variable(self) -> str | None:
        """The variable's name, if the prompt is one placeholder and nothing else."""
        text = self.template.text.strip()
        return placeholders(text).pop() if re.fullmatch(PLACEHOLDER, text) else None

    def __chat_template(self) -> "ChatTemplate":
        from digline.core.output import ChatTemplate

        with updating:
            self.__observed_template = self.__observed_template or ChatTemplate(self.model)
            return self.__observed_template

    def __templates(self) -> list[PromptTemplate]:
        return [template for template in (self.template, self.system_template) if template]
