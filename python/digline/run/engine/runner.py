"""The run pipeline, behind `run`, `--resume`, `--retry-errors`, `rejudge` and `execute`.

A run is a `RunContext`, the `Work` to do, an `Executor` whose evaluator has the source of answers,
and a `StopRule`. Nothing here writes a file: the journal and the progress bar are observers.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import TYPE_CHECKING, Protocol, TypeAlias

from digline.core.records import NEWEST_SCHEMA, SCHEMA, Record
from digline.core.result import CaseResult
from digline.core.run import Artifact, Run
from digline.core.schemas import at_schema, with_origins
from digline.core.usage import NO_BILL, RunUsage, per_answer, per_answer_of, weighted
from digline.errors import RefusedError
from digline.run.case import AroundTarget, Mapper, Target, default_mapper
from digline.run.engine.answers import TargetAnswers
from digline.run.engine.billing import (
    CostCeilingReached,
    RunStopped,
    opening_judge_totals,
    totals,
)
from digline.run.engine.concurrency import (
    NO_LIMITS,
    Limits,
)
from digline.run.engine.evaluate import Evaluated, Evaluator, Task
from digline.run.engine.executor import Executor
from digline.run.engine.plan import (
    Carried,
    Reasking,
    RunContext,
    Work,
    adaptive_of,
    counted_scores,
    free_strict_checks,
    is_adaptive,
    judge_calls,
    refuse_stopping_early,
)
from digline.run.engine.preflight import preflight
from digline.run.engine.protocols import (
    judges,
    price_digest_of,
)
from digline.run.suite import Suite
from digline.text import counted, stored

if TYPE_CHECKING:
    from digline.core.adaptive import Reasker

Observer: TypeAlias = Callable[[Evaluated], None]
"""Is given each case as it ends, on the thread that called `run_cases`."""
_NO_RESULT = CaseResult("-")


class StopRule(Protocol):
    """Decides whether a run may start another case. The cost cap is one."""

    def reason(self) -> str | None:
        """Why it may not, once that is so."""


def run_cases(
    context: RunContext,
    work: Work,
    executor: Executor,
    stop: StopRule,
    observers: Sequence[Observer] = (),
) -> Run:
    """The run of the suite's cases. Raises `RunStopped` if `stop` leaves a call unmade."""
    suite, secrets = executor.evaluator.suite, executor.evaluator.secrets
    empty = context.empty_run(suite, secrets)
    sampler = _Sampler(work, executor, stop, observers)
    try:
        if work.reasking:
            reasker = sampler.adaptively(empty, work.reasking)
        else:
            sampler.first_samples(sampler.left)
    finally:
        executor.cap.stop("the run has ended")  # or cases in flight would go on spending
    if failed := [reask.result for reask in sampler.reasks if reask.cause]:
        why = next(v.reason for v in failed[0].verdicts if v.status == "error")
        executor.notes.append(f"{counted(len(failed), 're-ask')} errored, as in: {why}")
    finished = [sampler.finished[key] for key in sampler.left if key in sampler.finished]
    run = _with_bill(empty, finished, sampler.reasks, executor, work)
    run = run.with_results([case.parsed for case in finished])
    if work.carried.picks:
        run = _with_carried(run, sampler.cases, work.carried)
    if stopped_early := len(finished) < len(sampler.left):
        executor.notes.append(
            f"stopped after {len(run.results)} of {len(sampler.cases)} cases, as the gate is red"
        )
    if work.reasking:
        run = reasker.recorded_in(run, stopped_early=stopped_early)
    if stopped_early or not suite.run_assertions:
        return run
    if work.carried.aggregate is not None:
        return replace(run, aggregate=work.carried.aggregate)
    from digline.run.engine.aggregates import aggregate

    results = run.results if work.carried.picks else [case.result for case in finished]
    per_sample = any(side.adaptive for side in (run, *work.carried.runs))
    return replace(run, aggregate=aggregate(suite, results, secrets, per_sample=per_sample))


