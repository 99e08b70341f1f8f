"""The run pipeline."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from digline._native import VERSION
from digline.core.run import Artifact, Run
from digline.core.usage import NO_CALLS, RunUsage
from digline.errors import RefusedError
from digline.run.case import Case
from digline.run.engine.billing import opening_judge_totals, totals, unaccounted
from digline.run.engine.concurrency import (
    NO_LIMITS,
    CostCap,
    Limits,
    RunStopped,
    default_jobs,
    on_threads,
)
from digline.run.engine.evaluate import Evaluated, Evaluator
from digline.run.engine.protocols import (
    Observed,
    config_of_judges,
    judges,
    preflight,
    price_digest_of,
    target_config,
)
from digline.run.response import Mapper, Target, default_mapper
from digline.run.suite import Suite
from digline.text import stored

OnCase: TypeAlias = Callable[[Evaluated], None]

NOTHING_SPENT = RunUsage(NO_CALLS, NO_CALLS)


class Runner:
    """Makes one run. `spent` is the bill of its earlier segments, if it was interrupted."""

    def __init__(self, evaluator: Evaluator, spent: RunUsage = NOTHING_SPENT) -> None:
        limits = evaluator.limits
        self.evaluator = evaluator
        self.cap = CostCap(limits.max_cost, spent.target.spent_usd + spent.judge.spent_usd)
        self._spent = spent
        self._judges = judges(evaluator.suite.assertions)
        self._configured: list[Any] = [
            system
            for system in [evaluator.target, *self._judges]
            if isinstance(getattr(system, "config", None), Mapping)
        ]
        self._configs: list[object] = []
        self._observed = self._observe()
        if limits.max_cost is not None:
            self._refuse_unpriced()

    def run(self, blank: Run, done: Mapping[str, Evaluated], on_case: OnCase | None = None) -> Run:
        """`blank` with the results of all cases: those in `done`, by stored id, and the rest.

        `on_case` is called on this thread as each case ends. Raises `RunStopped` at the cost cap.
        """
        cases = {stored(case.id): case for case in self.evaluator.suite.cases}
        left = (case for key, case in cases.items() if key not in done)
        allowed = (case for case in left if case.suspended or not self.cap.stopped)
        finished = dict(done)
        try:
            for evaluated in self.evaluations(allowed):
                if on_case:
                    on_case(evaluated)
                if evaluated.cause != "stopped":
                    finished[stored(evaluated.result.case_id)] = evaluated
        finally:
            # Cases still in flight after an interruption must not go on spending.
            self.cap.stopped = self.cap.stopped or "the run has ended"
        if len(finished) < len(cases):
            raise RunStopped(
                f"{self.cap.stopped}: {self.cap.spent:.6f} USD spent, "
                f"{len(finished)} of {len(cases)} cases done"
            )
        return self._filled(blank, [finished[key] for key in cases])

    def evaluations(self, cases: Iterable[Case]) -> Iterator[Evaluated]:
        """Each case evaluated, in the order in which they end."""
        evaluator = self.evaluator
        evaluate = partial(evaluator, cap=self.cap)
        jobs = evaluator.limits.jobs or default_jobs(evaluator.suite, evaluator.target)
        return on_threads(evaluate, cases, jobs) if jobs > 1 else map(evaluate, cases)

    def observed(self) -> Observed:
        """The configurations now; if they can no longer be read, the last that could."""
        with suppress(Exception):
            configs: list[object] = [dict(system.config) for system in self._configured]
            if configs != self._configs:
                self._configs, self._observed = configs, self._observe()
        return self._observed

    def _observe(self) -> Observed:
        return Observed(target_config(self.evaluator.target), config_of_judges(self._judges))

    def _filled(self, blank: Run, cases: Sequence[Evaluated]) -> Run:
        suite, results, aggregates = self.evaluator.suite, [case.result for case in cases], []
        if suite.run_assertions:
            from digline.run.engine.aggregates import aggregate

            aggregates = aggregate(suite, results, self.evaluator.secrets)
        # Added in declared order, so that not even the last digit depends on the jobs.
        target = totals([call for case in cases for call in case.target_calls])
        judge = totals([call for case in cases for call in case.judge_calls])
        judge += opening_judge_totals(suite.assertions)
        observed = self.observed()
        return replace(
            blank,
            aggregate=aggregates,
            usage=RunUsage(self._spent.target + target, self._spent.judge + judge),
            target_config=observed.target,
            judge_config=observed.judge,
        ).with_results(results, (case.text for case in cases))

    def _refuse_unpriced(self) -> None:
        target, checks = self.evaluator.target, self.evaluator.suite.assertions
        for system in (target, *self._judges):
            if not getattr(system, "priced", True):
                raise RefusedError(
                    f"--max-cost cannot be enforced: {type(system).__name__} reports no cost. "
                    "Give its model a price, or an HTTP target a cost_path"
                )
        for check in filter(unaccounted, checks):
            raise RefusedError(
                f"--max-cost cannot be enforced: the judge of {check.name!r} reports no cost. If "
                "it is free, or calls digline.run.record_judge_call, set `priced = True` on it"
            )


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
) -> Run:
    """Put every case to the target, and every answer to the checks.

    A target or a check that raises errors its own verdicts, and the run goes on. Raises
    `RunStopped` if `limits.max_cost` is reached first.
    """
    blank = blank_run(
        suite,
        pricing=price_digest_of(target),
        created_at=created_at,
        git_commit=git_commit,
        run_metadata=run_metadata,
        artifacts=artifacts,
        pinned=pinned,
        modules_unchecked=modules_unchecked,
    )
    runner = Runner(Evaluator(suite, target, mapper, limits))
    preflight(suite, target)
    return runner.run(blank, {})


def blank_run(
    suite: Suite,
    *,
    pricing: str,
    created_at: str,
    git_commit: str | None,
    run_metadata: Mapping[str, object] | None,
    artifacts: Mapping[str, Artifact] | None,
    pinned: Sequence[str] | None,
    modules_unchecked: Sequence[str] | None,
) -> Run:
    """The run without its results. Building it first refuses, at no cost, what cannot be stored."""
    return Run(
        suite.tenant,
        suite.environment,
        suite.name,
        suite.config_hash(pricing=pricing),
        created_at,
        git_commit,
        metadata=dict(run_metadata or {}),
        artifacts=dict(artifacts or {}),
        pinned=tuple(sorted(pinned or ())),
        digline_version=VERSION,
        modules_unchecked=None if modules_unchecked is None else tuple(modules_unchecked),
        gates=suite.recorded_gates(),
    )
