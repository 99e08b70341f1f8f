"""The calls that one case makes: awaited, limited in time, and billed."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from inspect import isawaitable
from typing import Any

from digline.core.awaiting import awaited
from digline.run.engine.billing import Call, CostCap, Ledger, Meter, as_call
from digline.run.engine.concurrency import CallTimeoutError, is_async, within_limit


class Halted(BaseException):
    """No more calls may start. It is no `Exception`, so that no check takes it for a verdict."""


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
        self.timeout_taken = False
        answer: Any = (
            function(argument)
            if is_async(function)
            else within_limit(function, argument, self.timeout, lambda: self.timeout_taken)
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


async def _cancelled_after(limit: float, answer: Awaitable[object]) -> object:
    import asyncio

    try:
        async with asyncio.timeout(limit) as deadline:
            return await answer
    except TimeoutError:
        if deadline.expired():
            raise CallTimeoutError(limit) from None
        raise
