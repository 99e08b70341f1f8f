"""A provider's list prices, which ship as a data file beside its code."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from digline.targets.pricing import ModelPrice


class PriceList(Mapping[str, ModelPrice]):
    """The prices in a file, read at the first look-up. `region` is asked then too."""

    def __init__(self, path: Path, region: Callable[[], str] | None = None) -> None:
        self._path = path
        self._region = region

    @property
    def read_on(self) -> str:
        """The day on which the prices were taken from the source that the file names."""
        return str(_read(self._path)["read_on"])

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
