"""Running cases on a Dask cluster. Only the parent writes the journal, so no case is lost."""

import json
import os
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError, Future
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from digline.core.records import Record
from digline.core.result import CaseResult
from digline.core.run import SystemConfig
from digline.core.usage import RunUsage
from digline.errors import Refusal, UsageError, missing_extra
from digline.host.artifacts import read_artifacts
from digline.host.context import identity_of
from digline.host.git import git_commit
from digline.host.loader.python import Spec, load_suite, load_target
from digline.host.loader.user_code import UserCodeError
from digline.host.project import Project
from digline.run.case import Case
from digline.run.engine.billing import Call
from digline.run.engine.concurrency import DEFAULT_JOBS, CostCap, Limits, overlapped
from digline.run.engine.evaluate import Cause, Evaluated, Evaluator
from digline.run.engine.protocols import Observed, seed_observed
from digline.run.engine.runner import Runner
from digline.run.response import default_mapper
from digline.store.journal import differing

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


class Reply(NamedTuple):
    """An evaluated case. It travels as JSON, because users' own objects may not pickle."""

    text: str
    cause: Cause
    target_calls: list[Call]
    judge_calls: list[Call]
    observed: Observed


_loading = threading.Lock()
_runners: dict[str, Runner] = {}


def evaluate_case(job: Job, position: int, spent: float) -> Reply:
    """Evaluate the suite's case at `position`, in a run that has `spent` so much.

    A run's first task on a worker loads the suite.
    """
    cap = CostCap(job.limits.max_cost, spent)
    try:
        with _loading:
            if job.token not in _runners:
                _runners[job.token] = _load(job)
                for token in list(_runners)[:-_RUNS_KEPT]:
                    del _runners[token]
            runner = _runners[job.token]
        evaluated = runner.evaluator(runner.evaluator.suite.cases[position], cap)
    except SystemExit as error:  # It would end the worker, and then each that took its place.
        raise UsageError(str(UserCodeError("a Dask worker was stopped", error))) from None
    except (Refusal, OSError) as error:
        raise UsageError(f"on a Dask worker, in {os.getcwd()}: {error}") from None
    with _loading:
        observed = runner.observed()
    calls = list(evaluated.target_calls), list(evaluated.judge_calls)
    return Reply(evaluated.text, evaluated.cause, *calls, observed)


def _load(job: Job) -> Runner:
    # Suites name files relative to the working directory, so where the parent's is at hand, use it.
    if Path(job.directory, Spec(job.spec).path or "").exists() and os.path.isdir(job.directory):
        os.chdir(job.directory)
    root = Path(job.root)
    suite, loaded = load_suite(job.spec, root=root)
    target = load_target(job.target, loaded, job.spec)
    artifacts = read_artifacts(suite, target, loaded.directory, root=root)
    # A worker's image may hold the code without its history.
    commit = git_commit(root) or job.header["git_commit"]
    identity = identity_of(suite, target, commit, artifacts, job.header["pinned"])
    if fields := differing(job.header, identity):
        raise UsageError(
            f"the suite differs from this one in {', '.join(fields)}: give every worker the same "
            "files, settings and release of digline"
        )
    seed_observed(suite, target, job.observed)
    return Runner(Evaluator(suite, target, default_mapper, job.limits))


# mypy: allow-untyped-calls


try:
    from distributed import Client, KilledWorker
except ModuleNotFoundError as error:
    raise missing_extra("--scheduler", "dask") from error

_WAIT_SECONDS = 30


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


class ClusterRunner(Runner):
    """A runner whose cases are evaluated by workers, each of which loads the suite for itself."""

    def __init__(
        self,
        client: Client,
        project: Project,
        target: str | None,
        header: Record,
        evaluator: Evaluator,
        spent: RunUsage,
    ) -> None:
        super().__init__(evaluator, spent)
        self._client = client
        self._merged = super().observed()
        where = os.getcwd(), str(project.store.project_root), project.loaded.spec, target
        self._job = Job(os.urandom(16).hex(), *where, header, evaluator.limits, self._merged)

    def evaluations(self, cases: Iterable[Case]) -> Iterator[Evaluated]:
        positions = {case.id: n for n, case in enumerate(self.evaluator.suite.cases)}
        executor = self._client.get_executor(pure=False)
        finished: SimpleQueue[tuple[Case, Future[Reply]]] = SimpleQueue()

        def start(case: Case) -> None:
            task = self._job, positions[case.id], self.cap.spent
            future = executor.submit(evaluate_case, *task)
            future.add_done_callback(lambda done: finished.put((case, done)))

        threads = sum(self._client.nthreads().values())
        jobs = self.evaluator.limits.jobs or max(threads, DEFAULT_JOBS)
        for case, future in overlapped(start, finished, cases, jobs):
            try:
                yield self._received(case, future.result())
            except KilledWorker:
                yield self._errored(case, "each worker that was given this case died")
            except CancelledError:
                raise UsageError("the Dask scheduler was lost, or cancelled the run") from None

    def observed(self) -> Observed:
        return self._merged

    def _received(self, case: Case, reply: Reply) -> Evaluated:
        for call in filter(None, reply.target_calls + reply.judge_calls):
            self.cap.charge(call[1])
        try:
            sides = zip(self._job.observed, self._merged, reply.observed, strict=True)
            self._merged = Observed(*(_merged(*side) for side in sides))
        except ValueError as conflict:
            errored = self._errored(case, str(conflict))
            return errored._replace(target_calls=reply.target_calls, judge_calls=reply.judge_calls)
        result = CaseResult.from_record(json.loads(reply.text))
        return Evaluated(result, reply.text, reply.cause, reply.target_calls, reply.judge_calls)

    def _errored(self, case: Case, reason: str) -> Evaluated:
        result = self.evaluator.unanswered(case, reason, "raised")
        return self.evaluator.adopt(result, "target", [None])


def _merged(start: SystemConfig, held: SystemConfig, seen: SystemConfig) -> SystemConfig:
    """What the run has observed, `held`, with what one worker has `seen` since the `start`.

    As in one process, a fingerprint that varies is dropped, and any other change is a `ValueError`.
    """
    if seen in (start, held):
        return held
    if held == start:
        return seen
    values = {**seen.values, **held.values}
    if seen.values.get("fingerprint") != held.values.get("fingerprint"):
        del values["fingerprint"]
    for name, value in seen.values.items():
        if values.get(name, value) != value:
            raise ValueError(
                f"this worker saw {name} {value!r} and another {values[name]!r}; a run measures "
                "one system, so name a fixed version"
            )
    return replace(held, values=values)
