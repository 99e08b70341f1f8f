"""The Anthropic target, judges and list prices: what `anthropic/<model>` stands for."""

from pathlib import Path
from typing import Any

from digline.targets.judge import ClaimCountJudge, ScoreJudge
from digline.targets.pricing import Pricing
from digline.targets.registry import Provider
from digline.targets.sdk import SdkJudge, SdkTarget
from digline_anthropic.chat import AnthropicChat

_PRICES = AnthropicChat.prices

ANTHROPIC_PRICING = Pricing(_PRICES)
"""Anthropic's list prices. Its `override` adds a model, or your own rates."""
PRICES_READ_ON = _PRICES.read_on
"""The day on which the list prices were read."""


class AnthropicTarget(SdkTarget):
    """A target that sends the filled-in `prompt_file` to the Anthropic model `model`.

    `prefill` is the start of the answer. A `temperature` is sent under API version 2023-06-01,
    since 2026-10-21 has none. The newest models refuse it under both, so leave it out for them.
    `client` is as in `OpenAITarget`.
    """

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
            prompt_file, model, pricing=pricing, system=system, system_file=system_file
        )
        self._use_chat(chat, max_tokens, temperature)
        self.prefill = prefill


class _AnthropicJudge(SdkJudge):
    provider = "anthropic"

    def __init__(
        self,
        model: str,
        *,
        max_tokens: int | None = None,
        temperature: float | None = None,
        prefill: str | None = "{",
        pricing: Pricing = ANTHROPIC_PRICING,
        client: Any = None,
    ) -> None:
        chat = AnthropicChat(client=client, prefill=prefill)
        super().__init__(chat, model, max_tokens, temperature, pricing)
        self.prefill = prefill


class AnthropicJudge(_AnthropicJudge, ScoreJudge):
    """An Anthropic model as the judge of `LlmRubric`. A `prefill` that it refuses is dropped."""


class AnthropicClaimJudge(_AnthropicJudge, ClaimCountJudge):
    """An Anthropic model as the judge of `Faithfulness`, set up like an `AnthropicJudge`."""


PROVIDER = Provider("anthropic", AnthropicTarget, AnthropicJudge, AnthropicClaimJudge)
"""The classes that `anthropic/<model>` stands for in a TOML suite."""
