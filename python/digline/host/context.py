"""Preparing a run: its conditions, its baseline, its estimated cost, and its journal's header."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import NamedTuple

from digline import __version__
from digline.core.identity import digest
from digline.core.records import SCHEMA, Record
from digline.core.run import Artifact, Run, Sources, run_key
from digline.errors import Refusal, SchemaRefusedError, UsageError
from digline.host.artifacts import read_artifacts, read_pinned
from digline.host.git import git_commit
from digline.host.loader.user_code import user_code
from digline.host.project import Project, utc_now_iso
from digline.host.provenance import Provenance
from digline.run.engine.answers import AnswerSource
from digline.run.engine.plan import (
    CallPlan,
    Reasking,
    RunContext,
    Work,
    is_adaptive,
    planned_reasks,
)
from digline.run.engine.protocols import Observed, judge_config, price_digest_of
from digline.run.suite import Suite
from digline.secrets import Secrets
from digline.store.documents import FileResultStore
from digline.store.journal import JOURNAL_VERSION, Pending, configs_record
from digline.store.reader import StoredAnswers
from digline.text import stored

_RUNS_FOR_ESTIMATE = 5

_READING_CONFIG = "cannot read the configuration of the target or a judge"


class Prepared(NamedTuple):
    """A run that is about to start. `header` is its identity, for the journal.

    `retrying` counts by cause the errored cases that will be evaluated again.
    """

    context: RunContext
    header: Record
    work: Work
    plan: CallPlan
    started_at: str
    retrying: Mapping[str, int] = {}
    resume: Pending | None = None
    provenance: Provenance | None = None
    """None if the suite was not loaded from a file, or if what is reused has no such record."""
    notes: Sequence[str] = ()
    carried_answers: Mapping[str, StoredAnswers] = {}
    """By the id of each case that is carried over, where its recorded answers are."""

    @property
    def created_at(self) -> str:
        return self.context.created_at

    @property
    def key(self) -> str:
        return run_key(self.created_at, self.header["config_hash"])


def with_reasks(
    prepared: Prepared,
    suite: Suite,
    baseline: Run | None,
    *,
    fail_fast: bool = False,
    charge: Callable[[int], bool] | None = None,
) -> Prepared:
    """`prepared` with its second phase and the plan for it, if the baseline is adaptive."""
    if baseline is None or not is_adaptive(baseline):
        note = "--fail-fast needs a baseline from `digline run --for-baseline`: no case is left out"
        return prepared._replace(notes=[*prepared.notes, note]) if fail_fast else prepared
    work, provenance = prepared.work, prepared.provenance
    reasking = Reasking(baseline, fail_fast, charge=charge)
    if provenance:
        with_digests = partial(provenance.digests.recorded_in, sources=Sources())
        reasking = reasking._replace(with_digests=with_digests)
    empty = prepared.context.empty_run(suite, Secrets(()))
    keys = (stored(case.id) for case in suite.cases if case.suspended is None)
    left = [key for key in keys if key not in work.carried.picks and key not in work.done]
    return prepared._replace(
        header=prepared.header | {"fail_fast": fail_fast},  # for a resume
        work=work._replace(reasking=reasking),
        plan=prepared.plan._replace(reasks=planned_reasks(suite, empty, reasking, work, left)),
    )


def readable_baseline(
    store: FileResultStore, suite: Suite, accepting_schema: int | None
) -> Run | None:
    """Refuse to pay for a run that could not be compared, unless that is known and accepted."""
    try:
        baseline = store.read_baseline(suite.tenant, suite.name, answers=False)
    except SchemaRefusedError as error:
        if error.found != accepting_schema:
            advice = f"To run all the same, pass --accepting-baseline-schema {error.found}"
            raise SchemaRefusedError(f"{error}. {advice}", error.found) from None
        return None
    found = baseline and (baseline.upgraded_from or baseline.schema_version)
    if accepting_schema is not None and (accepting_schema != found or found == SCHEMA):
        raise UsageError(
            f"--accepting-baseline-schema {accepting_schema} has nothing to accept, as no baseline "
            "is at that schema: leave it out"
        )
    return baseline


def estimate_usd_of(project: Project, baseline: Run | None, target_calls: int) -> float | None:
    """The cost of so many calls and their judging, at the rate of the last run that made any."""
    if not target_calls:
        return None
    store, suite = FileResultStore(project.store.project_root), project.suite  # A trial's too.
    with suppress(Refusal, OSError):
        refs = reversed(store.list_runs(suite.tenant, suite.name)[-_RUNS_FOR_ESTIMATE:])
        for run in chain(map(store.read_without_cases, refs), filter(None, [baseline])):
            if run.usage and run.usage.target.calls:
                spent = run.usage.target.spent_usd + run.usage.judge.spent_usd
                return spent / run.usage.target.calls * target_calls or None
    return None


def context_of(project: Project, target: object) -> RunContext:
    """The context of a run of `target` that starts now."""
    suite, loaded, root, now = (
        project.suite,
        project.loaded,
        project.store.project_root,
        utc_now_iso(),
    )
    artifacts = read_artifacts(suite, target, loaded.directory, root=root)
    return RunContext(
        created_at=now,
        pricing=pricing_of(target),
        git_commit=git_commit(root),
        artifacts=artifacts,
        pinned=read_pinned(suite, loaded.directory, root=root, artifacts=artifacts),
        modules_unchecked=loaded.modules_unchecked,
    )


def pricing_of(target: object) -> str:
    with user_code(_READING_CONFIG):
        return price_digest_of(target)


def identity_of(
    suite: Suite, answers: AnswerSource, context: RunContext, provenance: Provenance | None
) -> Record:
    """What all segments and workers of one run must share, as a journal's header gives it."""
    with user_code(_READING_CONFIG):
        declared = Observed(answers.config(), judge_config(suite))
    identity = {
        "journal_version": JOURNAL_VERSION,
        "digline_version": __version__,
        "tenant": suite.tenant,
        "environment": suite.environment,
        "suite": suite.name,
        "config_hash": context.config_hash(suite),
        "cases_digest": provenance.digests.digest() if provenance else suite.cases_digest(),
        "record_responses": bool(suite.record_responses),
        "git_commit": context.git_commit,
        **configs_record(declared),
        **files_record(context.artifacts, context.pinned),
    }
    if provenance:
        provenance.start(answers.target, digest(configs_record(declared)))
        conditions = provenance.conditions._asdict()
        identity["sources"] = {name: value for name, value in conditions.items() if value}
    if context.rejudged_from:
        identity |= {"rejudged_from": context.rejudged_from, "judge_samples": context.judge_samples}
    if context.adaptive and context.adaptive.for_baseline:
        identity["for_baseline"] = True
    as_read_back: Record = json.loads(json.dumps(identity))
    return as_read_back


def files_record(artifacts: Mapping[str, Artifact], pinned: Sequence[str]) -> Record:
    return {
        "artifacts": {key: file.sha for key, file in artifacts.items()},
        "pinned": sorted(pinned),
    }
