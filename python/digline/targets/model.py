"""What a provider's target and its judges share: a priced model, its settings and preflight."""

import threading
from abc import ABC
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

from digline.errors import Refusal, RefusedError
from digline.run.case import Case
from digline.targets.pricing import Pricing, no_price

if TYPE_CHECKING:
    from digline.core.run import ConfigValue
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


_CASES_NAMED = 10


def lacking(cases: Iterable[Case], missing: Callable[[Case], Iterable[str]]) -> list[str]:
    """A sentence for each name that is `missing` from some case that will reach the target."""
    ids_by_name: dict[str, list[str]] = {}
    for case in cases:
        if case.calls_target:
            for name in missing(case):
                ids_by_name.setdefault(name, []).append(case.id)
    return [f"no value for {name} in {_cases(ids)}" for name, ids in sorted(ids_by_name.items())]


def refuse(subject: str | Refusal, problems: Iterable[str | Refusal]) -> None:
    """Raise one refusal that lists all the problems, if there are any."""
    if listed := [part for problem in problems for part in ("; ", problem)]:
        raise RefusedError(subject, " cannot run: ", *listed[1:])


def _cases(ids: list[str]) -> str:
    named = ", ".join(map(repr, ids[:_CASES_NAMED]))
    more = f" and {len(ids) - _CASES_NAMED} more" if len(ids) > _CASES_NAMED else ""
    return f"case{'s' * (len(ids) > 1)} {named}{more}"


class ModelCaller(ABC):  # noqa: B024
    """Calls one model. A subclass that is safe on several threads at once sets `concurrent`.

    Plugins subclass it, so private members here and in its subclasses have long or mangled names.
    """

    provider: str = ""
    prefill: str | None = None
    concurrent = False

    def __init__(self, model: str, pricing: Pricing) -> None:
        if not isinstance(model, str) or not model:
            raise RefusedError(f"model must be a model's name, not {model!r}")
        self.model = model
        self.pricing = pricing
        self.observed = ObservedIdentity(model)

    @property
    def priced(self) -> bool:
        """Whether every call will report its cost."""
        return self.pricing.knows(self.model)

    @property
    def config(self) -> "Mapping[str, ConfigValue]":
        """What a run records of this object: nothing, unless it names its `provider`."""
        if not self.provider:
            return {}
        return sent(
            provider=self.provider,
            model=self.model,
            **self._recorded_settings(),
            **self.observed.values,
        )

    def seed_observed(self, values: "Mapping[str, ConfigValue]") -> None:
        """Carry on from the `config` that an interrupted run recorded."""
        self.observed.resume(values)

    def secrets(self) -> tuple[str, ...]:
        """The credentials that must be kept out of whatever is stored or shown."""
        return ()

    def _recorded_settings(self) -> "dict[str, ConfigValue]":
        return {}

    def _preflight_obstacles(self) -> list[str]:
        return [] if self.priced else [no_price(self.model)]


def checked_max_tokens(max_tokens: int) -> int:
    if isinstance(max_tokens, bool) or not isinstance(max_tokens, int) or max_tokens < 1:
        raise RefusedError(f"max_tokens must be a whole number, 1 or more, not {max_tokens!r}")
    return max_tokens
