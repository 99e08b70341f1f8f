"""The calls that one case makes: awaited, limited in time, and billed."""

import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from inspect import isawaitable
from queue import Empty, SimpleQueue
from typing import Any

from digline.core.awaiting import awaited
from digline.run.engine.billing import Call, CostCap, Ledger, Meter, as_call
from digline.run.engine.concurrency import (
    Outcome,
    in_background,
    is_async,
    outcome_of,
    result_of,
)


class Halted(BaseException):
    """No more calls may start. It is no `Exception`, so that no check takes it for a verdict."""


class CallTimeoutError(TimeoutError):
    """A call was given up on."""

    def __init__(self, limit: float) -> None:
        super().__init__(f"no answer within the --timeout of {limit:g} s")


class CaseCalls(Ledger):
    """Makes the calls of one case, and keeps their accounts."""

    def __init__(self, cap: CostCap, timeout: float | None) -> None:
        super().__init__(timeout)
        self.target_calls: list[Call | None] = []
        self._cap = cap
        self._metering = False

    def admit(self) -> None:
        """Raise `Halted` if the run may start no more calls."""
        if reason := self._cap.reason():
            raise Halted(reason)

    def make(self, function: Callable[[Any], Any], argument: object) -> object:
        """What a target or a judge answers. Raises `TimeoutError` if it takes too long."""
        self.admit()
        if self.timeout is None:
            return awaited(function(argument))
        answer: Any = (
            function(argument)
            if is_async(function)
            else self._on_a_thread(function, argument, self.timeout)
        )
        return awaited(_cancelled_after(self.timeout, answer) if isawaitable(answer) else answer)

    def ask_judge(self, judge: Callable[[str], Any], prompt: str) -> object:
        """`make`, for a judge, which cannot itself report a call that was cut off."""
        try:
            return self.make(judge, prompt)
        except CallTimeoutError:
            self.judge_calls.append(None)
            raise

    def add_target_call(self, call: Call | None) -> Call | None:
        """Put a call on the bill, and give back as much of it as a bill can hold."""
        self.target_calls.append(billed := self._charged(call))
        return billed

    def add_judge_call(self, call: Call | None) -> None:
        if not self._metering:
            super().add_judge_call(self._charged(call))

    @contextmanager
    def metered(self, meters: Iterable[Meter]) -> Iterator[None]:
        """Bill what these counters gain in the block, and not also what their judges wrap."""
        self._metering = True
        try:
            yield
        finally:
            self._metering = False
            for meter in meters:
                for call in meter.read():
                    self.add_judge_call(call)

    def _charged(self, call: Call | None) -> Call | None:
        if call is not None:
            call = as_call(*call)
            self._cap.charge(call.cost)
        return call

    def _on_a_thread(
        self, function: Callable[[Any], Any], argument: object, limit: float
    ) -> object:
        """A plain function cannot be interrupted, so it runs where it can be left behind."""
        ended: SimpleQueue[Outcome[object]] = SimpleQueue()
        self.timeout_taken = False
        in_background(lambda: ended.put(outcome_of(function, argument)))
        try:
            outcome = ended.get(timeout=min(limit, threading.TIMEOUT_MAX))
        except Empty:
            if not self.timeout_taken:
                raise CallTimeoutError(limit) from None
            outcome = ended.get()
        return result_of(outcome)


async def _cancelled_after(limit: float, answer: Awaitable[object]) -> object:
    import asyncio

    try:
        async with asyncio.timeout(limit) as deadline:
            return await answer
    except TimeoutError:
        if deadline.expired():
            raise CallTimeoutError(limit) from None
        raise
