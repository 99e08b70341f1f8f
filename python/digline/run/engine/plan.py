"""The plan of a run: its context, its work, and the calls that it takes."""

from collections.abc import Callable, Collection, Container, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from digline import __version__
from digline.core.assertions import Assertion, Repeating, is_judged
from digline.core.records import canonical
from digline.core.result import CaseResult
from digline.core.run import Adaptive, Artifact, Run, SystemConfig
from digline.core.usage import NO_BILL, RunUsage
from digline.core.verdict import Verdict
from digline.errors import UsageError
from digline.run.suite import Suite
from digline.secrets import Secrets
from digline.text import counted, stored


class RunContext(NamedTuple):
    """What a run is made under. Its journal's header and its document both come from this."""

    created_at: str
    pricing: str = ""
    git_commit: str | None = None
    metadata: Mapping[str, object] = {}
    artifacts: Mapping[str, Artifact] = {}
    pinned: Sequence[str] = ()
    modules_unchecked: Sequence[str] | None = None
    resumed_at: Sequence[str] = ()
    rejudged_from: str | None = None
    judge_samples: int = 0
    trial_of: str = ""
    """For a trial, the `config_hash` of the whole suite."""
    adaptive: Adaptive | None = None

    def config_hash(self, suite: Suite) -> str:
        return self.trial_of or suite.config_hash(pricing=self.pricing)

    def empty_run(self, suite: Suite, secrets: Secrets) -> Run:
        """The run without results. Building it first refuses, at no cost, what cannot be stored."""
        modules = self.modules_unchecked
        return Run(
            suite.tenant,
            suite.environment,
            suite.name,
            self.config_hash(suite),
            self.created_at,
            self.git_commit,
            metadata=secrets.mask_shown(canonical(self.metadata)),
            # The digest stays that of the file, which is what staleness and pins go by.
            artifacts={
                key: replace(file, text=secrets.mask_shown(file.text))
                for key, file in self.artifacts.items()
            },
            pinned=tuple(sorted(self.pinned)),
            digline_version=__version__,
            rejudged_from=self.rejudged_from,
            resumed_at=tuple(self.resumed_at),
            judge_samples=self.judge_samples,
            modules_unchecked=None if modules is None else tuple(modules),
            gates=suite.recorded_gates(),
            strict=suite.strict_ids(),
            trial=bool(self.trial_of),
            adaptive=self.adaptive,
        )


class Carried(NamedTuple):
    """Results that are carried over from earlier `runs`, and stay in Rust.

    `picks` has for each case's stored id an index into `runs`, and its position in that run.
    """

    runs: Sequence[Run] = ()
    picks: Mapping[str, tuple[int, int]] = {}
    aggregate: Sequence[Verdict] | None = None
    """The aggregates too, if all that they come from is carried over."""

    def as_run(self, empty: Run) -> Run:
        return empty.with_cases_of(self.runs, [*self.picks.values()])


class Reasking(NamedTuple):
    """The second phase of an adaptive run: asking again what came out worse than in `baseline`."""

    baseline: Run
    fail_fast: bool = False
    with_digests: Callable[[Run], Run] = lambda run: run
    """Adds the cases' digests, by which one whose expectation was edited is not asked again."""
    charge: Callable[[int], bool] | None = None
    """Is given the calls of each re-ask beforehand. If it declines, the suspects stay open."""


class Work(NamedTuple):
    """What a run starts with, by stored case id. The suite's other cases are to be evaluated.

    The results in `done` are reused. Those in `answered` have recorded answers that only a judge
    has yet to score. `spent` is the bill of the run's earlier segments. The run that is returned
    lacks its recorded answers unless it `keeps_answers`, since an observer may have them on disk.
    """

    done: Mapping[str, CaseResult] = {}
    answered: Mapping[str, CaseResult] = {}
    spent: RunUsage = NO_BILL
    carried: Carried = Carried()
    keeps_answers: bool = True
    target_config: SystemConfig | None = None
    """That under which the results in `done` were made."""
    reasked: Mapping[str, Sequence[Mapping[str, float | None]]] = {}
    """The scores of the re-asks that earlier segments paid for."""
    reasking: Reasking | None = None
    first_samples: RunUsage = NO_BILL
    """The part of `spent` that was not for re-asks."""
    latencies: Sequence[float] = ()
    """Those of its answers."""
    completes: Run | None = None
    """The finished run that `done` comes from, if it does not come from a journal."""
    retry_errors: bool = False

    def reask_scores(self, key: str, strict: set[str]) -> Iterator[Mapping[str, float | None]]:
        """A case's `reasked` scores as they count, less the errors that are to be retried."""
        for scores in self.reasked.get(key, ()):
            found = counted_scores(scores, strict).items()
            yield {check: x for check, x in found if x is not None or not self.retry_errors}


