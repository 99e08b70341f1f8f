import json
from datetime import date
from importlib.resources import files

import pytest

from digline.core import RefusedError
from digline.targets import ModelPrice, Pricing, UnknownModelError, Usage, free
from digline_bedrock import bedrock_pricing
from digline_openai import OPENAI_PRICING, OpenAITarget


def test_cost_sums_each_count_at_its_rate():
    pricing = Pricing({"m": ModelPrice(2, 10, 0.5, 4)})
    assert pricing.cost("m", Usage(1000, 100, 200, 50, thinking_tokens=60)) == 0.0033


def test_what_cannot_be_priced_is_never_free():
    pricing = Pricing({"m": ModelPrice(2, 10)})
    with pytest.raises(UnknownModelError, match=r"^no price is known for the model 'x'"):
        pricing.cost("x", Usage(1, 1))
    with pytest.raises(KeyError, match="no cache_write_per_mtok"):
        pricing.cost("m", Usage(1, 1, 0, 5))


def test_a_cache_read_without_a_rate_costs_as_much_as_input():
    assert Pricing({"m": ModelPrice(2, 10)}).cost("m", Usage(976, 9, 1024)) == 0.00409


@pytest.mark.parametrize("rate", [-1, float("nan"), float("inf"), "1", None])
def test_a_rate_must_be_an_amount(rate):
    with pytest.raises(RefusedError, match="output_per_mtok"):
        ModelPrice(1, rate)


def test_free_declares_all_four_rates():
    assert free("a") == Pricing({}).override("a", ModelPrice(0.0, 0.0, 0.0, 0.0))
    with pytest.raises(RefusedError):
        free()


def test_only_a_declared_price_is_recorded(prompt):
    declared = OPENAI_PRICING.override("gpt-5", ModelPrice(1, 2))
    listed, own = (OpenAITarget(prompt, "gpt-5", 9, pricing=p) for p in (OPENAI_PRICING, declared))
    assert (listed.price_digest, own.price_digest) == ("", "dc4ae350e9eddf2f")
    assert listed.config == {"provider": "openai", "model": "gpt-5", "max_tokens": 9}
    rates = {"pricing": "declared", "input_per_mtok": 1, "output_per_mtok": 2}
    assert own.config == {**listed.config, **rates}


def test_each_price_list_is_valid_and_says_where_it_is_from(api):
    file = json.loads((files(f"digline_{api.provider.name}") / "prices.json").read_bytes())
    assert "LiteLLM" in file["source"]
    assert date.fromisoformat(file["read_on"])
    for models in (file["models"], *file["regions"].values()):
        assert all(ModelPrice(*rates).output_per_mtok > 0 for rates in models.values())
        for model in models.keys() & file["models"].keys():
            pairs = zip(models[model], file["models"][model], strict=True)
            assert all(own is not None or general is None for own, general in pairs)
    assert all(map(date.fromisoformat, file["shutdown"].values()))


def test_a_long_prompt_is_priced_at_the_higher_rates():
    short, long = (OPENAI_PRICING.cost("gpt-5.4", Usage(n, 1000)) for n in (272_000, 300_000))
    assert (short, long) == (0.695, 1.5225)


def test_a_region_has_its_own_bedrock_prices():
    ohio, tokyo = (bedrock_pricing(region).per_model for region in ("us-east-2", "ap-northeast-1"))
    model = "amazon.nova-lite-v1:0"
    assert ohio[model].input_per_mtok < tokyo[model].input_per_mtok
    everywhere = "global.anthropic.claude-haiku-4-5-20251001-v1:0"
    assert ohio[everywhere] == tokyo[everywhere]
