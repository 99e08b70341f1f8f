"""The run pipeline, behind `run`, `--resume`, `--retry-errors`, `rejudge` and `execute`.

A run is a `RunContext`, the `Work` to do, an `Executor` whose evaluator has the source of answers,
and a `StopRule`. Nothing here writes a file: the journal and the progress bar are observers.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import filterfalse
from typing import Any, NamedTuple, Protocol, TypeAlias

from digline import __version__
from digline.core.records import canonical
from digline.core.result import CaseResult
from digline.core.run import Artifact, Run
from digline.core.usage import NO_CALLS, RunUsage
from digline.core.verdict import Verdict
from digline.run.case import Mapper, Target, default_mapper
from digline.run.engine.answers import TargetAnswers
from digline.run.engine.billing import (
    CostCap,
    RunStopped,
    opening_judge_totals,
    refuse_unpriced,
    totals,
)
from digline.run.engine.concurrency import (
    NO_LIMITS,
    Limits,
    can_interrupt,
    default_jobs,
    is_thread_safe,
    on_threads,
)
from digline.run.engine.evaluate import Evaluated, Evaluator, Task
from digline.run.engine.protocols import (
    Observed,
    config_of_judges,
    judges,
    preflight,
    price_digest_of,
    refuse_unmet_needs,
)
from digline.run.engine.thread_affinity import failed_on_wrong_thread, thread_bound_state
from digline.run.suite import Suite
from digline.secrets import Secrets
from digline.text import stored

Observer: TypeAlias = Callable[[Evaluated], None]
"""Is given each case as it ends, on the thread that called `run_cases`."""


_ONE_AT_A_TIME = "cases ran one at a time"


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
            trial=bool(self.trial_of),
        )


class Carried(NamedTuple):
    """Results that are carried over from earlier `runs`, and stay in Rust.

    `picks` has for each case's stored id an index into `runs`, and its position in that run.
    """

    runs: Sequence[Run] = ()
    picks: Mapping[str, tuple[int, int]] = {}
    aggregate: Sequence[Verdict] | None = None
    """The aggregates too, if all that they come from is carried over."""


class Work(NamedTuple):
    """What a run starts with, by stored case id. The suite's other cases are to be evaluated.

    The results in `done` are reused. Those in `answered` have recorded answers that only a judge
    has yet to score. `spent` is the bill of the run's earlier segments. The run that is returned
    lacks its recorded answers unless it `keeps_answers`, since an observer may have them on disk.
    """

    done: Mapping[str, CaseResult] = {}
    answered: Mapping[str, CaseResult] = {}
    spent: RunUsage = RunUsage(NO_CALLS, NO_CALLS)
    carried: Carried = Carried()
    keeps_answers: bool = True


class StopRule(Protocol):
    """Decides whether a run may start another case. The cost cap is one."""

    def reason(self) -> str | None:
        """Why it may not, once that is so."""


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
        self.cap = CostCap(
            limits.max_cost, work.spent.target.spent_usd + work.spent.judge.spent_usd
        )
        self._judges = judges(checks)
        self._configured: list[Any] = [
            system
            for system in [target, *self._judges]
            if isinstance(getattr(system, "config", None), Mapping)
        ]
        self._configs: list[object] = []
        self._observed = self._observe()
        # A mapper of the user's own may supply what the cases and the target lack.
        if evaluator.mapper in (default_mapper, getattr(evaluator.answers, "mapper", None)):
            refuse_unmet_needs(evaluator.suite, target)
        if limits.max_cost is not None:
            refuse_unpriced(target, checks)

    def evaluate(self, tasks: Iterable[Task]) -> Iterator[Evaluated]:
        """Each case's result, in the order in which they end."""
        evaluator, target = self.evaluator, self.evaluator.answers.target
        jobs = evaluator.limits.jobs or default_jobs(evaluator.suite, target)
        callables = [target, evaluator.mapper, *evaluator.suite.assertions]
        if jobs > 1 and (held := thread_bound_state(filterfalse(is_thread_safe, callables))):
            self.notes.append(f"{_ONE_AT_A_TIME}: the suite's code holds a {held}")
        elif jobs > 1:
            return self._on_threads(iter(tasks), jobs)
        if evaluator.limits.timeout is not None and not can_interrupt():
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
        with suppress(Exception):
            configs: list[object] = [dict(system.config) for system in self._configured]
            if configs != self._configs:
                self._configs, self._observed = configs, self._observe()
        return self._observed

    def _observe(self) -> Observed:
        return Observed(self.evaluator.answers.config(), config_of_judges(self._judges))


