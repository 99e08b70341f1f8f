# mypy: allow-untyped-calls
"""Evaluating cases on a Dask cluster. Only the parent journals, so a lost worker loses no case."""

import json
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError, Future
from dataclasses import replace
from queue import SimpleQueue

from digline.core.records import Record
from digline.core.result import CaseResult
from digline.core.settings import SystemConfig
from digline.core.usage import RunUsage
from digline.errors import UsageError, missing_extra
from digline.host.project import Project
from digline.host.worker import Job, Reply, evaluate_case
from digline.run.case import Case
from digline.run.evaluate import Evaluated, Evaluator
from digline.run.limits import DEFAULT_JOBS
from digline.run.runner import Runner
from digline.run.schedule import overlapped
from digline.run.systems import Observed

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
            task = self._job, positions[case.id], self.allowance.spent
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
            self.allowance.charge(call[1])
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
