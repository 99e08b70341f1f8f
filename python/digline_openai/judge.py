"""An OpenAI model as a judge."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from digline.targets.judge import ClaimCountJudge, ScoreJudge
from digline.targets.pricing import Pricing
from digline.targets.sdk_judge import JUDGE_MAX_TOKENS, SdkJudge
from digline_openai.chat import OpenAIChat, TokenParam
from digline_openai.pricing import OPENAI_PRICING

if TYPE_CHECKING:
    from digline.core.settings import ConfigValue


class _OpenAIJudge(SdkJudge):
    provider = "openai"

    def __init__(
        self,
        model: str,
        *,
        max_tokens: int = JUDGE_MAX_TOKENS,
        temperature: float | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        json_mode: bool = True,
        token_param: TokenParam = "auto",
        extra_body: Mapping[str, Any] | None = None,
        pricing: Pricing = OPENAI_PRICING,
        client: Any = None,
    ) -> None:
        chat = OpenAIChat(
            base_url=base_url,
            api_key=api_key,
            client=client,
            response_format={"type": "json_object"},
            token_param=token_param,
            extra_body=extra_body,
        )
        self.json_mode = chat.aids_json = json_mode
        super().__init__(chat, model, max_tokens, temperature, pricing)

    def _recorded_settings(self) -> "dict[str, ConfigValue]":
        return super()._recorded_settings() | {"json_mode": self.json_mode}


class OpenAIJudge(_OpenAIJudge, ScoreJudge):
    """Scores an output for `LlmRubric`."""


class OpenAIClaimJudge(_OpenAIJudge, ClaimCountJudge):
    """Counts an output's claims for `Faithfulness`."""
