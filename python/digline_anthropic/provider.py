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
PRICES_READ_ON = _PRICES.read_on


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
    """Scores an output for `LlmRubric`."""


class AnthropicClaimJudge(_AnthropicJudge, ClaimCountJudge):
    """Counts an output's claims for `Faithfulness`."""


PROVIDER = Provider("anthropic", AnthropicTarget, AnthropicJudge, AnthropicClaimJudge)