class _Sampler:
    """Makes a run's calls: each case's first samples, and in an adaptive run the re-asks."""

    def __init__(
        self, work: Work, executor: Executor, stop: StopRule, observers: Sequence[Observer]
    ) -> None:
        self._work, self._executor, self._stop, self._observers = work, executor, stop, observers
        self.cases = {stored(case.id): case for case in executor.evaluator.suite.cases}
        self.left = [key for key in self.cases if key not in work.carried.picks]
        self.finished: dict[str, Evaluated] = {}
        self.reasks: list[Evaluated] = []

    def first_samples(self, keys: Sequence[str]) -> None:
        work, adopt = self._work, self._executor.evaluator.adopt
        has_aggregates = bool(self._executor.evaluator.suite.run_assertions)

        def finish(evaluated: Evaluated) -> None:
            result, _, parsed, *rest = evaluated
            key = stored(result.case_id)
            if result.responses and not work.keeps_answers:
                parsed = parsed.without_responses()
                result = replace(result, responses=()) if has_aggregates else result
            # Only aggregates read it, and it takes four times the memory of `parsed`.
            kept = result if has_aggregates else _NO_RESULT
            self.finished[key] = Evaluated(kept, "", parsed, *rest)  # type: ignore[arg-type]

        for key in filter(work.done.__contains__, keys):
            finish(adopt(work.done[key]))
        tasks = (
            Task(self.cases[key], work.answered.get(key)) for key in keys if key not in work.done
        )
        for evaluated in self._evaluated(tasks):
            finish(evaluated)
        if not all(key in self.finished for key in keys):
            raise self._stopped()

    def adaptively(self, empty: Run, reasking: Reasking) -> "Reasker":
        """Batch by batch under `fail_fast`, until the gate is red. The rules say what to ask."""
        from digline.core.adaptive import Reasker, fail_fast_batches

        baseline, work = reasking.baseline, self._work
        reasker, batches = Reasker(baseline, fail_fast=reasking.fail_fast), [self.left]
        if reasking.fail_fast and self.left:
            # Reviewed answers cost no call to the target, and one of them can settle the gate.
            reviewed = [key for key in self.left if self.cases[key].reviewed_answer]
            others = [key for key in self.left if not self.cases[key].reviewed_answer]
            batches = [*filter(None, [reviewed]), *fail_fast_batches(baseline, others)]
        carried = [work.carried.as_run(empty)] if work.carried.picks else []
        strict = free_strict_checks(self._executor.evaluator.suite, empty, baseline)
        for batch in batches:
            self.first_samples(batch)
            added = [*carried, empty.with_results([self.finished[key].parsed for key in batch])]
            reasker.add(*map(reasking.with_digests, added), last=batch is batches[-1])
            for key in [*(work.carried.picks if carried else ()), *batch]:
                for scores in work.reask_scores(key, strict):
                    reasker.record(key, scores)
            self._ask_again(reasker, strict, reasking.charge)
            if reasker.should_stop:
                break
            carried = []
        return reasker

    def _ask_again(
        self, reasker: "Reasker", strict: set[str], charge: Callable[[int], bool] | None
    ) -> None:
        suite = self._executor.evaluator.suite
        while asks := reasker.take(self._executor.jobs):
            paid = [
                a for a in asks if not charge or charge(1 + judge_calls(suite, a.assertion_ids))
            ]
            tasks = (
                Task(self.cases[key], None, number, (*checks, *strict))
                for number, (key, checks) in enumerate(paid, len(self.reasks) + 1)
            )
            # In the order in which they began, or a quick bad answer would count before a good one.
            ended = sorted(self._evaluated(tasks, reasker.open), key=attrgetter("reask"))
            if len(ended) < len(paid):
                raise self._stopped(f", {counted(reasker.open, 'case')} still to be asked again")
            for (key, checks), evaluated in zip(paid, ended, strict=True):
                scores = dict.fromkeys(checks) | evaluated.scores()
                reasker.record(key, counted_scores(scores, strict))
            self.reasks += ended
            if len(paid) < len(asks):
                return

    def _evaluated(self, tasks: Iterable[Task], suspects: int = 0) -> Iterator[Evaluated]:
        """Those that `stop` lets start and end. Observers see the others that began, too."""
        allowed = (task for task in tasks if task.case.suspended or not self._stop.reason())
        for evaluated in self._executor.evaluate(allowed):
            for observer in self._observers:
                observer(evaluated._replace(suspects=suspects) if suspects else evaluated)
            if evaluated.cause != "stopped":
                yield evaluated

    def _stopped(self, more: str = "") -> RunStopped:
        cap, done = self._executor.cap, self.finished.keys() | self._work.done.keys()
        return (CostCeilingReached if cap.is_reached else RunStopped)(
            f"{self._stop.reason()}: {cap.spent:.6f} USD spent, "
            f"{len(done)} of {len(self.left)} cases done{more}",
            cap.fault,
        )


