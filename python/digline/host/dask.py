# mypy: allow-untyped-calls
"""Running cases on a Dask cluster. Only the parent writes the journal, so no case is lost.

A worker changes to the command's working directory if it has the suite there, and otherwise reads
`--suite` from its own. It loads the suite once for each run, and its checks, cases, sources,
artifacts, `config`, commit and release of digline must be the parent's. A case that keeps killing
workers errors. Usage, sources and observed models come back; if workers are answered by different
models, the cases of all but the first model error.
"""

import json
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from digline.core.health import first_few
from digline.core.records import ParsedCase, Record
from digline.core.result import CaseResult
from digline.core.run import Adaptive, SystemConfig
from digline.errors import Refusal, UsageError, missing_extra
from digline.host.context import Prepared, context_of, identity_of
from digline.host.file_tracker import Access, FileTracker
from digline.host.loader.python import Spec, load_target
from digline.host.loader.user_code import UserCodeError
from digline.host.project import Project, open_project
from digline.host.provenance import Provenance
from digline.run.case import Case
from digline.run.engine.answers import Cause, TargetAnswers
from digline.run.engine.billing import Call, CostCap
from digline.run.engine.concurrency import DEFAULT_JOBS, Limits, overlapped
from digline.run.engine.evaluate import Evaluated, Evaluator, Task
from digline.run.engine.executor import Executor
from digline.run.engine.failures import Fault
from digline.run.engine.plan import Work
from digline.run.engine.protocols import (
    Observed,
    is_recorded,
    merge_observed,
    merge_recorded,
    seed_observed,
)
from digline.store.journal import differing

try:
    from distributed import Client, KilledWorker
except ModuleNotFoundError as error:
    raise missing_extra("--scheduler", "dask") from error

_WAIT_SECONDS = 30
_RUNS_KEPT = 4


class Job(NamedTuple):
    """What a worker needs to load the suite, and to see that it is the parent's `header`."""

    token: str
    directory: str
    root: str
    spec: str
    target: str | None
    header: Record
    limits: Limits
    observed: Observed
    trial_ids: frozenset[str] | None
    adaptive: Adaptive | None
    schema: int


class Reply(NamedTuple):
    """An evaluated case. It travels as JSON, because users' own objects may not pickle."""

    text: str
    cause: Cause
    target_calls: list[Call | None]
    judge_calls: list[Call | None]
    latencies: list[float]
    observed: Observed
    fault: Fault | None
    accesses: list[Access]


_loading = threading.Lock()
_executors: dict[str, tuple[Executor, FileTracker]] = {}


def evaluate_case(
    job: Job, position: int, earlier: Record | None, reask: tuple[int, Sequence[str]], spent: float
) -> Reply:
    """On a worker, evaluate the suite's case at `position`, in a run that has `spent` so much.

    A run's first task on a worker loads the suite.
    """
    try:
        with _loading:
            if job.token not in _executors:
                _executors[job.token] = _load(job)
                for token in list(_executors)[:-_RUNS_KEPT]:
                    del _executors[token]
            executor, tracker = _executors[job.token]
        case = executor.evaluator.suite.cases[position]
        task = Task(case, CaseResult.from_record(earlier) if earlier else None, *reask)
        cap = CostCap(job.limits.max_cost, spent)
        with tracker:
            evaluated = executor.evaluator(task, cap)
    except SystemExit as error:  # It would end the worker, and then each that took its place.
        raise UsageError(str(UserCodeError("a Dask worker was stopped", error))) from None
    except (Refusal, OSError) as error:
        raise UsageError(f"on a Dask worker, in {os.getcwd()}: {error}") from None
    with _loading:
        observed, accesses = executor.observed(), tracker.drain()
    calls = list(evaluated.target_calls), list(evaluated.judge_calls), list(evaluated.latencies)
    return Reply(evaluated.text, evaluated.cause, *calls, observed, cap.fault, accesses)


def _load(job: Job) -> tuple[Executor, FileTracker]:
    # Suites name files relative to the working directory, so where the parent's is at hand, use it.
    if Path(job.directory, Spec(job.spec).path or "").exists() and os.path.isdir(job.directory):
        os.chdir(job.directory)
    project = open_project(job.spec, Path(job.root))
    suite = project.suite.for_trial(job.trial_ids) if job.trial_ids else project.suite
    provenance = Provenance(project.loaded, suite, job.target)
    with provenance.tracker:
        target = load_target(job.target, project.loaded, job.spec)
    answers, context = TargetAnswers(target), context_of(project, target)
    if job.trial_ids:
        context = context._replace(trial_of=context.config_hash(project.suite))
    # A worker's image may hold the code without its history.
    context = context._replace(
        git_commit=context.git_commit or job.header["git_commit"], adaptive=job.adaptive
    )
    identity = identity_of(suite, answers, context, provenance if "sources" in job.header else None)
    fields = differing(job.header, identity)
    fields += [
        name for name in ("git_commit", "digline_version") if identity[name] != job.header[name]
    ]
    if identity.get("sources", {}).get("env") != job.header.get("sources", {}).get("env"):
        fields.append("the variables in `env`")
    _refuse_differing(list(dict.fromkeys(fields)))
    seed_observed(suite, target, job.observed)
    evaluator = Evaluator(
        suite, answers, limits=job.limits, adaptive=job.adaptive, schema=job.schema
    )
    evaluator.folder = provenance.tree.top
    return Executor(evaluator, Work()), provenance.tracker


