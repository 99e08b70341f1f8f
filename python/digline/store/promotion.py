"""The steps of a promotion: what may become a baseline, in place of what, one at a time."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from digline.core.comparison import compare
from digline.core.health import Declared, first_few, health, named, some
from digline.core.run import Exclusion, PromotedFrom, Run
from digline.core.schemas import at_schema
from digline.errors import Command, CrossingRefusedError, Refusal
from digline.store import errors
from digline.store.atomic import replacing
from digline.store.layout import Layout, RunRef
from digline.store.lock import write_lock
from digline.store.reader import origin_of, read_many, read_with_baseline, readable, suite_schema

_NAMED = 20
_RUNS_SEARCHED = 20


class Approval(NamedTuple):
    """What a person approves: the baseline's key as they saw it, the pins that changed, and
    whether answers are committed. None leaves that as the baseline has it.
    """

    expected_baseline: str | None
    promoted_at: str
    accepting_pins: Collection[str]
    with_answers: bool | None = False


def replace_baseline(
    store: Layout, ref: RunRef, approval: Approval, build: Callable[[Run, Run | None], Run]
) -> Run:
    """Replace the baseline by what `build` makes of the run `ref` and of it.

    With an empty key, the baseline stands for the run too. The write lock is held from reading the
    baseline to replacing it, so that no promotion is lost.
    """
    with write_lock(store, ref.tenant, ref.suite):
        if ref.key:
            run, reading = read_with_baseline(store, ref)
        else:
            run = reading = readable(read_many(store, ref.tenant, ref.suite, [None])[0])
        baseline = None if reading is None else readable(reading)
        candidate = build(run, baseline)
        _check_baseline(candidate, baseline, approval.expected_baseline, approval.accepting_pins)
        if (with_answers := approval.with_answers) is None:
            with_answers = bool(baseline and baseline.has_responses and not candidate.redacted)
        if baseline:
            candidate = _at_schema_of(baseline, candidate)
        else:
            schema = max(suite_schema(store, ref.tenant, ref.suite), candidate.schema_version)
            candidate = at_schema(candidate, schema)
        promoted = candidate.document.promoted(approval.promoted_at, with_answers)
        store.ensure_layout(ref.tenant)
        store.ensure_merge_rule(ref.tenant, ref.suite)
        with replacing(store.baseline_path(ref.tenant, ref.suite)) as file:
            promoted.write(file.write)
    return Run.of(promoted)


def _at_schema_of(baseline: Run, run: Run) -> Run:
    """Teammates' releases read one schema each, so only `migrate` changes a committed one."""
    run = at_schema(run, baseline.schema_version)
    if run.schema_version > baseline.schema_version:
        what = {22: "this projection", 23: "a reviewed answer", 24: "an exclusion"}
        raise errors.SchemaTooOldError(
            f"{what[run.schema_version]} needs schema {run.schema_version}, and the baseline has "
            f"{baseline.schema_version}. A release of digline that reads only that would refuse "
            "the new baseline. If nobody needs one, raise the schema first, with ",
            Command("migrate", "--to", str(run.schema_version)),
        )
    return run


def origin_after(
    baseline: Run, run: Run, taken: Sequence[str], removed: Sequence[str]
) -> PromotedFrom:
    """Where each case comes from, once some were `taken` from `run`."""
    origin, gone = origin_of(baseline), set(removed)
    kept = {case_id: key for case_id, key in origin.cases.items() if case_id not in gone}
    return PromotedFrom(origin.run, kept | dict.fromkeys(taken, run.key))


def with_checksums(redacted: Run, kept: Run, run: Run, taken: Collection[str] = ()) -> Run:
    """The `redacted` baseline, made to notice an edit to what its cases expected.

    The `taken` cases were measured in `run`, and the others in `kept`.
    """
    return Run.of(redacted.document.with_checksums(kept.document, run.document, set(taken)))


