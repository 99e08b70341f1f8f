"""Billing: each call's tokens and cost, a run's totals, and the cost cap.

Each case has its own ledger, in a context variable, so that its calls are known whichever thread,
coroutine or machine makes them. Outside a run there is no ledger and these functions do nothing.
"""

import threading
from collections.abc import Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeAlias

from digline.core.assertions import Assertion, innermost, is_judged
from digline.core.records import Record
from digline.core.usage import NO_CALLS, CallTotals, Usage
from digline.run.engine.protocols import judges_of

if TYPE_CHECKING:
    from digline.core.usage import Usage


Call: TypeAlias = "tuple[Usage | None, float | None] | None"
"""The tokens and the cost that a call reported, or None for a call that raised."""


class Ledger:
    """The judges' calls for the case in hand, and the time that any one call may take."""

    def __init__(self, timeout: float | None = None) -> None:
        self.judge_calls: list[Call] = []
        self.timeout = timeout
        self.timeout_taken = False

    def add_judge_call(self, call: Call) -> None:
        self.judge_calls.append(call)


current_ledger: ContextVar[Ledger | None] = ContextVar("digline_ledger", default=None)


def record_judge_call(usage: "Usage | None", cost: float | None) -> None:
    """Put on the run's bill a judge's call that returned. None stands for not reported."""
    if ledger := current_ledger.get():
        ledger.add_judge_call((usage, cost))


def record_judge_raised() -> None:
    """Note that a judge's call raised, and so is missing from the run's bill."""
    if ledger := current_ledger.get():
        ledger.add_judge_call(None)


def call_timeout() -> float | None:
    """The seconds that `--timeout` allows a call, if it was given.

    Whoever asks undertakes to enforce it, on each attempt if it retries: the run then waits for
    this call to end. A call that does not ask is abandoned when the time is up.
    """
    if ledger := current_ledger.get():
        ledger.timeout_taken = True
        return ledger.timeout
    return None


# Below this, a cost or a count can be added up any number of times and still be stored.
_LARGEST = 1e12
_NO_TOKENS = Usage(0, 0, thinking_tokens=0)


def as_call(usage: object, cost: Any) -> tuple[Usage | None, float | None]:
    """What a call reported, with None for a part that cannot go on a bill."""
    counted = isinstance(usage, Usage) and max(usage.to_record().values()) < _LARGEST
    try:
        priced = cost is not None and 0 <= cost < _LARGEST
    except (TypeError, ValueError, ArithmeticError):
        priced = False
    return usage if counted else None, float(cost) if priced else None  # type: ignore[return-value]


def totals(calls: Sequence[Call]) -> CallTotals:
    return CallTotals.from_record(totals_record(calls))


def totals_record(calls: Sequence[Call]) -> Record:
    """The record of these calls' totals, which the journal takes for every case."""
    returned = [call for call in calls if call is not None]
    tokens = [usage for usage, _ in returned if usage is not None]
    costs = [cost for _, cost in returned if cost is not None]
    record: Record = {
        "calls": len(returned),
        "counted": len(tokens),
        "every_call_seen": len(returned) == len(calls),
        "every_cost_known": len(costs) == len(returned),
        "spent_usd": sum(costs, 0.0),
    }
    if tokens:
        record["tokens"] = sum(tokens[1:], tokens[0]).to_record()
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


class Meter:
    """Reads a judge's counters. Readings add up to their growth, whichever thread takes them."""

    def __init__(self, judge: Any) -> None:
        self._judge = judge
        self._lock = threading.Lock()
        self._last = self._counters()

    def read(self) -> list[Call]:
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
        rest: Call = (usage and _NO_TOKENS, 0.0)
        returned = [(usage, cost), *[rest] * (int(calls) - 1)] if calls > 0 or cost else []
        return [*returned, *[None] * int(raised)]

    def _counters(self) -> dict[str, Any]:
        tokens = self._judge.tokens
        counters = tokens.to_record() if isinstance(tokens, Usage) else {}
        for name in ("calls", "raised_calls", "spent_usd"):
            if isinstance(count := getattr(self._judge, name, None), int | float):
                counters[name] = count
        return counters
