"""Deciding what a run has to do: every case, the rest of a journal, or a finished run's errors."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from digline._native import VERSION, run_key
from digline.core.records import Record
from digline.core.result import CalibrationBand, CaseResult
from digline.core.run import Run
from digline.core.settings import Artifact
from digline.errors import Refusal
from digline.host.user_code import user_code
from digline.run.calibration import Calibration
from digline.run.plan import CallPlan, planned_calls
from digline.run.suite import Suite
from digline.run.systems import (
    Observed,
    judge_config,
    price_digest_of,
    seed_observed,
    target_config,
)
from digline.run.verdicts import has_error
from digline.store.journal import JOURNAL_VERSION, configs_record
from digline.store.pending import IDENTITY, Pending, differing
from digline.text import stored


class ResumeRefusedError(Refusal):
    """Earlier results cannot be part of this run."""


class Prepared(NamedTuple):
    """A run that is about to start: its journal's header, its plan, and the results it has already.

    `retrying` counts by cause the errored cases that will be called again.
    """

    header: Record
    plan: CallPlan
    done: Mapping[str, CaseResult]
    retrying: Mapping[str, int]
    resume: Pending | None = None

    @property
    def created_at(self) -> str:
        return str(self.header["created_at"])

    @property
    def key(self) -> str:
        return run_key(self.created_at, self.header["config_hash"])


def prepare(
    suite: Suite,
    target: object,
    *,
    now: str,
    git_commit: str | None,
    artifacts: Mapping[str, Artifact],
    pinned: Sequence[str] = (),
    resume: Pending | None = None,
    retry_errors: bool = True,
) -> Prepared:
    """Plan a new run, or the rest of `resume`, which must have been made under the same conditions.

    No call is made, and nothing is written.
    """
    header = identity_of(suite, target, git_commit, artifacts, pinned)
    header |= {"created_at": now, "started_at": now, "metadata": {}}
    if resume is None:
        return Prepared(header, planned_calls(suite), {}, {})
    refusal = f"run {resume.key} cannot be resumed"
    if resume.refusal:
        raise ResumeRefusedError(f"{refusal}: {resume.refusal}")
    _refuse_changes(refusal, differing(resume.headers[0], header))
    results = {case_id: CaseResult.from_record(case) for case_id, case in resume.cases.items()}
    declared = {stored(case.id) for case in suite.cases}
    for case_id, result in results.items():
        if case_id not in declared or not (result.verdicts or result.suspended):
            raise ResumeRefusedError(f"{refusal}: its case {case_id!r} is no result of this suite")
    if resume.observed:
        seed_observed(suite, target, resume.observed)
    again = {key for key, result in results.items() if retry_errors and has_error(result)}
    done = {key: result for key, result in results.items() if key not in again}
    header["created_at"] = resume.headers[0]["created_at"]
    header["metadata"] = resume.headers[-1].get("metadata", {})
    retrying = Counter(resume.causes[key] or "assertion" for key in again)
    return Prepared(
        header, planned_calls(suite, done=done, retried=len(again)), done, retrying, resume
    )


def completing(prepared: Prepared, suite: Suite, target: object, source: Run) -> Prepared:
    """The new run `prepared`, given each result of the finished run `source` with no error."""
    refusal = f"run {source.key} cannot be completed"
    if source.rejudged_from or source.redacted:
        raise ResumeRefusedError(
            f"{refusal}: it is a replay, or redacted. Name a run as it was made"
        )
    then = Observed(source.target_config, source.judge_config)
    seed_observed(suite, target, then)
    now = prepared.header | configs_record(Observed(target_config(target), judge_config(suite)))
    known = {name: getattr(source, name) for name in IDENTITY if hasattr(source, name)}
    known |= configs_record(then) | _files_record(source.artifacts, source.pinned)
    _refuse_changes(refusal, differing(now | known, now))
    results = {result.case_id: result for result in source.results}
    done, retrying = {}, Counter[str]()
    for case in suite.cases:
        result = results.get(stored(case.id))
        if result is None or result.suspended or case.suspended:
            continue
        band, known_answer = result.calibration, case.calibration
        if has_error(result):
            retrying["target" if result.error_kind else "assertion"] += 1
        elif result.canary == bool(case.canary) and _band(band) == _band(known_answer):
            done[result.case_id] = result
    if not retrying:
        raise ResumeRefusedError(f"{refusal}: none of the suite's cases errored in it")
    header = prepared.header | {"metadata": {**source.metadata, "completed_from": source.key}}
    plan = planned_calls(suite, done=done, retried=retrying.total())
    return Prepared(header, plan, done, retrying)


def identity_of(
    suite: Suite,
    target: object,
    git_commit: str | None,
    artifacts: Mapping[str, Artifact],
    pinned: Sequence[str],
) -> Record:
    """The conditions that all parts of one run must share, as a journal's header gives them."""
    with user_code("cannot read the configuration of the target or a judge"):
        declared = Observed(target_config(target), judge_config(suite))
        pricing = price_digest_of(target)
    identity = {
        "journal_version": JOURNAL_VERSION,
        "digline_version": VERSION,
        "tenant": suite.tenant,
        "environment": suite.environment,
        "suite": suite.name,
        "config_hash": suite.config_hash(pricing=pricing),
        "cases_digest": suite.cases_digest(),
        "record_responses": bool(suite.record_responses),
        "git_commit": git_commit,
        **configs_record(declared),
        **_files_record(artifacts, pinned),
    }
    as_read_back: Record = json.loads(json.dumps(identity))
    return as_read_back


def _files_record(artifacts: Mapping[str, Artifact], pinned: Sequence[str]) -> Record:
    return {
        "artifacts": {key: file.sha for key, file in artifacts.items()},
        "pinned": sorted(pinned),
    }


def _refuse_changes(refusal: str, fields: Sequence[str]) -> None:
    if fields:
        raise ResumeRefusedError(
            f"{refusal}: since it began, {', '.join(fields)} changed. "
            "Undo that, or start a new run with `digline run`"
        )


def _band(band: CalibrationBand | Calibration | None) -> tuple[str, float, float] | None:
    return None if band is None else (band.check, round(band.low, 6), round(band.high, 6))
