"""Rewrite the providers' prices.json from the price tables of LiteLLM and genai-prices.

In a scratch environment:

    pip install --upgrade genai-prices && pip install --upgrade --no-deps litellm
    python scripts/update_prices.py
"""

import json
import re
from datetime import UTC, date, datetime
from importlib.metadata import distribution, version
from pathlib import Path
from typing import Any

from genai_prices.data import providers as genai_providers

TABLE = "litellm/model_prices_and_context_window_backup.json"
PROVIDERS = {
    "openai": ("openai",),
    "anthropic": ("anthropic",),
    "bedrock": ("bedrock", "bedrock_converse"),
}
RATES = {
    "input_per_mtok": "input_cost_per_token",
    "output_per_mtok": "output_cost_per_token",
    "cache_read_per_mtok": "cache_read_input_token_cost",
    "cache_write_per_mtok": "cache_creation_input_token_cost",
}
# A model's id, alone or with its AWS region. Other keys are LiteLLM's own routes and aliases.
KEY = re.compile(r"(?:bedrock/(?P<region>[a-z-]+-\d)/)?(?!ft:)(?P<model>[^/@*]+)")


def prices(table: dict[str, Any], providers: tuple[str, ...]) -> dict[str, Any]:
    """The chat models that are priced by the token, in USD per million."""
    models: dict[str, Any] = {}
    regions: dict[str, Any] = {}
    shutdown: dict[str, str] = {}
    long_prompts: dict[str, Any] = {}
    for key, entry in sorted(table.items()):
        match = KEY.fullmatch(key)
        if not match or entry.get("litellm_provider") not in providers or entry["mode"] != "chat":
            continue
        costs = [entry.get(name) for name in RATES.values()]
        if costs[0] and costs[1]:
            home = regions.setdefault(match["region"], {}) if match["region"] else models
            home[match["model"]] = per_million(costs)
            if not match["region"] and (tier := long_prompt_tier(entry)):
                long_prompts[match["model"]] = tier
            if not match["region"] and "deprecation_date" in entry:
                shutdown[match["model"]] = entry["deprecation_date"]
    for regional in regions.values():
        for model in regional.keys() & models.keys():
            regional[model] = with_cache_rates(regional[model], models[model])
    return {
        "models": models,
        "regions": regions,
        "long_prompts": long_prompts,
        "shutdown": shutdown,
    }


def per_million(costs: list[Any]) -> list[Any]:
    return [cost and round(cost * 1e6, 6) for cost in costs]


def long_prompt_tier(entry: dict[str, Any]) -> list[Any] | None:
    """The prompt size above which a model has higher rates, and then those rates."""
    for key in entry:
        if tier := re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", key):
            costs = [entry.get(name + tier[1], entry.get(name)) for name in RATES.values()]
            return [int(tier[2]) * 1000, *per_million(costs)]
    return None


def with_cache_rates(regional: list[Any], general: list[Any]) -> list[Any]:
    """A region's rates. A missing cache rate is the same share of input as in the general entry."""
    scaled = [rate and round(rate * regional[0] / general[0], 6) for rate in general]
    return [own if own is not None else other for own, other in zip(regional, scaled, strict=True)]


def claude_prices() -> dict[str, Any]:
    """Anthropic's models according to genai-prices, which lists the newest sooner."""
    (anthropic,) = (provider for provider in genai_providers if provider.id == "anthropic")
    found = {}
    for model in anthropic.models:
        price = model.get_prices(datetime.now(UTC))
        rates = [getattr(price, name.replace("_per", ""), None) for name in RATES]
        found[model.id] = [rate and float(getattr(rate, "base", rate)) for rate in rates]
    return found


def main() -> None:
    litellm = distribution("litellm")
    table = json.loads(Path(str(litellm.locate_file(TABLE))).read_bytes())
    for name, providers in PROVIDERS.items():
        found = prices(table, providers)
        source = f"{TABLE} in LiteLLM {litellm.version} (MIT licence, Berri AI)"
        if name == "anthropic":
            found["models"] = dict(sorted((claude_prices() | found["models"]).items()))
            source += f", else genai-prices {version('genai-prices')} (MIT licence, Pydantic)"
        document = {
            "source": source,
            "read_on": date.today().isoformat(),
            "columns": list(RATES),
            **found,
        }
        # A model a line, so that a diff shows whose price moved.
        text = re.sub(
            r"\[[^]]*]",
            lambda row: json.dumps(json.loads(row[0])),
            json.dumps(document, indent=1),
        )
        path = Path(__file__).parents[1] / "python" / f"digline_{name}" / "prices.json"
        path.write_text(text + "\n", encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
