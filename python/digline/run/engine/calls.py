"""The calls that one case makes: awaited, limited in time, and billed."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from inspect import isawaitable
from typing import Any

from digline.core.awaiting import awaited
from digline.core.run import ConfigValue
from digline.run.case import Response
from digline.run.engine.billing import Call, CostCap, Ledger, Meter, as_call
from digline.run.engine.concurrency import CallTimeoutError, is_async, within_limit
from digline.run.engine.failures import Caller, FaultDetector, Side, failure_of
from digline.run.engine.protocols import merge_recorded
from digline.run.engine.recording import Recording, Summary
from digline.run.engine.sanitize import describe


class Halted(BaseException):
    """No more calls may start. It is no `Exception`, so that no check takes it for a verdict."""


class CaseCalls(Ledger):
    """Makes the calls of one case, and keeps their bill."""

    recorded_config: Mapping[str, ConfigValue] = {}
    """The models that the target has called through wrapped clients."""

    def __init__(self, cap: CostCap, faults: FaultDetector, timeout: float | None) -> None:
        self.timeout = timeout
        self.target_calls: list[Call | None] = []
        self.judge_calls: list[Call | None] = []
        self.latencies: list[float] = []
        self._cap = cap
        self._faults = faults
        self._metering = False
        self._self_reporting = False
        self._answer_from: int | None = None

    def admit(self) -> None:
        if reason := self._cap.reason():
            raise Halted(reason)

    def start_attempt(self) -> None:
        self._self_reporting = True
        self.admit()

    def bill(self, side: Side, call: Call | None) -> None:
        # A target that a judge calls is that judge's to report, as is what a metered judge wraps.
        if self._metering if side == "judge" else self._answer_from is None:
            return
        if call is not None:
            self._cap.charge(call := as_call(*call))
        (self.judge_calls if side == "judge" else self.target_calls).append(call)

    def bill_timeout(self, side: Side, ceiling: float | None) -> None:
        self.bill(side, self._cap.timed_out(ceiling))
        self.bill(side, None)  # It raised, too.

    def call_ended(self, caller: Caller, error: Exception | None) -> None:
        if error is None:
            self._faults.succeeded(caller)
        elif fault := self._faults.failed(caller, failure_of(error), describe(error)):
            self._cap.stop_for(fault)
            self.admit()

    def ask_target(
        self, target: Callable[[Any], Any], case: object, read: Callable[[Any, Any, bool], object]
    ) -> object:
        """What `read` makes of the answer, with its cost on the bill even if either raises."""
        self._answer_from, recording = len(self.target_calls), Recording()
        try:
            with recording:
                response = self._make("target", target, case)
            try:
                response = read(response, case, recording.is_used)
            except ValueError:
                if isinstance(response, Response) and not recording.is_used:
                    self._bill_response(as_call(response.usage, response.cost_usd))
                raise
            if recording.is_used:
                response = self._with_recorded(response, recording)
            if isinstance(response, Response):
                self._bill_response(
                    as_call(response.usage, response.cost_usd, False, response.unpriced)
                )
            else:
                self._bill_response(Call(None, None))
            return response
        except (Exception, Halted) as error:
            if len(self.target_calls) == self._answer_from and not isinstance(error, Halted):
                self.bill("target", None)
            if is_late := isinstance(error, CallTimeoutError):
                recording.left_behind = error.left_behind
            for call in self._summary(recording).bill if recording.is_used else ():
                # What was in flight when the time was up is on the bill as the timeout.
                if call.usage or call.cost or (call.cost is None and not is_late):
                    self.bill("target", call)
            raise
        finally:
            self._answer_from = None

    def _summary(self, recording: Recording) -> Summary:
        summary = recording.summary()
        self.recorded_config = merge_recorded([self.recorded_config, summary.config])
        return summary

    def _with_recorded(self, response: object, recording: Recording) -> object:
        """The response, with what wrapped clients saw and it does not state. That is billed."""
        summary = self._summary(recording)
        billed = [call for call in self.target_calls[self._answer_from :] if call]
        stated = response if isinstance(response, Response) else Response("")
        if stated.cost_usd is None and not stated.unpriced:
            usage = as_call(stated.usage, None).usage
            for position, call in enumerate(summary.bill):
                own = call._replace(usage=None if position else usage)
                self.bill("target", own if usage else call)
        return summary.completed(stated, billed) if stated is response else response

    def ask_judge(self, judge: Callable[[str], Any], prompt: str) -> object:
        """What a judge returns. It bills itself."""
        return self._make("judge", judge, prompt)

    def _bill_response(self, response: Call) -> None:
        """Bill what a response reports beyond the attempts that are on the bill already."""
        attempts = self.target_calls[self._answer_from :]
        last = attempts[-1] if attempts else None
        if last is None:
            self.bill("target", response)
            return
        more = (response.cost or 0.0) - sum(call.cost or 0.0 for call in attempts if call)
        if more > 1e-12:
            self._cap.charge(Call(None, more))
            self.target_calls[-1] = Call(response.usage or last.usage, (last.cost or 0.0) + more)

    def _make(self, side: Side, function: Callable[[Any], Any], argument: object) -> object:
        self.admit()
        self._self_reporting = False
        caller = Caller(side, id(function), application=True)
        try:
            answer = self._in_time(function, argument)
        except CallTimeoutError:
            self.bill_timeout(side, None)
            raise
        except Exception as error:
            if not self._self_reporting:
                self.call_ended(caller, error)
            raise
        self._faults.succeeded(caller)
        return answer

    def _in_time(self, function: Callable[[Any], Any], argument: object) -> object:
        if self.timeout is None:
            return awaited(function(argument))
        self.timeout_taken = False
        answer: Any = (
            function(argument)
            if is_async(function)
            else within_limit(function, argument, self.timeout, lambda: self.timeout_taken)
        )
        return awaited(_cancelled_after(self.timeout, answer) if isawaitable(answer) else answer)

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
                    self.bill("judge", call)


async def _cancelled_after(limit: float, answer: Awaitable[object]) -> object:
    import asyncio

    try:
        async with asyncio.timeout(limit) as deadline:
            return await answer
    except TimeoutError:
        if deadline.expired():
            raise CallTimeoutError(limit) from None
        raise
