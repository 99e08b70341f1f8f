"""Retries: which failures are tried again and how soon, and the latency of the last attempt."""

import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Self, TypeVar

from digline.targets.model import updating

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

LONGEST_PAUSE = 120.0
"""A server that asks for a longer pause is not tried again."""

OUTAGE_CALLS, OUTAGE_SECONDS = 3, 30.0
"""A server is down once so many calls in a row were given up, the first of them so long ago."""


class CallFailure(NamedTuple):
    """How an attempt failed. One that `may_pass` is worth another."""

    may_pass: bool
    timed_out: bool = False
    rate_limited: bool = False
    retry_after: str = ""

    @classmethod
    def of_response(cls, status: int, headers: Mapping[str, str]) -> Self:
        may_pass = status in (408, 429) or status >= 500
        return cls(may_pass, False, status == 429, headers.get("retry-after", ""))


FINAL = CallFailure(may_pass=False)


class Retries:
    """Makes the calls to one server, for any number of threads.

    While the server is down a call gets a single attempt, so that a long run fails soon and still
    recovers with the first reply.
    """

    def __init__(self) -> None:
        self._given_up = 0
        self._down_from = math.inf
        self._shunned_until = -math.inf

    def call(
        self, attempt: Callable[[], T], failure_of: Callable[[BaseException], CallFailure]
    ) -> T:
        """What `attempt` returns, or else its last error."""
        import tenacity

        if time.monotonic() < self._shunned_until:
            raise TimeoutError("not sent, because the calls before it keep timing out")
        setbacks: list[CallFailure] = []

        def may_pass(error: BaseException) -> bool:
            setbacks.append(failure_of(error))
            return setbacks[-1].may_pass

        def pause(state: tenacity.RetryCallState) -> float:
            return pause_after(setbacks, state.idle_for)

        def stop(state: tenacity.RetryCallState) -> bool:
            return state.upcoming_sleep > LONGEST_PAUSE or self._is_down()

        retry = tenacity.retry_if_exception(may_pass)
        try:
            result = tenacity.Retrying(retry=retry, wait=pause, stop=stop, reraise=True)(attempt)
        except Exception:
            self._note_end(setbacks[-1])
            if _timed_out_twice(setbacks):
                raise TimeoutError("timed out twice") from None
            raise
        self._note_end(FINAL)
        return result

    def _is_down(self) -> bool:
        return self._given_up >= OUTAGE_CALLS and time.monotonic() >= self._down_from

    def _note_end(self, failure: CallFailure) -> None:
        with updating:
            if not failure.may_pass:
                self._given_up, self._down_from, self._shunned_until = 0, math.inf, -math.inf
                return
            self._given_up += 1
            self._down_from = min(self._down_from, time.monotonic() + OUTAGE_SECONDS)
            if failure.timed_out and self._is_down():  # Even one attempt would be a long wait.
                self._shunned_until = time.monotonic() + OUTAGE_SECONDS


def pause_after(setbacks: Sequence[CallFailure], waited: float) -> float:
    """The seconds before a call's next attempt: infinite if there is to be none."""
    import random

    last, attempts = setbacks[-1], len(setbacks)
    asked = _seconds(last.retry_after)
    # A generator of our own: drawing from the shared one would move a suite's seeded numbers.
    backoff = 0.25 * 2.0 ** min(attempts - 1, 5) * random.SystemRandom().uniform(0.5, 1.0)
    if _timed_out_twice(setbacks):
        return math.inf
    if attempts < ATTEMPTS:
        return backoff if asked is None else asked
    if last.rate_limited and waited < RATE_LIMIT_PATIENCE:
        return max(backoff, asked or 0.0)
    return math.inf


def _timed_out_twice(setbacks: Sequence[CallFailure]) -> bool:
    """Each timeout is a long wait, and may be billed."""
    return sum(failure.timed_out for failure in setbacks) > 1


def _seconds(retry_after: str) -> float | None:
    from email.utils import mktime_tz, parsedate_tz

    try:
        return max(0.0, float(retry_after))
    except ValueError:
        date = parsedate_tz(retry_after)
        return max(0.0, mktime_tz(date) - time.time()) if date else None
