"""The part of a run that happens on a Dask worker."""

import os
import threading
from pathlib import Path
from typing import NamedTuple

from digline.core.records import Record
from digline.errors import Refusal, UsageError
from digline.host.artifacts import read_artifacts
from digline.host.git import git_commit
from digline.host.loading import load_suite, load_target
from digline.host.preparing import identity_of
from digline.host.spec import Spec
from digline.host.user_code import UserCodeError
from digline.run.evaluate import Cause, Evaluator
from digline.run.ledger import Call
from digline.run.limits import Allowance, Limits
from digline.run.response import default_mapper
from digline.run.runner import Runner
from digline.run.systems import Observed, seed_observed
from digline.store.pending import differing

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
    allowance = Allowance(job.limits.max_cost, spent)
    try:
        with _loading:
            if job.token not in _runners:
                _runners[job.token] = _load(job)
                for token in list(_runners)[:-_RUNS_KEPT]:
                    del _runners[token]
            runner = _runners[job.token]
        evaluated = runner.evaluator(runner.evaluator.suite.cases[position], allowance)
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