def _refuse_differing(names: Sequence[str]) -> None:
    if names:
        raise UsageError(
            f"the suite differs from this one in {first_few(names)}: give every worker "
            "the same files, settings and release of digline, and restart any that imported others"
        )


def connect(address: str) -> Client:
    """A client of the scheduler at `address`, once it has a worker."""
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    try:
        client.wait_for_workers(1, timeout=_WAIT_SECONDS)
    except TimeoutError:
        client.close()
        raise UsageError(f"no worker came: start one with `dask worker {address}`") from None
    return client


class DaskExecutor(Executor):
    """Evaluates cases on workers, each of which loads the suite for itself."""

    def __init__(
        self,
        evaluator: Evaluator,
        prepared: Prepared,
        client: Client,
        project: Project,
        target: str | None,
    ) -> None:
        super().__init__(evaluator, prepared.work)
        self._provenance = prepared.provenance
        self._client = client
        self._merged = super().observed()
        where = os.getcwd(), str(project.store.project_root), project.loaded.spec, target
        ids = (
            frozenset(case.id for case in evaluator.suite.cases)
            if prepared.context.trial_of
            else None
        )
        self._job = Job(
            os.urandom(16).hex(),
            *where,
            prepared.header,
            evaluator.limits,
            self._merged,
            ids,
            evaluator.adaptive,
            evaluator.schema,
        )
        self._positions = {case.id: n for n, case in enumerate(evaluator.suite.cases)}

    @cached_property
    def jobs(self) -> int:
        return self.evaluator.limits.jobs or max(
            sum(self._client.nthreads().values()), DEFAULT_JOBS
        )

    def evaluate(self, tasks: Iterable[Task]) -> Iterator[Evaluated]:
        executor = self._client.get_executor(pure=False)
        finished: SimpleQueue[tuple[Task, Future[Reply]]] = SimpleQueue()

        def start(task: Task) -> None:
            position, reask = self._positions[task.case.id], (task.reask, task.checks)
            earlier = task.earlier.to_record() if task.earlier else None
            arguments = self._job, position, earlier, reask, self.cap.spent
            future = executor.submit(evaluate_case, *arguments)
            future.add_done_callback(lambda done: finished.put((task, done)))

        for task, future in overlapped(start, finished, tasks, self.jobs):
            try:
                evaluated = self._received(task.case, future.result())
            except KilledWorker:
                evaluated = self._errored(task.case, "each worker that was given this case died")
            except CancelledError:
                raise UsageError("the Dask scheduler was lost, or cancelled the run") from None
            yield evaluated._replace(reask=task.reask)

    def observed(self) -> Observed:
        return self._merged

    def _received(self, case: Case, reply: Reply) -> Evaluated:
        for call in filter(None, reply.target_calls + reply.judge_calls):
            self.cap.charge(call)
        if self._provenance and reply.accesses:
            _refuse_differing(self._provenance.add_remote(reply.accesses))
        if reply.fault:
            self.cap.stop_for(reply.fault)
        try:
            sides = zip(self._job.observed, self._merged, reply.observed, strict=True)
            self._merged = Observed(*(_merged(*side) for side in sides))
        except ValueError as conflict:
            errored = self._errored(case, str(conflict))
            return errored._replace(target_calls=reply.target_calls, judge_calls=reply.judge_calls)
        result = CaseResult.from_record(json.loads(reply.text))
        calls = reply.target_calls, reply.judge_calls, reply.latencies
        return Evaluated(result, reply.text, ParsedCase(reply.text), reply.cause, *calls)

    def _errored(self, case: Case, reason: str) -> Evaluated:
        result = self.evaluator.unanswered(case, reason, "raised")
        return self.evaluator.adopt(result, "target", [None])


def _merged(start: SystemConfig, held: SystemConfig, seen: SystemConfig) -> SystemConfig:
    """What the run has observed, `held`, with what one worker has `seen` since the `start`."""
    if seen in (start, held):
        return held
    if is_recorded(held.values) and (is_recorded(seen.values) or not seen.values):
        return replace(held, values=merge_recorded([held.values, seen.values]))
    if held == start:
        return seen
    # Both have had replies, so one without a fingerprint has seen it vary, or had none.
    values = merge_observed(*({"fingerprint": None, **side.values} for side in (held, seen)))
    if values["fingerprint"] is None:
        del values["fingerprint"]
    return replace(held, values=values)
