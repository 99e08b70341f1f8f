"""A prompt file and a model as the system under test."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from digline.errors import RefusedError
from digline.run.case import Case
from digline.targets import retries
from digline.targets.model import ModelCaller, lacking, refuse
from digline.targets.pricing import Pricing
from digline.targets.template import PromptTemplate
from digline.text import stored

if TYPE_CHECKING:
    from digline.core.inputs import Output
    from digline.core.run import ConfigValue
    from digline.run.response import Response
    from digline.targets.completion import CompletionResult


class ProviderTarget(ModelCaller):
    """The base of a provider's target. Both prompts are templates over the case's `vars`.

    A subclass sets `provider` and implements `_complete`; it may override `parse` and extend
    `config`.
    """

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
        """What checks are given for the model's text."""
        return text

    def __call__(self, case: Case) -> "Response":
        from digline.run.response import Response
        from digline.targets.completion import as_completion

        prompt, *system = (stored(t.render(case.vars, case_id=case.id)) for t in self.__templates())
        retries.start_attempt()
        result = self._complete(prompt, system[0] if system else None)
        latency_ms = retries.latency_ms()
        reply = as_completion(result)
        usage = reply.usage
        cost = self.pricing.cost(self.model, usage)
        self.observed.see(reply)
        metadata = {
            "model": self.model,
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "cache_read_tokens": usage.cache_read_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
            **reply.as_metadata(),
        }
        return Response(self.parse(reply.text), prompt, cost, latency_ms, usage, metadata)

    def preflight(self, cases: Sequence[Case]) -> None:
        """Refuse a model without a price and cases without the prompts' variables, all at once."""
        templates = self.__templates()

        def missing(case: Case) -> Iterable[str]:
            return (f"{{{n}}} of {t.name}" for t in templates for n in t.missing_for(case.vars))

        refuse(type(self).__name__, [*self._preflight_obstacles(), *lacking(cases, missing)])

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
