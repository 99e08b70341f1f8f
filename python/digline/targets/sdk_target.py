"""The target of a provider that ships with digline."""

from pathlib import Path
from typing import TYPE_CHECKING

from digline.targets.model import checked_max_tokens
from digline.targets.pricing import Pricing
from digline.targets.provider import ProviderTarget
from digline.targets.sdk import Chat, SdkCaller

if TYPE_CHECKING:
    from digline.targets.completion import Completion


class SdkTarget(SdkCaller, ProviderTarget):
    """A prompt file put to a model through a `Chat`."""

    def __init__(
        self,
        chat: Chat,
        prompt_file: str | Path,
        model: str,
        max_tokens: int,
        system: str | None,
        system_file: str | Path | None,
        temperature: float | None,
        pricing: Pricing,
    ) -> None:
        ProviderTarget.__init__(
            self, prompt_file, model, pricing=pricing, system=system, system_file=system_file
        )
        self.max_tokens = checked_max_tokens(max_tokens)
        self.temperature = temperature
        self._use(chat)

    def _complete(self, prompt: str, system: str | None) -> "Completion":
        return self._chat(prompt, system)