def run_cases(
    context: RunContext,
    work: Work,
    executor: Executor,
    stop: StopRule,
    observers: Sequence[Observer] = (),
) -> Run:
    """The run of all the suite's cases. Raises `RunStopped` if `stop` leaves some undone."""
    evaluator = executor.evaluator
    empty = context.empty_run(evaluator.suite, evaluator.secrets)
    cases = {stored(case.id): case for case in evaluator.suite.cases}
    left = {key: case for key, case in cases.items() if key not in work.carried.picks}

    def kept(evaluated: Evaluated) -> Evaluated:
        if work.keeps_answers or not evaluated.result.responses:
            return evaluated
        return evaluator.adopt(replace(evaluated.result, responses=()), *evaluated[2:])

    finished = {key: kept(evaluator.adopt(result)) for key, result in work.done.items()}
    tasks = (
        Task(case, work.answered.get(key))
        for key, case in left.items()
        if key not in work.done and (case.suspended or not stop.reason())
    )
    try:
        for evaluated in executor.evaluate(tasks):
            for observer in observers:
                observer(evaluated)
            if evaluated.cause != "stopped":
                finished[stored(evaluated.result.case_id)] = kept(evaluated)
        reason = stop.reason()
    finally:
        executor.cap.stop("the run has ended")  # or cases in flight would go on spending
    if len(finished) < len(left):
        raise RunStopped(
            f"{reason}: {executor.cap.spent:.6f} USD spent, "
            f"{len(finished)} of {len(left)} cases done",
            executor.cap.fault,
        )
    run = _filled(empty, [finished[key] for key in left], executor, work.spent)
    if work.carried.picks:
        run = _with_carried(run, cases, work.carried)
    if work.carried.aggregate is not None:
        return replace(run, aggregate=work.carried.aggregate)
    if not evaluator.suite.run_assertions:
        return run
    from digline.run.engine.aggregates import aggregate

    results = run.results if work.carried.picks else [finished[key].result for key in cases]
    return replace(run, aggregate=aggregate(evaluator.suite, results, evaluator.secrets))


def run_in_memory(
    context: RunContext, evaluator: Evaluator, observers: Sequence[Observer] = ()
) -> Run:
    """Every case, in this process and with no journal."""
    executor = Executor(evaluator, Work())
    preflight(evaluator.suite, evaluator.answers.target)
    return run_cases(context, Work(), executor, executor.cap, observers)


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
    """Put every case to the target, and every answer to the checks. Nothing is written.

    A target or a check that raises errors its own verdicts, and the run goes on. Raises
    `RunStopped` if `limits.max_cost` is reached first, or if a key, a quota or a model is refused.
    """
    context = RunContext(
        created_at,
        price_digest_of(target),
        git_commit,
        run_metadata or {},
        artifacts or {},
        pinned or (),
        modules_unchecked,
    )
    return run_in_memory(context, Evaluator(suite, TargetAnswers(target), mapper, limits))


def _filled(empty: Run, cases: Sequence[Evaluated], executor: Executor, spent: RunUsage) -> Run:
    # Added in declared order, so that not even the last digit depends on the jobs.
    target = totals([call for case in cases for call in case.target_calls])
    judge = totals([call for case in cases for call in case.judge_calls])
    judge += opening_judge_totals(executor.evaluator.suite.assertions)
    observed = executor.observed()
    return replace(
        empty,
        usage=RunUsage(spent.target + target, spent.judge + judge),
        target_config=observed.target,
        judge_config=observed.judge,
    ).with_results(case.text for case in cases)


def _with_carried(run: Run, order: Iterable[str], carried: Carried) -> Run:
    own = {key: (len(carried.runs), at) for at, key in enumerate(run.case_ids())}
    picks = [own.get(key) or carried.picks[key] for key in order]
    run = replace(run, carried_over=len(carried.picks))
    if run.usage and not (run.usage.target.calls or run.usage.judge.calls):
        # No reply has said which model answered, and the results are still those of that run.
        first = carried.runs[0]
        run = replace(run, target_config=first.target_config, judge_config=first.judge_config)
    return run.with_cases_of([*carried.runs, run], picks)
