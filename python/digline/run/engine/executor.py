"""`Executor`: where a run's cases are evaluated, inline or on threads."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from itertools import filterfalse
from typing import Any

from digline.core.run import SystemConfig
from digline.run.case import default_mapper
from digline.run.engine.billing import CostCap, refuse_unpriced
from digline.run.engine.concurrency import can_interrupt, default_jobs, is_thread_safe, on_threads
from digline.run.engine.evaluate import Evaluated, Evaluator, Task
from digline.run.engine.plan import Work
from digline.run.engine.preflight import refuse_unmet_needs
from digline.run.engine.protocols import Observed, config_of_judges, is_recorded, judges
from digline.run.engine.thread_affinity import failed_on_wrong_thread, thread_bound_state

_ONE_AT_A_TIME = "cases ran one at a time"


class Executor:
    """Evaluates cases in this process, inline or on threads. `host.dask` has one for a cluster."""

    def __init__(self, evaluator: Evaluator, work: Work) -> None:
        limits, target, checks = (
            evaluator.limits,
            evaluator.answers.target,
            evaluator.suite.assertions,
        )
        self.evaluator = evaluator
        self.notes: list[str] = []
        self.unpriced: list[str] = []
        self.cap = CostCap(
            limits.max_cost, work.spent.target.spent_usd + work.spent.judge.spent_usd
        )
        self._failed_on_thread = False
        self._judges = judges(checks)
        self._configured: list[Any] = [
            system
            for system in [target, *self._judges]
            if isinstance(getattr(system, "config", None), Mapping)
        ]
        self._configs: list[object] = []
        carried = (work.carried.runs[n] for n in {n for n, _ in work.carried.picks.values()})
        for config in [work.target_config, *(run.target_config for run in carried)]:
            if config and is_recorded(config.values):
                evaluator.add_recorded_config(config.values)
        self._observed = self._observe()
        # A mapper of the user's own may supply what the cases and the target lack.
        if evaluator.mapper in (default_mapper, getattr(evaluator.answers, "mapper", None)):
            refuse_unmet_needs(evaluator.suite, target)
        if limits.max_cost is not None:
            refuse_unpriced(target, checks)

    @cached_property
    def jobs(self) -> int:
        """The cases in flight."""
        evaluator, target = self.evaluator, self.evaluator.answers.target
        jobs = evaluator.limits.jobs or default_jobs(evaluator.suite, target)
        callables = [target, evaluator.mapper, *evaluator.suite.assertions]
        if jobs > 1 and (held := thread_bound_state(filterfalse(is_thread_safe, callables))):
            self.notes.append(f"{_ONE_AT_A_TIME}: the suite's code holds a {held}")
            return 1
        return jobs

    def evaluate(self, tasks: Iterable[Task]) -> Iterator[Evaluated]:
        """Each case's result, in the order in which they end."""
        evaluator = self.evaluator
        if self.jobs > 1:
            return self._on_threads(iter(tasks), self.jobs)
        if self._failed_on_thread or (evaluator.limits.timeout is not None and not can_interrupt()):
            return map(self._unless_on_wrong_thread, tasks)
        return map(partial(evaluator, cap=self.cap), tasks)

    def _on_threads(self, tasks: Iterator[Task], jobs: int) -> Iterator[Evaluated]:
        """On worker threads until a case fails for being on one, and from then on on this one."""
        failed: list[tuple[Task, Evaluated]] = []

        def until_one_fails() -> Iterator[Task]:
            while not failed and (task := next(tasks, None)):
                yield task

        for task, evaluated in on_threads(
            lambda task: (task, self.evaluator(task, self.cap)), until_one_fails(), jobs
        ):
            if failed_on_wrong_thread(evaluated.result):
                failed.append((task, evaluated))
            else:
                yield evaluated
        if failed:
            self.jobs, self._failed_on_thread = 1, True
            self.notes.append(f"{_ONE_AT_A_TIME}: the suite's code failed on a worker thread")
        for task, first in failed:
            again = self._unless_on_wrong_thread(task)
            yield again._replace(
                target_calls=[*first.target_calls, *again.target_calls],
                judge_calls=[*first.judge_calls, *again.judge_calls],
            )
        yield from map(self._unless_on_wrong_thread, tasks)

    def _unless_on_wrong_thread(self, task: Task) -> Evaluated:
        """Evaluate here. An error that is due to threads stops the run, and is not stored."""
        evaluated = self.evaluator(task, self.cap)
        if not failed_on_wrong_thread(evaluated.result):
            return evaluated
        flags = "--jobs 1" + ("" if can_interrupt() else " and no --timeout")
        self.cap.stop(f"the suite's code works on one thread only, so it needs {flags}")
        return evaluated._replace(cause="stopped")

    def observed(self) -> Observed:
        """The configurations now; if they can no longer be read, the last that could."""
        if self._configured or self.evaluator.recorded_config:
            with suppress(Exception):
                configs: list[object] = [dict(system.config) for system in self._configured]
                configs.append(self.evaluator.recorded_config)
                if configs != self._configs:
                    self._configs, self._observed = configs, self._observe()
        return self._observed

    def _observe(self) -> Observed:
        target, recorded = self.evaluator.answers.config(), self.evaluator.recorded_config
        if recorded and not target.values:
            target = SystemConfig(self.evaluator.secrets.mask_data(recorded))
        return Observed(target, config_of_judges(self._judges))