def with_merged_checksums(
    store: Layout, merged: Run, baseline: Run, run: Run, taken: Collection[str]
) -> Run:
    """As `with_checksums`, approving no edit to a case that is not `taken`."""
    if baseline.expectations is None:
        return with_checksums(merged, baseline, run, taken)
    # A redacted baseline has lost its cases' digests, but a run that matches it has the same.
    where = baseline.tenant, baseline.suite
    keys = [name.removesuffix(".json") for name, _ in store.run_files(*where)[-_RUNS_SEARCHED:]]
    for key in dict.fromkeys([run.key, baseline.key, *reversed(keys)]):
        with suppress(Refusal, OSError):
            kept = readable(read_many(store, *where, [key])[0])
            if baseline.document.expects_as(kept.document):
                return with_checksums(merged, kept, run, taken)
    merged = replace(merged, expectations=baseline.expectations)
    has_same_cases = merged.document.gated_ids() == baseline.document.gated_ids()
    still_apply = has_same_cases or not baseline.expectations["checksums"]
    if still_apply and merged.document.expects_as(run.document) is not False:
        return merged
    raise errors.CaseMismatchError(
        "the baseline is redacted, and no run here has all its cases with the expectations that it "
        "had, so an edit to the others could pass unseen. Leave --case out, and promote a whole ",
        run_again(run, "--changed"),
    )


def excluding(run: Run, exclusions: Sequence[Exclusion], declared: Declared | None) -> Run:
    """`run` without these cases, and with a record of who left each out."""
    if not exclusions:
        return run
    by_id = {exclusion.case_id: exclusion for exclusion in exclusions}
    if not all(exclusion.by.strip() for exclusion in exclusions):
        raise errors.ExclusionRefusedError("an exclusion needs the name of who decided on it")
    if absent := sorted(key for key in by_id if run.position(key) is None):
        raise errors.ExclusionRefusedError(
            f"run {run.key} has no case {first_few(absent)} to exclude: give a case's exact id"
        )
    if declared and (kept := sorted(by_id.keys() & (declared.subject | declared.watching))):
        raise errors.ExclusionRefusedError(
            f"the suite still declares {first_few(kept)}, so later runs would have cases that "
            "nothing gates. Take each out of the suite before you exclude it, or suspend it and ",
            run_again(run),
        )
    if run.aggregate:
        raise errors.ExclusionRefusedError(
            "the run's aggregates were computed with the cases to exclude. Make a new run with ",
            run_again(run, "--changed"),
        )
    picks = [(0, position) for position, key in enumerate(run.case_ids()) if key not in by_id]
    recorded = sorted([*run.excluded_at_promotion, *by_id.values()], key=lambda one: one.case_id)
    return replace(run.with_cases_of([run], picks), excluded_at_promotion=tuple(recorded))


def run_again(run: Run, *flags: str) -> Command:
    """The command for a run in place of a refused one, with as many samples as that has."""
    return Command("run", *["--for-baseline"] * run.is_for_baseline, *flags)


def check_run(run: Run, config_hash: str, declared: Declared | None) -> None:
    """Refuse a run that later runs could not fairly be held to."""
    if run.trial:
        raise errors.CaseMismatchError(
            f"{run.key} is a trial of some cases: name them with --case, or promote a whole ",
            run_again(run),
        )
    check_conditions(run, config_hash)
    check_judged(run, declared)
    check_calibrated(run)


def _check_cases(run: Run, declared: Declared) -> None:
    ids, wanted = set(run.case_ids()), declared.subject | declared.watching
    differences = {"it lacks": wanted - ids, "the suite no longer declares": ids - wanted}
    refuse_other_cases(run, differences, may_exclude=ids > wanted and not run.aggregate)


def refuse_other_cases(
    run: Run, differences: Mapping[str, Collection[str]], *, may_exclude: bool = False
) -> None:
    """Refuse if any of these descriptions has case ids."""
    found = [f"{how} {first_few(sorted(ids))}" for how, ids in differences.items() if ids]
    if found:
        advice = "Leave each out with --exclude CASE --by NAME, or make" if may_exclude else "Make"
        raise errors.CasesChangedError(
            f"the run's cases are not the suite's: {'; '.join(found)}. {advice} a new run with ",
            run_again(run, "--changed"),
        )