def run_in_memory(
    context: RunContext,
    evaluator: Evaluator,
    observers: Sequence[Observer] = (),
    reasking: Reasking | None = None,
) -> Run:
    """In this process and with no journal."""
    work = Work(reasking=reasking)
    executor = Executor(evaluator, work)
    preflight(evaluator.suite, evaluator.answers.target)
    return described(run_cases(context, work, executor, executor.cap, observers), evaluator)


def described(run: Run, evaluator: Evaluator) -> Run:
    """The finished run at its schema, with what the schemas after 21 say of checks and settings."""
    suite, run = evaluator.suite, at_schema(run, evaluator.schema)
    checks = [*suite.assertions, *suite.run_assertions]
    return with_origins(run, checks, evaluator.answers.target, judges(suite.assertions))


def execute(
    suite: Suite,
    target: Target,
    *,
    created_at: str,
    mapper: Mapper = default_mapper,
    git_commit: str | None = None,
    run_metadata: Mapping[str, object] | None = None,
    artifacts: Mapping[str, Artifact] | None = None,
    pinned: Sequence[str] | None = None,
    modules_unchecked: Sequence[str] | None = None,
    limits: Limits = NO_LIMITS,
    for_baseline: bool = False,
    baseline: Run | None = None,
    fail_fast: bool = False,
    max_cost: float | None = None,
    around_target: AroundTarget | None = None,
    schema_version: int | None = None,
) -> Run:
    """Runs a suite in memory: every case goes to the target, and every answer to the checks.

    Nothing is written. `for_baseline` and `fail_fast` are the flags of `digline run`. Against a
    `baseline` that was made `for_baseline`, the cases that come out worse are asked again. `mapper`
    makes the checks' inputs. `around_target(target, case)` is called in place of each
    `target(case)`, and gives its answer. `schema_version` is by default the baseline's, or else 21.
    A store raises it to its suite's.

    Raises `RunStopped` if a key, a quota or a model is refused, and its subclass
    `CostCeilingReached` if `max_cost` USD (the same as `limits.max_cost`) are spent with cases left
    to do. Any other failure stays in its case, and the run goes on:

    - If the target raises or times out, the case takes no more samples and each of its checks
      errors, with the `error_kind` `raised`. The kind is `shape` if it returns something
      unreadable, a cost that is negative or not finite, or an answer that cannot be recorded.
    - If a check or an aggregate raises, or returns no `Verdict` that can be stored, that verdict
      errors, or with samples that sample.
    - A verdict with another name than its check errors, with the metadata `misnamed`. One with
      another id errors with `unreconciled`, and so does the id that it left unanswered.

    An exception's type and text become the reason, cut at 500 characters and with credentials
    masked.
    """
    refuse_stopping_early(for_baseline=for_baseline, fail_fast=fail_fast)
    if max_cost is not None:
        if type(max_cost) is bool or not 0 < max_cost < math.inf:
            raise RefusedError(f"max_cost must be a number of USD above 0, not {max_cost!r}")
        limits = limits._replace(max_cost=max_cost)
    adaptive = adaptive_of(baseline, for_baseline=for_baseline)
    context = RunContext(
        created_at,
        price_digest_of(target),
        git_commit,
        run_metadata or {},
        artifacts or {},
        pinned or (),
        modules_unchecked,
        adaptive=adaptive,
    )
    schema = schema_version or (baseline.schema_version if baseline else SCHEMA)
    if not SCHEMA <= schema <= NEWEST_SCHEMA:
        raise RefusedError(f"schema_version must be {SCHEMA} to {NEWEST_SCHEMA}, not {schema!r}")
    answers = TargetAnswers(target, around_target, mapper)
    evaluator = Evaluator(suite, answers, mapper, limits, adaptive=adaptive, schema=schema)
    reasking = Reasking(baseline, fail_fast) if baseline and is_adaptive(baseline) else None
    return run_in_memory(context, evaluator, reasking=reasking)


