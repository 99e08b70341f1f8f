"""What a provider's target and judges share: a priced model, its billed calls and its preflight."""

from abc import ABC
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, ClassVar, NamedTuple, TypeAlias

from digline.errors import Refusal, RefusedError
from digline.run.case import Case
from digline.targets import retries
from digline.targets.pricing import Pricing, UnknownModelError, no_counts, no_price
from digline.targets.retries import Retries, updating

if TYPE_CHECKING:
    from digline.core.inputs import Finish
    from digline.core.replies import Completion
    from digline.core.run import ConfigValue
    from digline.core.usage import Usage
    from digline.run.engine.billing import Call
    from digline.run.engine.failures import Side


def sent(**values: "ConfigValue") -> "dict[str, ConfigValue]":
    """The settings that are not None, for a provider's `config` to record only what was sent."""
    return {name: value for name, value in values.items() if value is not None}


CompletionResult: TypeAlias = "Completion | tuple[str, Usage | None]"
"""What `_complete` returns: `(text, usage)`, or a `Completion`, which can say more."""


def as_completion(result: CompletionResult) -> "Completion":
    """What `_complete` returned as a `Completion`, whichever of its two forms it has."""
    from digline.core.replies import Completion

    return result if isinstance(result, Completion) else Completion(*result)


def finish_of(
    word: str | None, table: "Mapping[str, Finish]"
) -> "tuple[Finish | None, str | None]":
    """A provider's word for why a reply ended, as `(finish, finish_raw)`."""
    return (table.get(word, "other"), word) if word else (None, None)


@lru_cache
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
    """Tracks which model answers to the name `asked_as`, so that a run measures only one.

    A run records the `resolved_model` and the `fingerprint` that replies name. A reply from another
    model errors its case, and a second fingerprint removes that field.
    """

    def __init__(self, asked_as: str) -> None:
        self.asked_as = asked_as
        self._seen: dict[str, ConfigValue] = {}

    @property
    def values(self) -> "dict[str, ConfigValue]":
        return {"resolved_model": None, "fingerprint": None} | self._seen

    def see(self, reply: "Completion") -> None:
        """Take note of a reply. Raises `ValueError` if another model gave it."""
        from digline.run.engine.protocols import merge_observed

        seen = sent(resolved_model=reply.model or None, fingerprint=reply.fingerprint or None)
        with updating:
            self._seen = merge_observed(self._seen, seen)

    def resume(self, values: "Mapping[str, ConfigValue]") -> None:
        """Start from what the earlier part of the run recorded."""
        model, fingerprint = values.get("resolved_model"), values.get("fingerprint")
        # If replies came and left no fingerprint, a later one would not hold for the whole run.
        seen = {"resolved_model": model, "fingerprint": fingerprint}
        self._seen = seen if model is not None else sent(**seen)


_CASES_NAMED = 10


def missing_values(cases: Iterable[Case], missing: Callable[[Case], Iterable[str]]) -> list[str]:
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


_TOKENS_AROUND_PROMPTS = 32


class BilledReply(NamedTuple):
    """A reply that is on the bill. A cost of None is unknown, and `unpriced` says why."""

    completion: "Completion"
    cost: float | None
    latency_ms: float
    unpriced: str | None


class ModelCaller(ABC):
    """Calls one model. A subclass that is safe on several threads at once sets `concurrent`.

    Plugins subclass it, so private members here and in its subclasses have long or mangled names.
    """

    provider: str = ""
    prefill: str | None = None
    concurrent = False
    _billed_side: "ClassVar[Side]"
    _retries_calls = False

    def __init__(self, model: str, pricing: Pricing) -> None:
        if not isinstance(model, str) or not model:
            raise RefusedError(f"model must be a model's name, not {model!r}")
        self.model = model
        self.pricing = pricing
        self.observed = ObservedIdentity(model)
        self.__retries = Retries(self._billed_side)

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

    def _call_model(self, complete: "Callable[[], CompletionResult]", *prompts: str) -> BilledReply:
        """One call. Each attempt goes on the bill before anything can reject its reply."""
        from digline.core.replies import UnusableReply
        from digline.run.engine.billing import billed_by

        def attempt() -> BilledReply:
            token = billed_by.set(self._billed_side)
            try:
                reply = as_completion(complete())
            except UnusableReply as error:
                if error.is_billed:
                    self.__bill(error.usage, retries.latency_ms())
                raise
            finally:
                billed_by.reset(token)
            latency_ms = retries.latency_ms()
            call = self.__bill(reply.usage, latency_ms, reply.unpriced)
            return BilledReply(reply, call.cost, latency_ms, call.unpriced)

        billed = self.__retries.call(
            attempt, lambda: self.__cost_ceiling(prompts), retry=self._retries_calls
        )
        self.observed.see(billed.completion)
        return billed

    def __bill(
        self, usage: "Usage | None", latency_ms: float, unpriced: str | None = None
    ) -> "Call":
        from digline.run.engine.billing import Call, current_ledger

        cost = None
        try:
            cost = None if unpriced else self.__cost(usage)
            if cost is None and not unpriced:
                why = self.pricing.why_unpriced
                unpriced = why(self.model, usage) if usage else no_counts(self.model)
        finally:
            self._count_reply(usage, cost, latency_ms)
            call = Call(usage, cost, unpriced=unpriced)
            current_ledger.get().bill_reply(self._billed_side, call)
        return call

    def __cost(self, usage: "Usage | None") -> float | None:
        if usage is None:
            return 0.0 if self.pricing.is_free(self.model) else None
        try:
            return self.pricing.cost(self.model, usage)
        except UnknownModelError:
            if self.priced:  # Only the rate of cache writes is missing.
                return None
            raise

    def __cost_ceiling(self, prompts: Iterable[str]) -> float | None:
        """The most that a call can cost: no token is shorter than a byte."""
        from digline.core.usage import Usage

        size = sum(len(prompt.encode()) for prompt in prompts) + _TOKENS_AROUND_PROMPTS
        limit = self._token_limit()
        with suppress(UnknownModelError):
            return self.__cost(Usage(size, limit) if limit else None)
        return None

    def _token_limit(self) -> int | None:
        return getattr(self, "max_tokens", None)

    def _count_reply(self, usage: "Usage | None", cost: float | None, latency_ms: float) -> None:  # noqa: B027
        """Is given each reply, for a caller that keeps totals of its own."""

    def _recorded_settings(self) -> "dict[str, ConfigValue]":
        return {}

    def _preflight_problems(self) -> list[str]:
        return [] if self.priced else [no_price(self.model)]


def checked_max_tokens(max_tokens: int) -> int:
    if isinstance(max_tokens, bool) or not isinstance(max_tokens, int) or max_tokens < 1:
        raise RefusedError(f"max_tokens must be a whole number, 1 or more, not {max_tokens!r}")
    return max_tokens
