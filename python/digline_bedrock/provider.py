"""The Bedrock target, judges and list prices by region: what `bedrock/<model>` stands for."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from digline.targets.judge import ClaimCountJudge, ScoreJudge
from digline.targets.pricing import Pricing
from digline.targets.registry import Provider
from digline.targets.sdk import SdkJudge, SdkTarget
from digline_bedrock.chat import BedrockChat

_PRICES = BedrockChat.prices

PRICES_READ_ON = _PRICES.read_on
"""The day on which the list prices were read."""


def bedrock_pricing(region: str | Callable[[], str]) -> Pricing:
    """The prices in a region: its own where the list has them, else the model id's general one.

    A function is asked for the region at the first look-up.
    """
    return Pricing(_PRICES.in_region(region if callable(region) else lambda: region))


class BedrockTarget(SdkTarget):
    """A target that sends the filled-in `prompt_file` to a Bedrock model or inference profile.

    `region` is by default `AWS_DEFAULT_REGION`, else `AWS_REGION`, else the profile's.
    `additional_request_fields` is Converse's `additionalModelRequestFields`, and `client` is as in
    `OpenAITarget`. Bedrock's replies name no resolved model or fingerprint, and its errors are
    stored without ARNs and account numbers.
    """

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
            prompt_file, model, pricing=pricing, system=system, system_file=system_file
        )
        self._use_chat(chat, max_tokens, temperature)


class _BedrockJudge(SdkJudge):
    provider = "bedrock"

    def __init__(
        self,
        model: str,
        *,
        max_tokens: int | None = None,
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
    """A Bedrock model as the judge of `LlmRubric`. Its parameters are as in `BedrockTarget`."""


class BedrockClaimJudge(_BedrockJudge, ClaimCountJudge):
    """A Bedrock model as the judge of `Faithfulness`. Its parameters are as in `BedrockTarget`."""


PROVIDER = Provider("bedrock", BedrockTarget, BedrockJudge, BedrockClaimJudge)
"""The classes that `bedrock/<model>` stands for in a TOML suite."""
