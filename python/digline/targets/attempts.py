"""The attempts that make up one call: how many, how far apart, and how long the last one took."""

import threading
import time

ATTEMPTS = 7
"""Against a server that fails 8% of requests, 2 calls in 100 million use them all up."""

CONNECT_TIMEOUT = 10.0

LONGEST_PAUSE = 120.0
"""A server that asks for a longer pause is not tried again."""


class _Call(threading.local):
    attempt_started = 0.0
    timed_out = False


_call = _Call()


def start_call() -> None:
    """Begin a call on this thread."""
    _call.timed_out = False
    start_attempt()


def start_attempt() -> None:
    """Restart the clock, so that failed attempts and the pauses after them are not latency."""
    _call.attempt_started = time.perf_counter()


def latency_ms() -> float:
    """How long ago this thread's latest attempt began."""
    return (time.perf_counter() - _call.attempt_started) * 1000


def note_timeout(give_up: type[Exception] = TimeoutError) -> None:
    """Raise `give_up` at a call's second timeout: each is a long wait, and may be billed."""
    if _call.timed_out:
        raise give_up(f"timed out twice, after {latency_ms() / 1000:.1f} s") from None
    _call.timed_out = True


def pause_before_retry(attempt: int, status: int | None, retry_after: str | None) -> float | None:
    """The seconds to wait after this attempt, counted from 1, or None if it was the last.

    `status` is None when no response came.
    """
    import random

    if attempt >= ATTEMPTS or not (status is None or status in (408, 429) or status >= 500):
        return None
    asked = _seconds(retry_after or "")
    if asked is None:
        # A generator of our own: drawing from the shared one would move a suite's seeded numbers.
        return 0.25 * 2.0 ** (attempt - 1) * random.SystemRandom().uniform(0.5, 1.0)
    return asked if asked <= LONGEST_PAUSE else None


def _seconds(retry_after: str) -> float | None:
    from email.utils import mktime_tz, parsedate_tz

    try:
        return max(0.0, float(retry_after))
    except ValueError:
        date = parsedate_tz(retry_after)
        return max(0.0, mktime_tz(date) - time.time()) if date else None
