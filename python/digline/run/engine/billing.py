"""Billing: each call's tokens and cost, a run's totals, and the cost cap.

Each case has its own ledger, in a context variable, so that its calls are known whichever thread,
coroutine or machine makes them. Outside a run these functions do nothing.
"""

import threading
from collections.abc import Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

from digline.core.assertions import Assertion, innermost, is_judged
from digline.core.records import Record
from digline.core.usage import NO_CALLS, CallTotals, Usage, total_usage
from digline.errors import RefusedError
from digline.run.engine.protocols import judges, judges_of

if TYPE_CHECKING:
    from digline.run.engine.failures import Caller, Fault, Side


class Call(NamedTuple):
    """The tokens and the cost that a call reported. In a list of calls, None is one that raised.

    The cost of a call that timed out is `estimated`. `unpriced` says why there is no cost.
    """

    usage: Usage | None
    cost: float | None
    estimated: bool = False
    unpriced: str | None = None


class RunStopped(Exception):
    """Raised when a run stops with cases left to do: by a `fault`, or else at its cost cap.

    These failures stop a run:

    - Status 401, 402 or `insufficient_quota`, a 403 that names the credentials, and 404, 405 or 410
      stop it at once if they come from a provider.
    - From an `HttpTarget` or a function they stop it after 5 calls in a row, and the last three do
      so only if no call has succeeded.
    - From either, these stop it after 5 calls in a row: any other 403 but a moderation filter's, a
      400 that names the key, the balance, the model or an unsupported parameter, and a request to
      pause for over 120 seconds.

    A function's exception counts if it, or its cause, has a `status_code` or a `response`, as those
    of the SDKs, httpx and requests do.
    """

    def __init__(self, message: str, fault: "Fault | None" = None) -> None:
        super().__init__(message)
        self.fault = fault


class CostCeilingReached(RunStopped):
    """A run spent its `max_cost` with cases left to do."""


class CostCap:
    """What a run has spent, and whether it may start another call. Threads share one."""

    def __init__(self, max_cost: float | None, spent: float = 0.0) -> None:
        self.max_cost = max_cost
        self.spent = 0.0
        self.fault: Fault | None = None
        self.is_reached = False
        self._dearest: float | None = None
        self._estimates: list[float] = []
        self._reason: str | None = None
        self._lock = threading.Lock()
        self._add(spent)

    def reason(self) -> str | None:
        """Why no more calls may start, once that is so."""
        return self._reason

    def stop(self, reason: str) -> None:
        """Let no more calls start. The first reason stays."""
        self._reason = self._reason or reason

    def stop_for(self, fault: "Fault") -> None:
        """Let no more calls start, since they would fail."""
        with self._lock:
            if self._reason is None:
                self.fault = fault
                self.stop(f"{fault.summary} [{fault.detail}]")

    def timed_out(self, ceiling: float | None) -> Call:
        """A call that timed out, which costs `ceiling` at most. A cap needs a figure for it."""
        if ceiling == 0 or self.max_cost is None:
            return Call(None, 0.0 if ceiling == 0 else None)
        return Call(None, ceiling or self._dearest, estimated=True)

    def charge(self, call: Call) -> None:
        with self._lock:
            if call.cost is not None:
                if call.estimated:
                    self._estimates.append(call.cost)
                else:
                    self._dearest = max(self._dearest or 0.0, call.cost)
                self._add(call.cost)
            elif self.max_cost is not None and self._reason is None:
                from digline.run.engine.failures import UnknownCost

                what = "timed out at an unknown cost" if call.estimated else "reported no cost"
                why = f" ({call.unpriced})" if call.unpriced else ""
                reason = f"a call {what}{why}, so --max-cost cannot be enforced"
                self.fault = UnknownCost("a call's cost is unknown", reason)
                self.stop(reason)

    def _add(self, cost: float) -> None:
        self.spent += cost
        if self.max_cost is None:
            return
        # A call that timed out may have cost as much as any that came after it.
        shortfall = sum(max(0.0, (self._dearest or 0.0) - each) for each in self._estimates)
        if round(self.spent + shortfall, 9) >= self.max_cost:
            self.is_reached |= self._reason is None
            self.stop(f"the cost cap of {self.max_cost:g} USD is reached")


class Ledger:
    """What a target or a judge tells the case in hand. This one, for outside a run, ignores it."""

    timeout: float | None = None
    timeout_taken = False

    def admit(self) -> None:
        """Raise `Halted` if the run may start no more calls."""

    def start_attempt(self) -> None:
        """`admit` an attempt of a caller that itself reports its costs and how its calls end."""

    def bill(self, side: "Side", call: Call | None) -> None:
        """Put an attempt on the bill."""

    def bill_reply(self, side: "Side", call: Call) -> None:
        """`bill` a reply before it is read. Under a cap, one without a cost is not scored."""
        self.bill(side, call)
        if call.cost is None:
            self.admit()

    def bill_timeout(self, side: "Side", ceiling: float | None) -> None:
        """Put on the bill an attempt that timed out, and that costs `ceiling` at most."""

    def call_ended(self, caller: "Caller", error: Exception | None) -> None:
        """Note how a call ended, retries and all. Raises `Halted` if that stops the run."""


NO_LEDGER = Ledger()

current_ledger: ContextVar[Ledger] = ContextVar("digline_ledger", default=NO_LEDGER)

billed_by: "ContextVar[Side | None]" = ContextVar("digline_billed_by", default=None)
"""Set during a call of a provider's target or judge, so that a wrapped client bills it no more."""


