"""A model on Bedrock as a judge."""

from collections.abc import Mapping
from typing import Any

from digline.targets.judge import ClaimCountJudge, ScoreJudge
from digline.targets.pricing import Pricing
from digline.targets.sdk_judge import JUDGE_MAX_TOKENS, SdkJudge
from digline_bedrock.chat import BedrockChat
from digline_bedrock.pricing import bedrock_pricing


class _BedrockJudge(SdkJudge):
    provider = "bedrock"

    def __init__(
        self,
        model: str,
        *,
        max_tokens: int = JUDGE_MAX_TOKENS,
        temperature: float | None = None,
        region: str | None = None,
        client: Any = None,
        additional_request_fields: Mapping[str, Any] | None = None,
        pricing: Pricing | None = None,
    ) -> None:
        chat = BedrockChat(region=region, client=client, request_fields=additional_request_fields)
        pricing = pricing or bedrock_pricing(chat.region)
        super().__init__(chat, model, max_tokens, temperature, pricing)


class BedrockJudge(_BedrockJudge, ScoreJudge):
    """Scores an output for `LlmRubric`."""


class BedrockClaimJudge(_BedrockJudge, ClaimCountJudge):
    """Counts an output's claims for `Faithfulness`."""
