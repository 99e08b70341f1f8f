"""A prompt on a Claude model as the system under test."""

from pathlib import Path
from typing import Any

from digline.targets.pricing import Pricing
from digline.targets.sdk_target import SdkTarget
from digline_anthropic.chat import AnthropicChat
from digline_anthropic.pricing import ANTHROPIC_PRICING


class AnthropicTarget(SdkTarget):
    """Sends the rendered `prompt_file` to `model`, whose answer begins with `prefill` if given."""

    provider = "anthropic"

    def __init__(
        self,
        prompt_file: str | Path,
        model: str,
        max_tokens: int,
        *,
        system: str | None = None,
        system_file: str | Path | None = None,
        temperature: float | None = None,
        prefill: str | None = None,
        pricing: Pricing = ANTHROPIC_PRICING,
        client: Any = None,
    ) -> None:
        chat = AnthropicChat(client=client, prefill=prefill)
        super().__init__(
            chat, prompt_file, model, max_tokens, system, system_file, temperature, pricing
        )
        self.prefill = prefill
