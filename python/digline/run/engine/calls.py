"""The calls that one case makes: awaited, limited in time, billed, and added up if recorded."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from inspect import isawaitable
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from digline.core.awaiting import awaited
from digline.core.run import ConfigValue
from digline.core.usage import total_usage
from digline.run.case import Response, states_trajectory
from digline.run.engine.billing import Call, CostCap, Ledger, Meter, as_call
from digline.run.engine.concurrency import CallTimeoutError, is_async, within_limit
from digline.run.engine.failures import Caller, FaultDetector, Side, failure_of
from digline.run.engine.protocols import merge_recorded
from digline.run.engine.recording import Recording
from digline.run.engine.sanitize import describe

if TYPE_CHECKING:
    from digline.core.steps import Step

_STRAY = (
    "while the target answered, a wrapped client was called from a thread or task that carries no "
    "case. Open a digline.recorder.episode, and make such calls in `with recorder.attach(ep.id)`"
)
_UNWRAPPED = (
    "while the target answered, a model was called through a client that is not wrapped. Give "
    "every client of the application to digline.recorder.wrap"
)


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
        self._charge(side, call and as_call(*call))

    def _charge(self, side: Side, call: Call | None) -> None:
        if call is not None:
            self._cap.charge(call)
        (self.judge_calls if side == "judge" else self.target_calls).append(call)

    def bill_timeout(self, side: Side, ceiling: float | None) -> None:
        self.bill(side, self._cap.timed_out(ceiling))
        self.bill(side, None)  # It raised, too.

    def call_ended(self, caller: Caller, error: Exception | None) -> None:
        if error is None:
            self._faults.succeeded(caller.key)
        elif fault := self._faults.failed(caller, failure_of(error), describe(error)):
            self._cap.stop_for(fault)
            self.admit()

    def ask_target(
        self,
        target: Callable[[Any], Any],
        case: object,
        read: Callable[[Any, Any, Recording], object],
    ) -> object:
        """What `read` makes of the answer, with its cost on the bill even if either raises."""
        self._answer_from, recording = len(self.target_calls), Recording()
        try:
            with recording:
                response = self._make("target", target, case)
            try:
                response = read(response, case, recording)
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

    def _summary(self, recording: Recording) -> "Summary":
        summary = Summary.of(recording)
        recording.release()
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
            self._charge("target", response)
            return
        more = (response.cost or 0.0) - sum(call.cost or 0.0 for call in attempts if call)
        if more > 1e-12:
            self._cap.charge(Call(None, more))
            self.target_calls[-1] = Call(response.usage or last.usage, (last.cost or 0.0) + more)

    def _make(self, side: Side, function: Callable[[Any], Any], argument: object) -> object:
        self.admit()
        self._self_reporting = False
        try:
            if self.timeout is None:
                answer = awaited(function(argument))
            else:
                answer = self._in_time(function, argument, self.timeout)
        except CallTimeoutError:
            self.bill_timeout(side, None)
            raise
        except Exception as error:
            if not self._self_reporting:
                self.call_ended(Caller(side, id(function), application=True), error)
            raise
        self._faults.succeeded(id(function))
        return answer

    def _in_time(self, function: Callable[[Any], Any], argument: object, limit: float) -> object:
        self.timeout_taken = False
        answer: Any = (
            function(argument)
            if is_async(function)
            else within_limit(function, argument, limit, lambda: self.timeout_taken)
        )
        return awaited(_cancelled_after(limit, answer) if isawaitable(answer) else answer)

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


class Summary(NamedTuple):
    """An answer's calls together. `bill` also has those of no answer, and `own` has not."""

    own: Call
    bill: Sequence[Call]
    latency_ms: float | None
    steps: Sequence["Step"] | None
    unknown: str | None
    config: Mapping[str, ConfigValue]

    @classmethod
    def of(cls, recording: Recording) -> Self:
        steps: list[Step] = []
        outcomes, unbilled = [], []
        for call, is_billed in recording.calls:
            steps = _with_new_results(steps, call.messages)
            outcomes.append(outcome := call.outcome())
            steps += outcome.steps
            unbilled += [] if is_billed else [outcome.bill]
        others = [call.outcome() for call in recording.unowned]
        bill = unbilled + [outcome.bill for outcome in others]
        config = merge_recorded(outcome.config for outcome in outcomes + others)
        if recording.saw_stray:
            own = Call(None, None, unpriced=_STRAY)
            return cls(own, _by_pricing(bill or [Call(None, 0.0)]), None, None, _STRAY, config)
        if not (outcomes or recording.sees_client):  # The target may have used another client.
            own = Call(None, None)
            return cls(own, _by_pricing([own, *bill]), None, None, None, config)
        if recording.unwrapped:
            own = Call(None, None, unpriced=_UNWRAPPED)
            return cls(own, _by_pricing([own, *bill]), None, None, _UNWRAPPED, config)
        unknown = next(filter(None, (outcome.unknown for outcome in outcomes)), None)
        latency_ms = sum(outcome.latency_ms for outcome in outcomes)
        known = None if unknown else steps
        return cls(_total(unbilled), _by_pricing(bill), latency_ms, known, unknown, config)

    def completed(self, response: Response, billed: Sequence[Call]) -> Response:
        """`response`, with what it leaves out. The answer has also made the `billed` calls."""
        usage, cost, _, unpriced = _total([self.own, *billed])
        if response.cost_usd is not None or response.unpriced:
            cost, unpriced = response.cost_usd, response.unpriced
        models = {
            name: self.config[name] for name in ("model", "resolved_model") if name in self.config
        }
        return replace(
            response,
            cost_usd=cost,
            unpriced=unpriced,
            usage=usage if response.usage is None else response.usage,
            latency_ms=self.latency_ms if response.latency_ms is None else response.latency_ms,
            metadata={**models, **self._trajectory(response.metadata), **response.metadata},
        )

    def _trajectory(self, stated: Mapping[str, object]) -> Mapping[str, object]:
        """The steps as metadata, unless the target has stated that other tools were called."""
        from digline.core.steps import Trajectory, steps_metadata

        if self.steps is None:
            is_stated = states_trajectory(stated) or stated.get("messages") is not None
            return {"steps_unknown": self.unknown} if self.unknown and not is_stated else {}
        with suppress(ValueError):  # The checks will say what is wrong with what it has stated.
            trajectory, steps = Trajectory(stated), self.steps
            if trajectory.names() not in (None, [step.call.tool for step in steps if step.call]):
                return {}
            if calls := trajectory.calls():  # Its own account of the same calls.
                own = iter(calls)
                steps = [replace(s, call=next(own, None) or s.call) if s.call else s for s in steps]
            return steps_metadata(steps)
        return {}