def _with_bill(
    empty: Run,
    cases: Sequence[Evaluated],
    reasks: Sequence[Evaluated],
    executor: Executor,
    work: Work,
) -> Run:
    evaluator, observed = executor.evaluator, executor.observed()
    bill = _bill(cases) + replace(NO_BILL, judge=opening_judge_totals(evaluator.suite.assertions))
    # Re-asks are of the worst cases and of some checks only, so they would bias these figures.
    latencies = [*work.latencies, *(ms for case in cases for ms in case.latencies)]
    first_samples = (work.first_samples + bill).to_record()
    if source := getattr(evaluator.answers, "source", None):  # A replay pays only the judges.
        judged = len(latencies) * (empty.judge_samples or 1)
        judge = per_answer(first_samples, judged or 1)["judge"]
        figures: Record | None = per_answer_of(source) | {"judge": judge}
    else:
        own = per_answer(first_samples, len(latencies), latencies) if latencies else {}
        figures = _with_reused(own, len(cases), work)
    usage = work.spent + bill + _bill(reasks)
    if not (usage.target.every_cost_known and usage.judge.every_cost_known):
        calls = (call for c in (*cases, *reasks) for call in (*c.target_calls, *c.judge_calls))
        reasons = {call.unpriced for call in calls if call and call.unpriced}
        executor.unpriced = sorted(set(map(evaluator.secrets.mask, reasons)))
    return replace(
        empty,
        usage=usage,
        per_answer=figures,
        target_config=observed.target,
        judge_config=observed.judge,
    )


def _bill(cases: Sequence[Evaluated]) -> RunUsage:
    # Added in declared order, so that not even the last digit depends on the jobs.
    return RunUsage(
        totals([call for case in cases for call in case.target_calls]),
        totals([call for case in cases for call in case.judge_calls]),
    )


def _with_reused(own: Record, cases: int, work: Work) -> Record | None:
    """The figures per answer over the run's own `cases`, and those that it took from others."""
    picked = Counter(which for which, _ in work.carried.picks.values())
    parts = [(per_answer_of(work.carried.runs[which]), count) for which, count in picked.items()]
    if work.completes:
        parts.append((per_answer_of(work.completes), reused := len(work.done) + len(work.answered)))
        cases -= reused
    parts = [(figures, count) for figures, count in [(own, cases), *parts] if figures and count > 0]
    return weighted(parts) if parts else None


def _with_carried(run: Run, order: Iterable[str], carried: Carried) -> Run:
    own = {key: (len(carried.runs), at) for at, key in enumerate(run.case_ids())}
    picks = [pick for key in order if (pick := own.get(key) or carried.picks.get(key))]
    run = replace(run, carried_over=len(carried.picks))
    if run.usage and not (run.usage.target.calls or run.usage.judge.calls):
        # No reply has said which model answered, and the results are still those of that run.
        first = carried.runs[0]
        run = replace(run, target_config=first.target_config, judge_config=first.judge_config)
    return run.with_cases_of([*carried.runs, run], picks)
