"""A Claude model as a judge."""

from typing import Any

from digline.targets.judge import ClaimCountJudge, ScoreJudge
from digline.targets.pricing import Pricing
from digline.targets.sdk_judge import JUDGE_MAX_TOKENS, SdkJudge
from digline_anthropic.chat import AnthropicChat
from digline_anthropic.pricing import ANTHROPIC_PRICING


class _AnthropicJudge(SdkJudge):
    provider = "anthropic"

    def __init__(
        self,
        model: str,
        *,
        max_tokens: int = JUDGE_MAX_TOKENS,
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
