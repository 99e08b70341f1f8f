"""Prices: a model's rates, the providers' price lists, and what a call costs."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from digline._startup import frozen
from digline.errors import RefusedError

if TYPE_CHECKING:
    from digline.core.usage import Usage


class UnknownModelError(KeyError):
    """A call cannot be priced: the model, or a rate that the call needs, is missing."""

    def __str__(self) -> str:
        return " ".join(map(str, self.args))


@frozen
class ModelPrice:
    """USD per million tokens. A cache rate of None is unknown, which is not the same as free."""

    input_per_mtok: float
    output_per_mtok: float
    cache_read_per_mtok: float | None = None
    cache_write_per_mtok: float | None = None

    def __post_init__(self) -> None:
        for name, rate in self.rates().items():
            if rate is None and name.startswith("cache"):
                continue
            if not isinstance(rate, int | float) or not 0 <= rate < math.inf:
                raise RefusedError(f"{name} must be a number of USD, 0 or more, not {rate!r}")

    def rates(self) -> dict[str, float | None]:
        """The four rates by name."""
        return {name: getattr(self, name) for name in ModelPrice.__dataclass_fields__}


@frozen
class Pricing:
    """Prices by model. A `declared` price is set by the suite, and a target's enters `config_hash`.

    The providers' lists hold the on-demand rates for text, with the higher ones for long prompts.
    Tokens that are only in a reply's `total_tokens` are priced as output. A reply without token
    counts from a model that is not free, or with cache writes that have no rate, is judged at an
    unknown cost. Under `--max-cost` it stops the run instead.
    """

    per_model: Mapping[str, ModelPrice]
    declared: frozenset[str] = frozenset()

    def knows(self, model: str) -> bool:
        return model in self.per_model

    def is_free(self, model: str) -> bool:
        """Whether a call costs nothing, however many tokens it takes."""
        return model in self.per_model and not any(self.per_model[model].rates().values())

    def declared_price(self, model: str) -> ModelPrice | None:
        """The model's price if the suite declared it."""
        return self.per_model.get(model) if model in self.declared else None

    def override(self, model: str, price: ModelPrice) -> Self:
        """A copy in which `model` is declared to cost `price`."""
        per_model = {**self.per_model, model: price}
        return replace(self, per_model=per_model, declared=self.declared | {model})

    def cost(self, model: str, usage: "Usage") -> float:
        """The USD that `usage` costs. Raises `UnknownModelError` rather than guess too little.

        Cache reads without a rate are priced as input, which is the most that they cost.
        """
        if model not in self.per_model:
            raise UnknownModelError(no_price(model))
        counts = (
            usage.input_tokens,
            usage.output_tokens,
            usage.cache_read_tokens,
            usage.cache_write_tokens,
        )
        price = self.per_model[model]
        if isinstance(self.per_model, PriceList):
            price = self.per_model.for_prompt(model, sum(counts) - usage.output_tokens)
        total, rates = 0.0, price.rates()
        if rates["cache_read_per_mtok"] is None:
            rates["cache_read_per_mtok"] = rates["input_per_mtok"]
        for count, (name, rate) in zip(counts, rates.items(), strict=True):
            if count and rate is None:
                raise UnknownModelError(
                    f"the price of {model!r} has no {name}, and the call used such tokens"
                )
            total += count * (rate or 0.0)
        return total / 1_000_000

    def why_unpriced(self, model: str, usage: "Usage | None") -> str | None:
        """Why a call with this `usage` has no cost, or None if it has one.

        Raises `UnknownModelError` for a model that has no price at all.
        """
        if model not in self.per_model:
            raise UnknownModelError(no_price(model))
        if usage is None:
            return None if self.is_free(model) else no_counts(model)
        try:
            self.cost(model, usage)
        except UnknownModelError as error:
            return str(error)
        return None


def free(*models: str) -> Pricing:
    """Prices that declare each model to cost nothing, as one that you host yourself does."""
    if not models:
        raise RefusedError('free() needs the name of a model, as in free("llama3.2")')
    return Pricing(dict.fromkeys(models, ModelPrice(0.0, 0.0, 0.0, 0.0)), frozenset(models))


def no_counts(model: str) -> str:
    return f"a reply of {model!r} reported no token counts"


def no_price(model: str) -> str:
    """The sentence for a model without a price, with how to declare one."""
    return (
        f"no price is known for the model {model!r}: pass pricing=free({model!r}) or "
        f"pricing=Pricing({{}}).override({model!r}, ModelPrice(input, output)), "
        "or in TOML give the target or the judge a `pricing` table"
    )


class PriceList(Mapping[str, ModelPrice]):
    """The prices in a provider's `prices.json`, read at the first look-up, as is `region`.

    The file also names its source, the day that it was read, and the models' shutdown dates, which
    the error for an unknown model quotes. `scripts/update_prices.py` refreshes it.
    """

    def __init__(self, path: Path, region: Callable[[], str] | None = None) -> None:
        self._path = path
        self._region = region

    @property
    def read_on(self) -> str:
        """The day on which the prices were taken from the source that the file names."""
        return str(_read(self._path)["read_on"])

    def shutdown_date(self, model: str) -> str | None:
        """The day on which the provider stops serving the model, if it has announced one."""
        date: str | None = _read(self._path)["shutdown"].get(model)
        return date

    def for_prompt(self, model: str, tokens: int) -> ModelPrice:
        """The price of a call with so long a prompt. Some models charge more above a size."""
        tier = _read(self._path)["long_prompts"].get(model)
        return ModelPrice(*tier[1:]) if tier and tokens > tier[0] else self[model]

    def in_region(self, region: Callable[[], str]) -> "PriceList":
        return PriceList(self._path, region)

    @cached_property
    def _rates(self) -> dict[str, list[float]]:
        file = _read(self._path)
        return {**file["models"], **file["regions"].get(self._region and self._region(), {})}

    def __getitem__(self, model: str) -> ModelPrice:
        return ModelPrice(*self._rates[model])

    def __iter__(self) -> Iterator[str]:
        return iter(self._rates)

    def __len__(self) -> int:
        return len(self._rates)

    def __repr__(self) -> str:
        return f"<list prices of {self.read_on}>"


@cache
def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())
