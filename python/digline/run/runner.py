"""Evaluating many cases in this process, and making a run of their results."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from digline.core.run import Run
from digline.core.usage import NO_CALLS, RunUsage
from digline.errors import RefusedError
from digline.run.accounts import opening_judge_totals, totals, unaccounted
from digline.run.case import Case
from digline.run.evaluate import Evaluated, Evaluator
from digline.run.limits import Allowance, RunStopped, default_jobs
from digline.run.schedule import on_threads
from digline.run.systems import Observed, config_of_judges, judges, target_config
from digline.text import stored

OnCase: TypeAlias = Callable[[Evaluated], None]

NOTHING_SPENT = RunUsage(NO_CALLS, NO_CALLS)


class Runner:
    """Makes one run. `spent` is the bill of its earlier legs, if it was interrupted."""

    def __init__(self, evaluator: Evaluator, spent: RunUsage = NOTHING_SPENT) -> None:
        limits = evaluator.limits
        self.evaluator = evaluator
        self.allowance = Allowance(limits.max_cost, spent.target.spent_usd + spent.judge.spent_usd)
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
        allowed = (case for case in left if case.suspended or not self.allowance.stopped)
        finished = dict(done)
        try:
            for evaluated in self.evaluations(allowed):
                if on_case:
                    on_case(evaluated)
                if evaluated.cause != "stopped":
                    finished[stored(evaluated.result.case_id)] = evaluated
        finally:
            # Cases still in flight after an interruption must not go on spending.
            self.allowance.stopped = self.allowance.stopped or "the run has ended"
        if len(finished) < len(cases):
            raise RunStopped(
                f"{self.allowance.stopped}: {self.allowance.spent:.6f} USD spent, "
                f"{len(finished)} of {len(cases)} cases done"
            )
        return self._filled(blank, [finished[key] for key in cases])

    def evaluations(self, cases: Iterable[Case]) -> Iterator[Evaluated]:
        """Each case evaluated, in the order in which they end."""
        evaluator = self.evaluator
        evaluate = partial(evaluator, allowance=self.allowance)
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
            from digline.run.aggregates import aggregate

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
