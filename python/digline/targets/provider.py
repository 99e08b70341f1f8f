"""A prompt file and a model as the system under test."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from digline.errors import RefusedError
from digline.run.case import Case
from digline.targets.model import ModelCaller, missing_values, refuse
from digline.targets.pricing import Pricing
from digline.targets.template import (
    DOUBLE_PLACEHOLDER,
    PromptTemplate,
    missing_from,
    placeholders,
    unfillable,
    variable_names,
)
from digline.text import stored

if TYPE_CHECKING:
    from digline.core.inputs import Output
    from digline.core.run import ConfigValue
    from digline.run.case import Response
    from digline.targets.completion import CompletionResult

_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


class ProviderTarget(ModelCaller):
    """The base of a provider's target. Both prompts are templates over the case's `vars`.

    A subclass sets `provider` and implements `_complete`; it may override `parse` and extend
    `config`.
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
        from digline.targets.completion import answer_of

        prompt, *system = (stored(t.render(case.vars, case_id=case.id)) for t in self.__templates())
        reply, cost, latency_ms, unpriced = self._call_model(
            lambda: self._complete(prompt, system[0] if system else None), prompt, *system
        )
        asked = "".join(template.text for template in self.__templates())
        answer = answer_of(reply, prefill=self.prefill, prompt=asked, limit=self._token_limit())
        counts = {name: getattr(reply.usage, name) for name in _COUNTS} if reply.usage else {}
        metadata = {"model": self.model, **counts, **reply.as_metadata()}
        return Response(
            self.parse(answer), prompt, cost, latency_ms, reply.usage, metadata, unpriced
        )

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

    def __templates(self) -> list[PromptTemplate]:
        return [template for template in (self.template, self.system_template) if template]
