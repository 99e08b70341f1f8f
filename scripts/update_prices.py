"""Rewrite the providers' prices.json from LiteLLM's price table (MIT licence).

pip install --no-deps --upgrade litellm && python scripts/update_prices.py
"""

import json
import re
from datetime import date
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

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
    for key, entry in sorted(table.items()):
        match = KEY.fullmatch(key)
        if not match or entry.get("litellm_provider") not in providers or entry["mode"] != "chat":
            continue
        costs = [entry.get(name) for name in RATES.values()]
        if costs[0] and costs[1]:
            home = regions.setdefault(match["region"], {}) if match["region"] else models
            home[match["model"]] = [c if c is None else round(c * 1e6, 6) for c in costs]
    return {"models": models, "regions": regions}


def main() -> None:
    litellm = distribution("litellm")
    table = json.loads(Path(str(litellm.locate_file(TABLE))).read_bytes())
    for name, providers in PROVIDERS.items():
        document = {
            "source": f"{TABLE} in LiteLLM {litellm.version} (MIT licence, Berri AI)",
            "read_on": date.today().isoformat(),
            "columns": list(RATES),
            **prices(table, providers),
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