def _with_new_results(steps: Sequence["Step"], messages: Sequence[object]) -> list["Step"]:
    """The steps, with the results that a request is the first to carry."""
    from digline.core.steps import with_results

    def waits(step: "Step") -> bool:
        return step.call is not None and step.call.status == "not_reported"

    # From the end: some servers use an id again, and a request may leave out the earlier turns.
    with suppress(Exception):  # The messages are the application's, and may hold anything.
        if any(map(waits, steps)):
            found = with_results(steps[::-1], messages[::-1])[::-1]
            return [new if waits(old) else old for old, new in zip(steps, found, strict=True)]
    return list(steps)


def _total(calls: Sequence[Call]) -> Call:
    """The sum, in which a part is unknown if it is for any call. A free call needs no tokens."""
    costs = [call.cost for call in calls if call.cost is not None]
    return Call(
        total_usage(call.usage for call in calls if call.usage or call.cost != 0),
        sum(costs, 0.0) if len(costs) == len(calls) else None,
        unpriced=next(filter(None, (call.unpriced for call in calls)), None),
    )


def _by_pricing(calls: Sequence[Call]) -> list[Call]:
    """The total of those with a cost and of those without, so that what is known is billed."""
    groups = ([c for c in calls if c.cost is not None], [c for c in calls if c.cost is None])
    return [_total(group) for group in groups if group]
