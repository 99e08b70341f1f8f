"""The steps of a promotion: what may become a baseline, in place of what, one at a time."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from digline.core.comparison import compare
from digline.core.run import Run
from digline.core.standing import Declared, Standing, named, some, standing
from digline.errors import CrossingRefusedError
from digline.store import refusals
from digline.store.files import locked, remove_drafts, replacing
from digline.store.layout import Layout

_NAMED = 20


@contextmanager
def turn(store: Layout, tenant: str, suite: str) -> Iterator[None]:
    """Held from reading the baseline to replacing it, so that no promotion is lost to another."""
    folder = store.inside(store.suite_dir(tenant, suite))
    if not folder.is_dir():  # then there is no run, and a refusal should create nothing
        yield
        return
    with locked(folder / ".promote.lock"):
        yield


def check_run(run: Run, config_hash: str, declared: Declared | None) -> None:
    """Refuse a run that later runs could not fairly be held to."""
    if barred := run.document.barred_artifacts():
        raise CrossingRefusedError(
            f"the baseline would commit files from outside the project, or from .git or .digline: "
            f"{', '.join(barred)}. Take them out of the suite's artifacts, then `digline run`"
        )
    if run.config_hash != config_hash:
        raise refusals.ConfigMismatchError(
            f"the run was made under the configuration {run.config_hash}, and the suite now has "
            f"{config_hash}. Make a new run with `digline run`"
        )
    if run.rejudged_from is not None:
        raise refusals.ReplayedRunError(
            f"the run only judged the stored answers of {run.rejudged_from} again, so it did not "
            "measure the target. Make a new run with `digline run`"
        )
    _check_judged(run, standing(run, declared), declared)


def _check_judged(run: Run, found: Standing, declared: Declared | None) -> None:
    if found["unreconciled"]["count"]:
        raise refusals.ErroredRunError(
            "the verdicts that came back do not match the checks that were asked for: "
            f"{named(found['unreconciled'])}. Mend those checks, then `digline run`"
        )
    if found["nothing_judged"]:
        raise refusals.NothingJudgedError(
            f"the run judged none of the suite's cases: {_unjudged_cases(run, declared)}. "
            "Make a run that does with `digline run`"
        )
    errored = [named(found["unjudged"]), named(found["errored_aggregates"])]
    if any(errored):
        raise refusals.ErroredRunError(
            f"a baseline cannot hold errors, and these could not be judged: "
            f"{', '.join(filter(None, errored))}. Mend or suspend them, then `digline run`"
        )
    if count := found["out_of_band"]["count"]:
        cases = some((entry["case_id"] for entry in found["out_of_band"]["first"]), count)
        raise refusals.UncalibratedRunError(
            f"the judge scored these calibration cases outside their bands: {cases}. "
            "Mend the judge or the bands, then `digline run`"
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


def check_baseline(
    run: Run, baseline: Run | Exception | None, expected: str | None, accepted: Collection[str]
) -> None:
    """Refuse to replace a baseline, or a pinned file in it, that the person has not seen."""
    if isinstance(baseline, Exception):
        raise baseline
    if baseline is None and expected is not None:
        raise refusals.BaselineMovedError(
            f"--replacing names {expected}, but there is no baseline. Pass --replacing none"
        )
    if baseline is not None and baseline.key != expected:
        when = baseline.promoted_at or "at a time not recorded"
        raise refusals.BaselineMovedError(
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
        told = "; ".join(f"{label}: {', '.join(paths)}" for label, paths in groups.items() if paths)
        raise refusals.UnacceptedPinsError(told, implicated)


def write(store: Layout, run: Run, promoted_at: str) -> Run:
    baseline = run.document.promoted(promoted_at)
    path = store.baseline_path(run.tenant, run.suite)
    store.ensure_layout(run.tenant)
    remove_drafts(path)
    with replacing(path) as file:
        baseline.write(file.write)
    return Run.of(baseline)
