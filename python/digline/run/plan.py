"""What a run is about to pay for."""

from collections.abc import Container, Iterator
from typing import NamedTuple

from digline.core.assertions import Assertion, Repeating, is_judged
from digline.run.suite import Suite
from digline.text import counted, stored


class CallPlan(NamedTuple):
    """`cases` are those still to be put to the target; `reused` ones have their results already.

    `repeats` gives each `Repeated` check's name and count. `estimate_usd` goes by the last run.
    """

    cases: int
    samples: int
    tenant: str
    reused: int = 0
    retried: int = 0
    repeats: tuple[tuple[str, int], ...] = ()
    calibration: int = 0
    judge_samples: int = 0
    judged: tuple[str, ...] = ()
    estimate_usd: float | None = None

    @property
    def target_calls(self) -> int:
        return self.cases * self.samples

    def sentence(self, *, replayed: bool = False) -> str:
        """The plan on one line. In a replay, recorded answers stand in for the calls."""
        return f"tenant {self.tenant!r}: " + "; ".join(self._clauses(replayed))

    def _clauses(self, replayed: bool) -> Iterator[str]:
        product = f"{counted(self.cases, 'case')} × {counted(self.samples, 'sample')}"
        if replayed:
            yield f"{product} = {counted(self.target_calls, 'answer')} replayed"
            yield "no call to the target"
        else:
            yield f"{product} = {counted(self.target_calls, 'call')} to the target"
        if self.reused:
            yield f"{counted(self.reused, 'finished case')} reused"
        if self.retried:
            yield f"{counted(self.retried, 'errored case')} retried"
        if self.calibration:
            times = counted(self.samples * (self.judge_samples or 1), "time")
            yield f"{counted(self.calibration, 'calibration case')} judged {times}"
        for name, count in self.repeats:
            yield f"{name} judges each answer {count} times"
        if self.judge_samples and self.judged:
            yield f"each answer goes {self.judge_samples} times to {', '.join(self.judged)}"
        if self.estimate_usd is not None:
            yield f"about {self.estimate_usd:.6f} USD, going by the last run"


def planned_calls(
    suite: Suite, *, done: Container[str] = (), retried: int = 0, judge_samples: int = 0
) -> CallPlan:
    """The plan for the suite's cases, less those whose ids are in `done`."""
    active = [case for case in suite.cases if case.suspended is None]
    left = [case for case in active if stored(case.id) not in done]
    calibration = sum(case.calibration is not None for case in left)
    return CallPlan(
        cases=len(left) - calibration,
        samples=suite.samples,
        tenant=suite.tenant,
        reused=len(active) - len(left),
        retried=retried,
        repeats=tuple((c.name, _repeats(c)) for c in suite.assertions if isinstance(c, Repeating)),
        calibration=calibration,
        judge_samples=judge_samples,
        judged=tuple(
            check.name for check in suite.assertions if judge_samples and is_judged(check)
        ),
    )


def planned_judge_calls(suite: Suite) -> int:
    """The most questions that a whole run puts to its judges, retries aside."""
    each_answer = sum(_repeats(check) for check in suite.assertions if is_judged(check))
    return suite.samples * sum(
        _repeats(suite.check_named(case.calibration.check)) if case.calibration else each_answer
        for case in suite.cases
        if case.suspended is None
    )


def _repeats(check: Assertion) -> int:
    return check.samples * _repeats(check.inner) if isinstance(check, Repeating) else 1
