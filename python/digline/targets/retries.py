"""Retries: how often and how soon a call is tried again, and the latency of the last attempt."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from digline.run.engine.failures import CallFailure, Side

# One lock for all the brief updates in this package: a lock of their own would keep targets and
# judges from being copied or pickled.
updating = threading.Lock()

CONNECT_TIMEOUT = 10.0

_attempt = threading.local()


def start_attempt() -> None:
    """Restart this thread's clock."""
    _attempt.started = time.perf_counter()


def latency_ms() -> float:
    """How long ago this thread's latest attempt began."""
    started: float = _attempt.started
    return (time.perf_counter() - started) * 1000


T = TypeVar("T")

ATTEMPTS = 7
"""Against a server that fails 8% of requests, 2 calls in 100 million use them all up."""

RATE_LIMIT_PATIENCE = 60.0
"""A 429 is tried again until the pauses add up to this, since quotas are counted by the minute."""

OUTAGE_CALLS, OUTAGE_SECONDS = 3, 30.0
"""A server is down once so many calls in a row have failed, the first of them so long ago."""


class Retries:
    """Makes the calls of one target or judge, for any number of threads, and reports to the run.

    A call has `ATTEMPTS` attempts, whose pauses double and add up to 8 to 16 seconds. After those a
    429 is tried every 4 to 8 seconds. `Retry-After` or `retry-after-ms` sets the pause, and
    `x-should-retry` overrules the status.

    While the server is down a call gets a single attempt, so that a long run fails soon and still
    recovers with the first reply. If that attempt times out, the calls of the next `OUTAGE_SECONDS`
    are not sent. Each target and judge keeps its own count, on each Dask worker.
    """

    def __init__(self, side: "Side", *, application: bool = False) -> None:
        self._side: Side = side
        self._application = application
        self._failed_calls = 0
        self._down_from = math.inf
        self._suspended_until = -math.inf

    def call(
        self,
        attempt: Callable[[], T],
        cost_ceiling: Callable[[], float | None] = lambda: None,
        *,
        retry: bool = True,
    ) -> T:
        """What `attempt` returns, or else its last error. It bills the replies that it gets."""
        from digline.run.engine.billing import current_ledger
        from digline.run.engine.failures import Caller, failure_of

        ledger, caller = current_ledger.get(), Caller(self._side, id(self), self._application)
        failures: list[CallFailure] = []
        waited = 0.0
        while True:
            ledger.start_attempt()
            if not failures and time.monotonic() < self._suspended_until:
                raise TimeoutError("not sent, because the calls before it keep timing out")
            start_attempt()
            try:
                result = attempt()
            except Exception as error:
                failures.append(failure := failure_of(error))
                if failure.may_be_billed:
                    ledger.bill_timeout(self._side, cost_ceiling())
                again = retry and failure.retry and not self._is_down()
                pause = pause_after(failures, waited) if again else math.inf
                if pause == math.inf:
                    self._note_end(failed=retry and failure.retry, timed_out=failure.timed_out)
                    ledger.call_ended(caller, error)
                    if _timed_out_twice(failures):
                        raise TimeoutError("timed out twice") from None
                    raise
            else:
                self._note_end(failed=False)
                ledger.call_ended(caller, None)
                return result
            ledger.admit()
            time.sleep(pause)
            waited += pause

    def _is_down(self) -> bool:
        return self._failed_calls >= OUTAGE_CALLS and time.monotonic() >= self._down_from

    def _note_end(self, *, failed: bool, timed_out: bool = False) -> None:
        with updating:
            if not failed:
                self._failed_calls, self._down_from = 0, math.inf
                self._suspended_until = -math.inf
                return
            self._failed_calls += 1
            self._down_from = min(self._down_from, time.monotonic() + OUTAGE_SECONDS)
            if timed_out and self._is_down():  # Even one attempt would be a long wait.
                self._suspended_until = time.monotonic() + OUTAGE_SECONDS


def pause_after(failures: "Sequence[CallFailure]", waited: float) -> float:
    """The seconds before a call's next attempt: infinite if there is to be none."""
    import random

    last, attempts = failures[-1], len(failures)
    # A generator of our own: drawing from the shared one would move a suite's seeded numbers.
    backoff = 0.25 * 2.0 ** min(attempts - 1, 5) * random.SystemRandom().uniform(0.5, 1.0)
    if _timed_out_twice(failures):
        return math.inf
    if attempts < ATTEMPTS:
        return backoff if last.retry_after is None else last.retry_after
    if last.status == 429 and waited < RATE_LIMIT_PATIENCE:
        return max(backoff, last.retry_after or 0.0)
    return math.inf


def _timed_out_twice(failures: "Sequence[CallFailure]") -> bool:
    """Each timeout is a long wait, and may be billed."""
    return sum(failure.timed_out for failure in failures) > 1
