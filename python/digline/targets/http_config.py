"""The configuration that an application reports with each answer."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from digline.errors import RefusedError
from digline.targets.config import endpoint_host, updating

if TYPE_CHECKING:
    from digline.core.settings import ConfigValue

CONTRACT_FIELDS = frozenset(
    {"provider", "model", "base_url", "region", "response_format", "json_mode"}
    | {"max_tokens", "temperature", "top_p", "top_k", "seed"}
)


class ReportedConfig:
    """Holds a run to the first configuration that is reported and is as `expected`."""

    def __init__(self, expected: "Mapping[str, ConfigValue] | None") -> None:
        self.values: dict[str, ConfigValue] = {}
        self._expected = {} if expected is None else _expectation(expected)

    def see(self, found: object) -> None:
        """Raise `ValueError` for a configuration that is malformed, unexpected or a change."""
        reported = _clean(found)
        for key in ("provider", "model"):
            if not isinstance(reported.get(key), str) or not reported[key]:
                raise ValueError(f"{key} must be a non-empty string")
        _agree(reported, self._expected, set(self._expected), "expect_config has")
        with updating:
            self.values = self.values or reported
        _agree(reported, self.values, {*reported, *self.values}, "this run began with")


def _expectation(expected: "Mapping[str, ConfigValue]") -> "dict[str, ConfigValue]":
    try:
        values = _clean(expected)
    except ValueError as error:
        raise RefusedError(f"expect_config: {error}") from None
    if not expected:
        raise RefusedError("expect_config is empty: name a setting, or leave it out")
    if blank := [key for key in expected if values.get(key, "") == ""]:
        raise RefusedError(f"expect_config has no value for {', '.join(blank)}")
    return values


def _clean(found: object) -> "dict[str, ConfigValue]":
    if not isinstance(found, Mapping):
        raise ValueError("an object is needed")
    values = {key: value for key, value in found.items() if value is not None}
    for key, value in found.items():
        if key not in CONTRACT_FIELDS:
            raise ValueError(f"{key!r} is none of {', '.join(sorted(CONTRACT_FIELDS))}")
        if not isinstance(value, str | int | float | None):
            raise ValueError(f"{key} must be a string, a number or a boolean")
        if isinstance(value, float) and not math.isfinite(value):
            raise ValueError(f"{key} must be finite")
    if "base_url" in values and (host := endpoint_host(str(values.pop("base_url")))):
        values["base_url"] = host
    return values


def _agree(
    reported: Mapping[str, object], held: Mapping[str, object], keys: set[str], source: str
) -> None:
    differences = [
        f"{key} is {reported.get(key)!r}, but {source} {held.get(key)!r}"
        for key in sorted(keys)
        if reported.get(key) != held.get(key)
    ]
    if differences:
        raise ValueError("; ".join(differences))
