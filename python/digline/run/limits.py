"""How many cases at once, how long a call, and how much money."""

import inspect
import threading
from typing import NamedTuple

from digline.core.assertions import innermost
from digline.run.suite import Suite

DEFAULT_JOBS = 8


class Limits(NamedTuple):
    """The cases in flight, the seconds that one call may take, and the USD that a run may spend.

    With `jobs` None, `default_jobs` decides, and code that is not known to bear threads is entered
    by one at a time.
    """

    jobs: int | None = None
    timeout: float | None = None
    max_cost: float | None = None


NO_LIMITS = Limits()


class RunStopped(Exception):
    """A run ended at its cost cap, with cases left to do."""


def is_async(function: object) -> bool:
    """Whether this is an `async def`, or an object whose `__call__` is one."""
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


def bears_threads(system: object) -> bool:
    """Whether calls to a target, a judge or a check may overlap without anyone having said so."""
    declared = getattr(system, "concurrent", None)
    return declared if isinstance(declared, bool) else is_async(system)


def default_jobs(suite: Suite, target: object) -> int:
    """One for a plain function, which may keep state, and where latency is being measured."""
    if not bears_threads(target):
        return 1
    from digline.core.checks.latency_budget import LatencyBudget

    timed = any(isinstance(innermost(check), LatencyBudget) for check in suite.assertions)
    return 1 if timed else DEFAULT_JOBS


class Allowance:
    """What a run has spent, and whether it may start another call. Threads share one."""

    def __init__(self, cap: float | None, spent: float = 0.0) -> None:
        self.cap = cap
        self.spent = 0.0
        self.stopped = ""
        """Why no more calls may start, once that is so."""
        self._lock = threading.Lock()
        self.charge(spent)

    def charge(self, cost: float | None) -> None:
        """Take note of a call that returned. None is a cost that it did not report."""
        with self._lock:
            self.spent += cost or 0.0
            if self.cap is None or self.stopped:
                return
            if cost is None:
                self.stopped = "a call reported no cost, so --max-cost cannot be enforced"
            elif round(self.spent, 9) >= self.cap:
                self.stopped = f"the cost cap of {self.cap:g} USD is reached"