def check_conditions(run: Run, config_hash: str) -> None:
    """Refuse a run of which no case may enter a baseline."""
    if run.stopped_early:
        raise errors.StoppedRunError(
            f"run {run.key} stopped early, under --fail-fast. Make a whole run with ",
            Command("run", "--for-baseline"),
        )
    if forbidden := run.document.forbidden_artifacts():
        raise CrossingRefusedError(
            f"the baseline would commit files from outside the project, or from .git or .digline: "
            f"{', '.join(forbidden)}. Take them out of the suite's artifacts, then ",
            run_again(run),
        )
    if run.config_hash != config_hash:
        raise errors.ConfigMismatchError(
            f"the run was made under the configuration {run.config_hash}, and the suite now has "
            f"{config_hash}. Make a new run with ",
            run_again(run),
        )
    if run.rejudged_from is not None:
        raise errors.ReplayedRunError(
            f"the run only judged the stored answers of {run.rejudged_from} again, so it did not "
            "measure the target. Make a new run with ",
            run_again(run),
        )


def check_judged(run: Run, declared: Declared | None) -> None:
    """Refuse a run that has errors, no score, or other cases than those `declared`."""
    found = health(run, declared)
    if found["unreconciled"]["count"]:
        raise errors.ErroredRunError(
            "the verdicts that came back do not match the checks that were asked for: "
            f"{named(found['unreconciled'])}. Fix those checks, then ",
            run_again(run),
        )
    if found["nothing_judged"]:
        raise errors.NothingJudgedError(
            f"the run judged none of the suite's cases: {_unjudged_cases(run, declared)}. "
            "Make a run that does with ",
            run_again(run),
        )
    if declared and not run.projected:
        _check_cases(run, declared)
    errored = [named(found["unjudged"]), named(found["errored_aggregates"])]
    if any(errored):
        raise errors.ErroredRunError(
            f"a baseline cannot hold errors, and these could not be judged: "
            f"{', '.join(filter(None, errored))}. Fix or suspend them, then ",
            run_again(run),
        )


def check_calibrated(run: Run) -> None:
    """Refuse a run whose judge left a calibration band or contradicts a person's review."""
    found = health(run, None)
    if count := found["out_of_band"]["count"]:
        cases = some((entry["case_id"] for entry in found["out_of_band"]["first"]), count)
        raise errors.UncalibratedRunError(
            f"the judge scored these calibration cases outside their bands: {cases}. "
            "Fix the judge or the bands, then ",
            run_again(run),
        )
    if contradictions := found["contradictions"]["first"]:
        how = {"passed_no": "passed a rejected answer", "failed_yes": "failed an approved answer"}
        each = (f"{c['case_id']} ({c['check']} {how[c['direction']]})" for c in contradictions)
        raise errors.ContradictedRunError(
            "the run contradicts these reviewed answers: "
            f"{some(each, found['contradictions']['count'])}. Fix the check or the review, then ",
            run_again(run),
        )


def _unjudged_cases(run: Run, declared: Declared | None) -> str:
    def state(case_id: str) -> str:
        position = run.document.position(case_id)
        if position is None:
            return "absent"
        return "unjudged" if run.results[position].suspended is None else "suspended"

    if declared is None:
        ids, total = [case.case_id for case in run.results[:_NAMED]], len(run.results)
    else:
        counting = declared.subject or declared.watching
        ids, total = sorted(counting)[:_NAMED], len(counting)
    return some((f"{case_id} ({state(case_id)})" for case_id in ids), total)


def _check_baseline(
    run: Run, baseline: Run | None, expected: str | None, accepted: Collection[str]
) -> None:
    """Refuse to replace a baseline, or a pinned file in it, that the person has not seen."""
    if baseline is None and expected is not None:
        raise errors.BaselineMovedError(
            f"--replacing names {expected}, but there is no baseline. Pass --replacing none"
        )
    if baseline is not None and baseline.key != expected:
        when = baseline.promoted_at or "at a time not recorded"
        raise errors.BaselineMovedError(
            f"the baseline is {baseline.key} (promoted {when}), not {expected or 'none'}. "
            f"Look at `digline compare`, then pass --replacing {baseline.key}"
        )
    implicated = compare(run, baseline).summary["pins"]["implicated"] if baseline else []
    if set(accepted) != set(implicated):
        groups = {
            "pinned files that moved": implicated or ["none"],
            "not accepted": sorted(set(implicated) - set(accepted)),
            "accepted without having moved": sorted(set(accepted) - set(implicated)),
        }
        message = "; ".join(
            f"{label}: {', '.join(paths)}" for label, paths in groups.items() if paths
        )
        raise errors.UnacceptedPinsError(message, implicated)
