"""The OpenAI target, judges and list prices: what `openai/<model>` stands for."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from digline.targets.judge import ClaimCountJudge, ScoreJudge
from digline.targets.pricing import Pricing
from digline.targets.registry import Provider
from digline.targets.sdk import SdkJudge, SdkTarget
from digline_openai.chat import OpenAIChat, TokenParam

if TYPE_CHECKING:
    from digline.core.run import ConfigValue


_PRICES = OpenAIChat.prices

OPENAI_PRICING = Pricing(_PRICES)
PRICES_READ_ON = _PRICES.read_on


class OpenAITarget(SdkTarget):
    """Sends the rendered `prompt_file` to `model`, at OpenAI or at a compatible `base_url`."""

    provider = "openai"
    chat: OpenAIChat

    def __init__(
        self,
        prompt_file: str | Path,
        model: str,
        max_tokens: int,
        *,
        system: str | None = None,
        system_file: str | Path | None = None,
        temperature: float | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        api_key_env: str | None = None,
        response_format: Mapping[str, Any] | None = None,
        token_param: TokenParam = "auto",
        extra_body: Mapping[str, Any] | None = None,
        pricing: Pricing = OPENAI_PRICING,
        client: Any = None,
    ) -> None:
        chat = OpenAIChat(
            base_url=base_url,
            api_key=api_key,
            api_key_env=api_key_env,
            client=client,
            response_format=response_format,
            token_param=token_param,
            extra_body=extra_body,
        )
        super().__init__(
            prompt_file, model, pricing=pricing, system=system, system_file=system_file
        )
        self._use_chat(chat, max_tokens, temperature)

    def _recorded_settings(self) -> "dict[str, ConfigValue]":
        return super()._recorded_settings() | {
            "response_format": (self.chat.response_format or {}).get("type")
        }


class _OpenAIJudge(SdkJudge):
    provider = "openai"

    def __init__(
        self,
        model: str,
        *,
        max_tokens: int | None = None,
        temperature: float | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        api_key_env: str | None = None,
        json_mode: bool = True,
        token_param: TokenParam = "auto",
        extra_body: Mapping[str, Any] | None = None,
        pricing: Pricing = OPENAI_PRICING,
        client: Any = None,
    ) -> None:
        chat = OpenAIChat(
            base_url=base_url,
            api_key=api_key,
            api_key_env=api_key_env,
            client=client,
            response_format={"type": "json_object"},
            token_param=token_param,
            extra_body=extra_body,
        )
        self.json_mode = chat.wants_json = json_mode
        super().__init__(chat, model, max_tokens, temperature, pricing)

    def _recorded_settings(self) -> "dict[str, ConfigValue]":
        return super()._recorded_settings() | {"json_mode": self.json_mode}


class OpenAIJudge(_OpenAIJudge, ScoreJudge):
    """Scores an output for `LlmRubric`."""


class OpenAIClaimJudge(_OpenAIJudge, ClaimCountJudge):
    """Counts an output's claims for `Faithfulness`."""


PROVIDER = Provider("openai", OpenAITarget, OpenAIJudge, OpenAIClaimJudge)
