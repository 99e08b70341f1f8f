"""Bedrock's on-demand list prices, which differ by region."""

from collections.abc import Callable
from pathlib import Path

from digline.targets.price_list import PriceList
from digline.targets.pricing import Pricing

_PRICES = PriceList(Path(__file__).with_name("prices.json"))

PRICES_READ_ON = _PRICES.read_on


def bedrock_pricing(region: str | Callable[[], str]) -> Pricing:
    """The prices in a region: its own where the list has them, else the model id's general one.

    A function is asked for the region at the first look-up.
    """
    return Pricing(_PRICES.in_region(region if callable(region) else lambda: region))
