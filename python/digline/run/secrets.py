"""Keeping credentials out of what a run stores and shows."""

import os
import re
from collections.abc import Iterable
from typing import Any

from digline.text import masked

_NAMED_LIKE_A_SECRET = re.compile(
    r"(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(?:_|$)", re.IGNORECASE
)
_URL_PASSWORD = re.compile(r"(://[^/\s:]*:)[^/\s]+@")

# A short value is likely to be an ordinary word as well, such as a dummy key `test` or the password
# `postgres`. The less sure we are that it is a secret, and the more that masking costs, the longer
# it must be.
_DECLARED_AT_LEAST, _GUESSED_AT_LEAST, _IN_DATA_AT_LEAST = 4, 8, 16


class Secrets:
    """What the `secrets()` of targets and judges give, and what the environment seems to hold."""

    def __init__(self, systems: Iterable[Any]) -> None:
        values = {
            value
            for name, value in os.environ.items()
            if len(value) >= _GUESSED_AT_LEAST and _NAMED_LIKE_A_SECRET.search(name)
        }
        for system in systems:
            if callable(declared := getattr(system, "secrets", None)):
                values.update(value for value in declared() if len(value) >= _DECLARED_AT_LEAST)
        # An exception may quote a value, which spells out the line break that made it invalid.
        values |= {bare for value in values if len(bare := value.strip()) >= _DECLARED_AT_LEAST}
        self._all = values
        self._long = [value for value in values if len(value) >= _IN_DATA_AT_LEAST]

    def mask(self, message: str) -> str:
        """A reason or a message without credentials, or passwords in URLs."""
        for value in self._all:
            if value in message:
                message = masked(message, self._all)
                break
        return _URL_PASSWORD.sub(r"\1***@", message) if "://" in message else message

    def occur_in(self, text: str) -> bool:
        """Whether `mask_data` has anything to do to the data of which this is the JSON."""
        return any(value in text for value in self._long)

    def mask_data(self, data: Any) -> Any:
        """JSON data without those credentials that are too long to be there by chance."""
        if isinstance(data, dict):
            return {self.mask_data(key): self.mask_data(item) for key, item in data.items()}
        if isinstance(data, list):
            return [self.mask_data(item) for item in data]
        return masked(data, self._long) if isinstance(data, str) else data
