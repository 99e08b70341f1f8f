"""Running a suite in memory. Nothing is written."""

from collections.abc import Mapping, Sequence

from digline._native import VERSION
from digline.core.run import Run
from digline.core.settings import Artifact
from digline.run.evaluate import Evaluator
from digline.run.limits import NO_LIMITS, Limits
from digline.run.response import Mapper, Target, default_mapper
from digline.run.runner import Runner
from digline.run.suite import Suite
from digline.run.systems import preflight, price_digest_of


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