def free_strict_checks(suite: Suite, run: Run, baseline: Run) -> set[str]:
    """One failure of a strict check is a finding, so those without a judge score every re-ask."""
    free = {stored(check.identity) for check in suite.assertions if not is_judged(check)}
    return free.intersection([*run.strict, *baseline.strict])


def counted_scores(
    scores: Mapping[str, float | None], strict: set[str]
) -> Mapping[str, float | None]:
    """A re-ask's scores. An answer that a `strict` check could not score clears no other check."""
    if all(scores[check] is not None for check in strict & scores.keys()):
        return scores
    return {check: score if check in strict else None for check, score in scores.items()}


class ReaskPlan(NamedTuple):
    """Further calls to the target: if nothing changed, for one broken case, and at most."""

    expected: int
    to_confirm: int
    most: int
    expected_of_judges: int


class CallPlan(NamedTuple):
    """The calls that a run is about to make, as `digline run` prints them first.

    `cases` are those still to be put to the target, and `reused` ones have their results already.
    `answered` ones have recorded answers that only a judge has yet to score. `repeats` gives each
    `Repeated` check's name and count. `estimate_usd` goes by the last run, or by the baseline.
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
    reasks: ReaskPlan | None = None
    reviewed: int = 0

    @property
    def target_calls(self) -> int:
        """Those for the first samples, so without re-asks."""
        return self.cases * self.samples

    @property
    def expected_calls(self) -> int:
        """The calls to the target if nothing changed, re-asks included."""
        return self.target_calls + (self.reasks.expected if self.reasks else 0)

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
        times = counted(self.samples * (self.judge_samples or 1), "time")
        if self.calibration:
            yield f"{counted(self.calibration, 'calibration case')} judged {times}"
        if self.reviewed:
            yield f"{counted(self.reviewed, 'reviewed answer')} judged {times}"
        for name, count in self.repeats:
            yield f"{name} judges each answer {count} times"
        if self.judge_samples and self.judged:
            yield f"each answer goes {self.judge_samples} times to {', '.join(self.judged)}"
        if self.reasks and self.reasks.most:
            yield (
                "cases that come out worse are asked again: about "
                f"{counted(self.expected_calls, 'call')} in all if nothing changed, "
                f"{self.reasks.to_confirm} more to confirm a broken case, "
                f"at most {self.target_calls + self.reasks.most}"
            )
        if self.estimate_usd is not None:
            yield f"about {self.estimate_usd:.6f} USD, going by the last run"


def adaptive_of(baseline: Run | None, *, for_baseline: bool) -> Adaptive | None:
    """What marks a run that is made for an adaptive baseline, or against one."""
    if for_baseline or is_adaptive(baseline):
        return Adaptive(for_baseline=for_baseline)
    return None


def refuse_stopping_early(*, for_baseline: bool, fail_fast: bool) -> None:
    if for_baseline and fail_fast:
        raise UsageError(
            "a baseline needs every case, and --fail-fast may stop early: leave it out"
        )


def is_adaptive(baseline: Run | None) -> bool:
    """A projected baseline knows its cases only by their tokens, so no run is held to it."""
    return baseline is not None and baseline.is_for_baseline and not baseline.projected


def samples_taken(suite: Suite, adaptive: Adaptive | None) -> int:
    """The first samples of each case."""
    if not (adaptive and adaptive.for_baseline):
        return suite.samples
    from digline.core.adaptive import BASELINE_SAMPLES

    return max(suite.samples, BASELINE_SAMPLES)


def samples_of(check: Assertion, verdict: Verdict) -> int:
    """The answers that were scored. For a single one, `Repeated` keeps its repeats as samples."""
    if isinstance(check, Repeating) and not verdict.score.sample_means:
        return 1
    return len(verdict.score.samples) or 1


def cases_lacking_samples(suite: Suite, run: Run) -> list[str]:
    """The stored ids of the run's cases that have too few samples for an adaptive baseline."""
    from digline.core.adaptive import thin_cases

    thin = thin_cases(run)
    if repeated := {stored(c.identity) for c in suite.assertions if isinstance(c, Repeating)}:
        thin += [
            case.case_id
            for case in run.results
            for verdict in case.verdicts
            if verdict.assertion_id in repeated and not verdict.score.sample_means
        ]
    return list(dict.fromkeys(thin))


