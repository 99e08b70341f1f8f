"""Carrying out a prepared run: each case is journalled as it ends, and the run is stored."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from digline.core.run import Run
from digline.core.settings import Artifact
from digline.core.values import canonical
from digline.errors import Refusal, SchemaRefusedError, UsageError
from digline.host.preparing import Prepared
from digline.host.user_code import user_code
from digline.run.driver import blank_run
from digline.run.evaluate import Evaluated, Evaluator
from digline.run.limits import NO_LIMITS, Limits
from digline.run.plan import CallPlan
from digline.run.response import Mapper, Target, default_mapper
from digline.run.runner import NOTHING_SPENT, OnCase, Runner
from digline.run.secrets import Secrets
from digline.run.suite import Suite
from digline.run.systems import judges, preflight, price_digest_of
from digline.store.documents import FileResultStore
from digline.store.journal import Journal
from digline.store.layout import RunRef

Echo: TypeAlias = Callable[[str], None]
"""Takes a whole line for the person running the suite. It may hold users' text."""

Watch: TypeAlias = Callable[[int], AbstractContextManager[OnCase | None]]
"""Given the number of cases to do, gives for the time of the run what to tell of each."""


def unwatched(cases: int) -> AbstractContextManager[None]:
    return nullcontext()


class Measured(NamedTuple):
    """A stored run, the plan that it followed, and the notes on its suite."""

    ref: RunRef
    run: Run
    plan: CallPlan
    notes: tuple[str, ...] = ()


def measure(
    suite: Suite,
    target: Target,
    *,
    store: FileResultStore,
    prepared: Prepared,
    run_metadata: Mapping[str, object] | None = None,
    artifacts: Mapping[str, Artifact] | None = None,
    pinned: Sequence[str] = (),
    modules_unchecked: Sequence[str] | None = None,
    mapper: Mapper = default_mapper,
    accepting_baseline_schema: int | None = None,
    limits: Limits = NO_LIMITS,
    runner_for: Callable[..., Runner] = Runner,
    announce: Callable[[], None] | None = None,
    watch: Watch = unwatched,
) -> Measured:
    """Run what `prepare` planned, and store it. If it is interrupted, its journal stays.

    `announce` is called once only the target and the judges are left to object. Raises
    `RunStopped` at the cost cap.
    """
    earlier = prepared.resume
    blank = blank_run(
        suite,
        pricing=price_digest_of(target),
        created_at=prepared.created_at,
        git_commit=prepared.header["git_commit"],
        run_metadata={**prepared.header["metadata"], **(run_metadata or {})},
        artifacts=artifacts,
        pinned=pinned,
        modules_unchecked=modules_unchecked,
    )
    if earlier:
        legs = [*earlier.headers[1:], prepared.header]
        blank = replace(blank, resumed_at=tuple(header["started_at"] for header in legs))
    journal = Journal(store, RunRef(suite.tenant, suite.name, blank.key))
    if journal.is_live():
        raise journal.busy()
    refuse_unreadable_baseline(store, suite, accepting_schema=accepting_baseline_schema)
    evaluator = Evaluator(suite, target, mapper, limits)
    runner = runner_for(evaluator, earlier.spent if earlier else NOTHING_SPENT)
    if announce:
        announce()
    refuse_unready(suite, target)
    store.ensure_suite_dir(suite.tenant, suite.name)
    header = prepared.header | {"metadata": canonical(blank.metadata)}
    done = {key: evaluator.adopt(result) for key, result in prepared.done.items()}
    with journal.open_leg(earlier.last_leg + 1 if earlier else 1, header) as leg:
        if not earlier:  # Results taken from a finished run must be there for a resume, too.
            for kept in done.values():
                leg.write(kept, runner.observed())
        with watch(len(suite.cases) - len(done)) as tell:

            def on_case(evaluated: Evaluated) -> None:
                leg.write(evaluated, runner.observed())
                if tell:
                    tell(evaluated)

            run = runner.run(blank, done, on_case)
        return Measured(store.write_run(run), run, prepared.plan)


def refuse_unreadable_baseline(
    store: FileResultStore, suite: Suite, *, accepting_schema: int | None = None
) -> None:
    """Refuse to pay for a run that could not be compared, unless that is known and accepted."""
    try:
        baseline = store.read_baseline(suite.tenant, suite.name)
    except SchemaRefusedError as error:
        if error.found != accepting_schema:
            way_out = f"To run all the same, pass --accepting-baseline-schema {error.found}"
            raise SchemaRefusedError(f"{error}. {way_out}", error.found) from None
        return
    if accepting_schema not in (None, baseline and baseline.document.upgraded_from):
        raise UsageError(
            f"--accepting-baseline-schema {accepting_schema} has nothing to accept, as no baseline "
            "is at that schema: leave it out"
        )


def refuse_unready(suite: Suite, target: object) -> None:
    """Turn whatever a `preflight` raises into a refusal that shows no credential."""
    try:
        with user_code("the run cannot start"):
            preflight(suite, target)
    except Refusal as refusal:
        secrets = Secrets([target, *judges(suite.assertions)])
        refusal.args = (secrets.mask(str(refusal)), *refusal.args[1:])
        raise refusal from None
