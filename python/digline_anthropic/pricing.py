"""Anthropic's list prices."""

from pathlib import Path

from digline.targets.price_list import PriceList
from digline.targets.pricing import Pricing

_PRICES = PriceList(Path(__file__).with_name("prices.json"))

ANTHROPIC_PRICING = Pricing(_PRICES)
PRICES_READ_ON = _PRICES.read_on
