"""Failed calls: which are retried, which error their case, and which stop the run."""

import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from digline.errors import Refusal

LONGEST_PAUSE = 120.0
"""A server that asks for a longer pause is not tried again."""

REPEATS_TO_STOP = 5
"""A failure that one case could cause stops the run only when so many calls in a row have it."""

# Errors go by the names of their classes, so that those of httpx, botocore, requests and the SDKs
# are known without importing any of them.
_TIMEOUTS = {"TimeoutError", "TimeoutException", "Timeout", "ReadTimeoutError"}
_UNSENT = {"ConnectTimeout", "ConnectTimeoutError", "PoolTimeout"}
_DISCONNECTS = {"ConnectionError", "TransportError", "HTTPClientError"}

_BAD_KEY, _NO_CREDIT = "its credentials are refused", "its account has no credit or quota left"
_NO_MODEL, _BAD_SETTING = "its model or URL is unknown", "one of its settings is refused"

_CAUSE_OF_STATUS = {401: _BAD_KEY, 402: _NO_CREDIT, 403: _BAD_KEY, 407: _BAD_KEY}
_CAUSE_OF_STATUS |= {404: _NO_MODEL, 405: _NO_MODEL, 410: _NO_MODEL}
# Not every service has a status for these: Gemini answers 400 to a bad key, and Anthropic to a
# spent balance. A 429 that only says "quota" is no such error, since it may be that of a minute.
_CAUSE_OF_WORDS = {
    _NO_CREDIT: r"insufficient_quota|billing_(?:hard_limit|not_active|error)|budget_exceeded"
    r"|credit.balance|spend.limit|api usage limits",
    _BAD_KEY: r"api.key.(?:not.valid|invalid|expired)|(?:invalid|incorrect|valid).api.key"
    r"|permission_error|(?:accessdenied|unrecognizedclient|expiredtoken|invalidsignature)exception",
    _NO_MODEL: r"model_not_found|model_decommissioned|(?:invalid|unknown).model|not a valid model"
    r"|model identifier is invalid|on-demand throughput",
    _BAD_SETTING: r"unsupported.(?:parameter|value)|unrecognized request argument"
    r"|extra inputs are not permitted|deprecated for this model",
}
_MODERATION = r"moderation|flagged|guardrail|content.filter"


class CallFailure(NamedTuple):
    """How an attempt failed.

    `cause` is set if later calls would fail alike, and `certain` if no single case could cause it.
    `may_be_billed` is an attempt that timed out after it was sent.
    """

    retry: bool = False
    status: int | None = None
    retry_after: float | None = None
    timed_out: bool = False
    may_be_billed: bool = False
    cause: str = ""
    certain: bool = False


def failure_of(error: BaseException) -> CallFailure:
    """What an error says about trying again, also one that an SDK or an application has wrapped."""
    if isinstance(error, Refusal):
        return CallFailure(cause="it is not set up to make calls", certain=True)
    for link in _chain(error):
        with suppress(Exception):  # An error of the user's own may hold anything.
            if found := _failure_of_link(link):
                return found
    return CallFailure()


def failure_of_status(status: int, headers: Mapping[str, str], text: str = "") -> CallFailure:
    """What a reply with an error status, these lower-case headers and this text means."""
    text, pause, should_retry = text.lower(), _retry_after(headers), headers.get("x-should-retry")
    named = next((cause for cause, words in _CAUSE_OF_WORDS.items() if re.search(words, text)), "")
    if named == _NO_CREDIT:
        return CallFailure(status=status, cause=named, certain=status in (402, 403, 429))
    transient = status in (408, 409, 429) or status >= 500 or (status == 402 and pause is not None)
    if should_retry == "true" or (transient and should_retry != "false"):
        if pause is not None and pause > LONGEST_PAUSE:
            return CallFailure(status=status, cause=f"it asks for a pause of {pause:g} s")
        return CallFailure(True, status, pause)
    if status == 403 and not named:  # It may be a moderation filter's or a firewall's.
        return CallFailure(status=status, cause="" if re.search(_MODERATION, text) else _BAD_KEY)
    cause = _CAUSE_OF_STATUS.get(status)
    return CallFailure(status=status, cause=cause or named, certain=cause is not None)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _failure_of_link(error: Any) -> CallFailure | None:
    response = getattr(error, "response", None)
    if isinstance(response, dict):  # botocore's
        http = response["ResponseMetadata"]
        return failure_of_status(http["HTTPStatusCode"], http.get("HTTPHeaders", {}), str(error))
    status = getattr(error, "status_code", None) or getattr(response, "status_code", None)
    if isinstance(status, int) and status >= 300:
        text = str(error)
        with suppress(Exception):  # There may be no response, or one that was not read.
            text += response.text  # type: ignore[union-attr]
        return failure_of_status(status, getattr(response, "headers", {}), text)
    names = {kind.__name__ for kind in type(error).__mro__}
    if names & (_TIMEOUTS | _UNSENT):
        return CallFailure(retry=True, timed_out=True, may_be_billed=not names & _UNSENT)
    return CallFailure(retry=True) if names & _DISCONNECTS else None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    from email.utils import mktime_tz, parsedate_tz

    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) / per_second)
    date = parsedate_tz(headers.get("retry-after", ""))
    return max(0.0, mktime_tz(date) - time.time()) if date else None


Side = Literal["target", "judge"]


class Caller(NamedTuple):
    """A target or a judge whose calls are watched.

    An `application` may answer 401 or 404 to one case, as a model's provider does not.
    """

    side: Side
    key: int
    application: bool


class Fault(NamedTuple):
    """A failure that stops a run. `detail` is the error's own text, which may quote a request."""

    summary: str
    detail: str


class UnknownCost(Fault):
    """A call's cost is not known, which stops a run only under a cap."""


class FaultDetector:
    """Watches how the calls of one run end, on any number of threads."""

    def __init__(self, mask: Callable[[str], str]) -> None:
        self._mask = mask
        self._lock = threading.Lock()
        self._in_a_row: dict[int, int] = {}
        self._answered: set[int] = set()

    def succeeded(self, key: int) -> None:
        """Note that a call of the `Caller` with this key has ended well."""
        self._answered.add(key)
        self._in_a_row[key] = 0

    def failed(self, caller: Caller, failure: CallFailure, error: str) -> Fault | None:
        """The fault, if this failure shows that the run cannot go on."""
        if not failure.cause or (caller.application and failure.status is None):
            return None
        if caller.application and failure.cause == _NO_MODEL and caller.key in self._answered:
            return None
        with self._lock:
            repeats = self._in_a_row[caller.key] = self._in_a_row.get(caller.key, 0) + 1
        if repeats < REPEATS_TO_STOP and (caller.application or not failure.certain):
            return None
        status = f" (status {failure.status})" if failure.status else ""
        summary = f"the {caller.side} cannot be called, as {failure.cause}{status}"
        return Fault(summary, self._mask(error)[:1000])
