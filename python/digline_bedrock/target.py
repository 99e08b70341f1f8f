"""A prompt on a Bedrock model as the system under test."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from digline.targets.pricing import Pricing
from digline.targets.sdk_target import SdkTarget
from digline_bedrock.chat import BedrockChat
from digline_bedrock.pricing import bedrock_pricing


class BedrockTarget(SdkTarget):
    """Sends the rendered `prompt_file` to `model`: a model's or an inference profile's id."""

    provider = "bedrock"

    def __init__(
        self,
        prompt_file: str | Path,
        model: str,
        max_tokens: int,
        *,
        system: str | None = None,
        system_file: str | Path | None = None,
        temperature: float | None = None,
        region: str | None = None,
        client: Any = None,
        additional_request_fields: Mapping[str, Any] | None = None,
        pricing: Pricing | None = None,
    ) -> None:
        chat = BedrockChat(region=region, client=client, request_fields=additional_request_fields)
        pricing = pricing or bedrock_pricing(chat.region)
        super().__init__(
            chat, prompt_file, model, max_tokens, system, system_file, temperature, pricing
        )
