"""The settings that a run records of a target or a judge."""

import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from digline.core.settings import ConfigValue
    from digline.targets.completion import Completion

# One lock for all the brief updates in this package: a lock of their own would keep targets and
# judges from being copied or pickled.
updating = threading.Lock()


def sent(**values: "ConfigValue") -> "dict[str, ConfigValue]":
    """The values that are not None."""
    return {name: value for name, value in values.items() if value is not None}


def endpoint_host(base_url: str | None) -> str | None:
    """A URL's `host[:port]` in lower case, which is all of it that cannot be a secret."""
    from urllib.parse import urlsplit

    if not base_url:
        return None
    try:
        parts = urlsplit(base_url if "://" in base_url else f"//{base_url}")
        host, port = parts.hostname, parts.port
    except ValueError:
        return None
    return f"{host}:{port}" if host and port is not None else host


class ObservedIdentity:
    """Which model answers to the name `asked_as`, from the first reply that says."""

    def __init__(self, asked_as: str) -> None:
        self._asked_as = asked_as
        self._model: ConfigValue = None
        self._fingerprint: ConfigValue = None
        self._fingerprint_varies = False

    @property
    def values(self) -> "dict[str, ConfigValue]":
        fingerprint = None if self._fingerprint_varies else self._fingerprint
        return {"resolved_model": self._model, "fingerprint": fingerprint}

    def see(self, reply: "Completion") -> None:
        """Take note of a reply. Raises `ValueError` if another model gave it."""
        with updating:
            self._model = self._model or reply.model or None
            if reply.model and reply.model != self._model:
                raise ValueError(
                    f"{self._asked_as!r} was answered by {self._model!r} and now by "
                    f"{reply.model!r}; a run measures one model, so name a fixed version"
                )
            self._fingerprint = self._fingerprint or reply.fingerprint or None
            if reply.fingerprint and reply.fingerprint != self._fingerprint:
                self._fingerprint_varies = True

    def resume(self, values: "Mapping[str, ConfigValue]") -> None:
        """Start from what the earlier part of the run recorded."""
        with updating:
            self._model = values.get("resolved_model")
            self._fingerprint = values.get("fingerprint")
            # If replies came and left no fingerprint, a later one would not hold for the whole run.
            self._fingerprint_varies = self._model is not None and self._fingerprint is None
