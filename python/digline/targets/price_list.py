"""A provider's list prices, which ship as a data file beside its code."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from digline.targets.pricing import ModelPrice


class PriceList(Mapping[str, ModelPrice]):
    """The prices in a file, which names their `source` and the day that they were `read_on`.

    Where prices depend on the region, `region` is asked once, at the first look-up.
    """

    def __init__(self, path: Path, region: Callable[[], str] | None = None) -> None:
        self._file = json.loads(path.read_bytes())
        self._region = region
        self.source: str = self._file["source"]
        self.read_on: str = self._file["read_on"]

    @cached_property
    def _rates(self) -> dict[str, list[float]]:
        regional = self._file["regions"].get(self._region(), {}) if self._region else {}
        return {**self._file["models"], **regional}

    def __getitem__(self, model: str) -> ModelPrice:
        return ModelPrice(*self._rates[model])

    def __iter__(self) -> Iterator[str]:
        return iter(self._rates)

    def __len__(self) -> int:
        return len(self._rates)

    def __repr__(self) -> str:
        return f"<prices read on {self.read_on}>"
