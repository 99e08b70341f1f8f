"""What a provider's target and its judges share: one priced model, and who answers for it."""

from abc import ABC
from collections.abc import Mapping
from typing import TYPE_CHECKING

from digline.errors import RefusedError
from digline.targets.config import ObservedIdentity, sent
from digline.targets.pricing import Pricing, no_price

if TYPE_CHECKING:
    from digline.core.settings import ConfigValue


class ModelCaller(ABC):  # noqa: B024
    """Calls one model. A subclass that is safe on several threads at once sets `concurrent`.

    Plugins subclass it, so private members here and in its subclasses have long or mangled names.
    """

    provider: str = ""
    prefill: str | None = None
    concurrent = False

    def __init__(self, model: str, pricing: Pricing) -> None:
        if not isinstance(model, str) or not model:
            raise RefusedError(f"model must be a model's name, not {model!r}")
        self.model = model
        self.pricing = pricing
        self.observed = ObservedIdentity(model)

    @property
    def priced(self) -> bool:
        """Whether every call will report its cost."""
        return self.pricing.knows(self.model)

    @property
    def config(self) -> "Mapping[str, ConfigValue]":
        """What a run records of this object: nothing, unless it names its `provider`."""
        if not self.provider:
            return {}
        return sent(
            provider=self.provider,
            model=self.model,
            **self._recorded_settings(),
            **self.observed.values,
        )

    def seed_observed(self, values: "Mapping[str, ConfigValue]") -> None:
        """Carry on from the `config` that an interrupted run recorded."""
        self.observed.resume(values)

    def secrets(self) -> tuple[str, ...]:
        """The credentials that must be kept out of whatever is stored or shown."""
        return ()

    def _recorded_settings(self) -> "dict[str, ConfigValue]":
        return {}

    def _preflight_obstacles(self) -> list[str]:
        return [] if self.priced else [no_price(self.model)]


def checked_max_tokens(max_tokens: int) -> int:
    if isinstance(max_tokens, bool) or not isinstance(max_tokens, int) or max_tokens < 1:
        raise RefusedError(f"max_tokens must be a whole number, 1 or more, not {max_tokens!r}")
    return max_tokens
