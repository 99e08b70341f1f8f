"""The plan of a run: the calls that it will make, and warnings about its suite."""

from collections.abc import Collection, Container, Iterator
from typing import NamedTuple

from digline.core.assertions import Assertion, Repeating, innermost, is_judged
from digline.core.numbers import STORAGE_STEP, within
from digline.core.verdict import Check
from digline.run.suite import Suite
from digline.text import counted, stored


class CallPlan(NamedTuple):
    """`cases` are those still to be put to the target; `reused` ones have their results already.

    `answered` ones have recorded answers that only a judge has yet to score.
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
    answered: int = 0
    carried: int = 0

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
        if self.carried:
            yield f"{counted(self.carried, 'case')} carried over"
        if self.retried:
            yield f"{counted(self.retried, 'errored case')} retried"
        if self.answered:
            yield f"the recorded answers of {counted(self.answered, 'case')} judged again"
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
    suite: Suite,
    *,
    done: Container[str] = (),
    answered: Collection[str] = (),
    retried: int = 0,
    judge_samples: int = 0,
) -> CallPlan:
    """The plan for the suite's cases, less those whose ids are in `done`."""
    active = [case for case in suite.cases if case.suspended is None]
    left = [case for case in active if stored(case.id) not in done]
    calibration = sum(case.calibration is not None for case in left)
    return CallPlan(
        cases=len(left) - calibration - len(answered),
        answered=len(answered),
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


def planned_judge_calls(suite: Suite, done: Container[str] = ()) -> int:
    """The most questions that the cases not in `done` put to the judges, retries aside."""
    each_answer = sum(_repeats(check) for check in suite.assertions if is_judged(check))
    return suite.samples * sum(
        _repeats(suite.check_named(case.calibration.check)) if case.calibration else each_answer
        for case in suite.cases
        if case.suspended is None and stored(case.id) not in done
    )


def _repeats(check: Assertion) -> int:
    return check.samples * _repeats(check.inner) if isinstance(check, Repeating) else 1


def suite_notes(suite: Suite) -> tuple[str, ...]:
    """One line for each finding. None of them changes an exit code."""
    thresholds = [_threshold_note(check) for check in (*suite.assertions, *suite.run_assertions)]
    return (*_kind_note(suite), *filter(None, thresholds), *_group_notes(suite))


def _kind_note(suite: Suite) -> Iterator[str]:
    if names := [check.name for check in suite.assertions if not _declares_kind(check)]:
        yield (
            f'no KIND says whether {", ".join(names)} asks a judge: set KIND = "judged" or '
            '"deterministic" on the class, or judged=True or False on a wrapper'
        )


def _declares_kind(check: Assertion) -> bool:
    inner = innermost(check)
    kind = getattr(type(inner), "KIND", None)
    return isinstance(getattr(inner, "judged", None), bool) if kind == "wrapper" else bool(kind)


def _threshold_note(check: Check) -> str | None:
    threshold, tolerance = check.threshold, check.tolerance
    if within(max(1 - threshold, threshold - STORAGE_STEP if threshold > 0 else 0), tolerance):
        return (
            f"{check.name} has a tolerance of {tolerance:g}, which at its threshold of "
            f"{threshold:g} hides every move that stays on one side of it"
        )
    if threshold == 0:
        return f"{check.name} has a threshold of 0 and cannot fail: only a drop in its score counts"
    return None


def _group_notes(suite: Suite) -> Iterator[str]:
    copies = [(a, group) for a in suite.run_assertions if (group := getattr(a, "group", None))]
    if not copies:
        return
    from digline.core.aggregate import F1, Precision, Recall

    with_positives = {case.group for case in suite.cases if case.label == "positive"}
    for aggregate, group in copies:
        if isinstance(aggregate, F1 | Precision | Recall) and group not in with_positives:
            yield f"{aggregate.name} cannot pass: the group {group!r} has no positive case"
