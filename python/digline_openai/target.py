"""A prompt on an OpenAI model as the system under test."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from digline.targets.pricing import Pricing
from digline.targets.sdk_target import SdkTarget
from digline_openai.chat import OpenAIChat, TokenParam
from digline_openai.pricing import OPENAI_PRICING

if TYPE_CHECKING:
    from digline.core.settings import ConfigValue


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
        response_format: Mapping[str, Any] | None = None,
        token_param: TokenParam = "auto",
        extra_body: Mapping[str, Any] | None = None,
        pricing: Pricing = OPENAI_PRICING,
        client: Any = None,
    ) -> None:
        chat = OpenAIChat(
            base_url=base_url,
            api_key=api_key,
            client=client,
            response_format=response_format,
            token_param=token_param,
            extra_body=extra_body,
        )
        super().__init__(
            chat, prompt_file, model, max_tokens, system, system_file, temperature, pricing
        )

    def _recorded_settings(self) -> "dict[str, ConfigValue]":
        return super()._recorded_settings() | {
            "response_format": (self.chat.response_format or {}).get("type")
        }