def planned_calls(
    suite: Suite,
    *,
    done: Container[str] = (),
    answered: Collection[str] = (),
    retried: int = 0,
    judge_samples: int = 0,
    adaptive: Adaptive | None = None,
) -> CallPlan:
    """The calls that a run of the suite would make, less those for the case ids in `done`."""
    active = [case for case in suite.cases if case.suspended is None]
    left = [case for case in active if stored(case.id) not in done]
    fixed = [case for case in left if case.fixed_answer] if suite.watching else []
    reviewed = sum(case.reviewed_answer is not None for case in fixed)
    return CallPlan(
        cases=len(left) - len(fixed) - len(answered),
        answered=len(answered),
        samples=samples_taken(suite, adaptive),
        tenant=suite.tenant,
        reused=len(active) - len(left),
        retried=retried,
        repeats=tuple((c.name, _repeats(c)) for c in suite.assertions if isinstance(c, Repeating)),
        calibration=len(fixed) - reviewed,
        reviewed=reviewed,
        judge_samples=judge_samples,
        judged=tuple(
            check.name for check in suite.assertions if judge_samples and is_judged(check)
        ),
    )


def planned_reasks(
    suite: Suite, empty: Run, reasking: Reasking, work: Work, left: Sequence[str]
) -> ReaskPlan:
    """For a run whose header is `empty`: of the cases `left`, and of the open ones in `work`."""
    from digline.core.adaptive import Reasker, estimate_reasks

    parts = [estimate_reasks(empty, reasking.baseline, left, samples_taken(suite, empty.adaptive))]
    if work.done or work.carried.picks:
        reasker = Reasker(reasking.baseline, fail_fast=reasking.fail_fast)
        finished = work.carried.as_run(empty), replace(empty, results=tuple(work.done.values()))
        reasker.add(*map(reasking.with_digests, finished), last=not left)
        strict = free_strict_checks(suite, empty, reasking.baseline)
        for key in work.reasked:
            for scores in work.reask_scores(key, strict):
                reasker.record(key, scores)
        parts.append(reasker.estimate())
    checks = (item for part in parts for item in part.checks.items())
    return ReaskPlan(
        round(sum(part.target.expected for part in parts)),
        parts[0].to_confirm or parts[-1].to_confirm,
        sum(part.target.most for part in parts),
        round(sum(calls.expected * judge_calls(suite, [key]) for key, calls in checks)),
    )


def judge_calls(suite: Suite, checks: Container[str] | None = None) -> int:
    """The questions to judges about one answer, from the checks with these stored ids or all."""
    asked = (c for c in suite.assertions if checks is None or stored(c.identity) in checks)
    return sum(_repeats(check) for check in asked if is_judged(check))


def planned_judge_calls(suite: Suite, samples: int, done: Container[str] = ()) -> int:
    """The most questions to the judges for the first samples of the cases not in `done`."""
    times = {check.identity: _repeats(check) for check in suite.assertions if is_judged(check)}
    return samples * sum(
        sum(times.get(check.identity, 0) for check in suite.checks_of(case))
        for case in suite.cases
        if case.suspended is None and stored(case.id) not in done
    )


def _repeats(check: Assertion) -> int:
    return check.samples * _repeats(check.inner) if isinstance(check, Repeating) else 1
