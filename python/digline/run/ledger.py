"""What a target or a judge can tell, and ask, the run that is calling it.

Each case has its own ledger, in a context variable, so that its calls are known whichever thread,
coroutine or machine makes them. Outside a run there is no ledger and these functions do nothing.
"""

from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeAlias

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