def record_judge_call(usage: Usage | None, cost: float | None) -> None:
    """Puts a call of your own judge on the run's bill. None stands for not reported.

    Give the judge the attribute `priced = True`, call this after each call that returns, and call
    `record_judge_raised` for one that raises. A free judge calls neither.

    A provider's judge bills itself, also where a custom check holds it as a global. An object with
    `config`, `calls`, `spent_usd`, `tokens` and optionally `raised_calls` is billed by how these
    grow during the run. Any other judge is on no bill, so `--max-cost` is refused.
    """
    current_ledger.get().bill("judge", Call(usage, cost))


def record_judge_raised() -> None:
    """Note that a judge's call raised, and so is missing from the run's bill."""
    current_ledger.get().bill("judge", None)


def call_timeout() -> float | None:
    """The seconds that `--timeout` allows a call, if it was given.

    Whoever asks undertakes to enforce it, on each attempt if it retries: the run then waits for
    this call to end. A call that does not ask is abandoned when the time is up.
    """
    ledger = current_ledger.get()
    ledger.timeout_taken = True
    return ledger.timeout


# Below this, a cost or a count can be added up any number of times and still be stored.
_LARGEST = 1e12
_NO_TOKENS = Usage(0, 0, thinking_tokens=0)


def as_call(usage: Any, cost: Any, estimated: bool = False, unpriced: Any = None) -> Call:
    """What a call reported, with None for a part that cannot go on a bill."""
    counted = isinstance(usage, Usage) and max(usage.to_record().values()) < _LARGEST
    try:
        priced = cost is not None and 0 <= cost < _LARGEST
    except (TypeError, ValueError, ArithmeticError):
        priced = False
    if priced:
        return Call(usage if counted else None, float(cost), estimated)
    return Call(usage if counted else None, None, estimated, str(unpriced) if unpriced else None)


def latency_of(reported_ms: Any, seconds: float) -> float:
    """An answer's latency as its target reported it, or else as measured. No check sees this."""
    if isinstance(reported_ms, (int, float)) and 0 <= reported_ms < _LARGEST:
        return float(reported_ms)
    return round(seconds * 10_000) / 10


def totals(calls: Sequence[Call | None]) -> CallTotals:
    return CallTotals.from_record(totals_record(calls))


def totals_record(calls: Sequence[Call | None]) -> Record:
    """The record of these calls' totals, which the journal takes for every case."""
    returned, tokens, spent, is_known = 0, [], 0.0, True
    for call in calls:
        if call is not None:
            usage, cost, estimated, _ = call
            returned += 1
            tokens += [] if usage is None else [usage]
            spent += cost or 0.0
            is_known &= cost is not None and not estimated
    record: Record = {
        "calls": returned,
        "counted": len(tokens),
        "every_call_seen": returned == len(calls),
        "every_cost_known": is_known,
        "spent_usd": spent,
    }
    if tokens and (total := total_usage(tokens)):
        record["tokens"] = total.to_record()
    return record


def reports_calls(judge: object) -> bool:
    """Whether the judge uses `record_judge_call`, which it says by having `priced`."""
    return hasattr(judge, "priced")


def has_counters(judge: object) -> bool:
    """Whether the judge keeps running totals in attributes, and only there."""
    members = ("calls", "spent_usd", "tokens", "config")
    return all(hasattr(judge, name) for name in members) and not reports_calls(judge)


def unaccounted(check: Assertion) -> bool:
    """Whether the check may make paid calls that no bill shows."""
    if not is_judged(check) or reports_calls(innermost(check)):
        return False
    found = judges_of(check)
    return not found or not all(reports_calls(judge) or has_counters(judge) for judge in found)


def opening_judge_totals(checks: Sequence[Assertion]) -> CallTotals:
    """No calls yet. A flag is None where these checks' judges could never show it to be true."""
    if any(map(unaccounted, checks)):
        return CallTotals()
    metered = [judge for check in checks for judge in judges_of(check) if has_counters(judge)]
    if all(hasattr(judge, "raised_calls") for judge in metered):
        return NO_CALLS
    return CallTotals(every_cost_known=True)


def refuse_unpriced(target: object, checks: Sequence[Assertion]) -> None:
    """Refuse a cost cap that could not be enforced."""
    for system in (target, *judges(checks)):
        if not getattr(system, "priced", True):
            raise RefusedError(
                f"--max-cost cannot be enforced: {type(system).__name__} reports no cost. "
                "Give its model a price, or an HTTP target a cost_path"
            )
    for check in filter(unaccounted, checks):
        raise RefusedError(
            f"--max-cost cannot be enforced: the judge of {check.name!r} reports no cost. If "
            "it is free, or calls digline.run.record_judge_call, set `priced = True` on it"
        )


class Meter:
    """Reads a judge's counters. Readings add up to their growth, whichever thread takes them."""

    def __init__(self, judge: Any) -> None:
        self._judge = judge
        self._lock = threading.Lock()
        self._last = self._counters()

    def read(self) -> list[Call | None]:
        """The calls since the last reading. The first of them carries the tokens and the cost."""
        with self._lock:
            before, now = self._last, self._counters()
            self._last = now
        grown = {name: count - before.get(name, 0) for name, count in now.items()}
        calls, raised, cost = (
            grown.pop(name, 0) for name in ("calls", "raised_calls", "spent_usd")
        )
        try:
            usage = Usage(**grown)
        except (TypeError, ValueError):
            usage = None
        rest = Call(usage and _NO_TOKENS, 0.0)
        returned = [Call(usage, cost), *[rest] * (int(calls) - 1)] if calls > 0 or cost else []
        return [*returned, *[None] * int(raised)]

    def _counters(self) -> dict[str, Any]:
        tokens = self._judge.tokens
        counters = tokens.to_record() if isinstance(tokens, Usage) else {}
        for name in ("calls", "raised_calls", "spent_usd"):
            if isinstance(count := getattr(self._judge, name, None), int | float):
                counters[name] = count
        return counters
