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
"""OpenAI's list prices. Its `override` adds a model, or your own rates."""
PRICES_READ_ON = _PRICES.read_on
"""The day on which the list prices were read."""


class OpenAITarget(SdkTarget):
    """A target that sends the filled-in `prompt_file` to `model`, at OpenAI or at `base_url`.

    - `base_url` is a compatible server, such as vLLM, Ollama, llama.cpp, OpenRouter, Mistral,
      Gemini or Azure. It needs no key.
    - `api_key_env` names the variable that holds the key. By default that is `OPENAI_API_KEY`, but
      a key that OpenAI issued (`sk-proj-…`) then goes only to OpenAI, to your own machine and to
      the host in `OPENAI_BASE_URL`.
    - `token_param` is the name that `max_tokens` is sent under. `"auto"` is `max_completion_tokens`
      for OpenAI and Azure and else `max_tokens`, and changes if the server refuses it.
    - `response_format` is sent as given. A server that refuses it errors the case.
    - `extra_body` has further fields of the request, such as `seed` or `tools`.
    - `client` is an SDK client of your own, or a fake. It keeps its own retries, and latency then
      includes them. A fake gets one call at a time unless you pass `--jobs`.
    """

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
    """An OpenAI model as the judge of `LlmRubric`. Most parameters are as in `OpenAITarget`.

    Without `max_tokens`, a judge of any built-in provider starts with 400, which the run records,
    and goes on with 8,192 once a reply is cut short.

    `json_mode` asks for a JSON object, and is dropped only after an error that names it. llama.cpp
    enforces only a `json_schema`, which you can give as `response_format` in `extra_body`.
    """


class OpenAIClaimJudge(_OpenAIJudge, ClaimCountJudge):
    """An OpenAI model as the judge of `Faithfulness`, with the parameters of `OpenAIJudge`."""


PROVIDER = Provider("openai", OpenAITarget, OpenAIJudge, OpenAIClaimJudge)
"""The classes that `openai/<model>` stands for in a TOML suite."""
