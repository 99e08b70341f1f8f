"""The steps of a promotion: what may become a baseline, in place of what, one at a time."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from digline.core.comparison import compare
from digline.core.health import Declared, health, named, some
from digline.core.run import Run
from digline.errors import Command, CrossingRefusedError
from digline.store import errors
from digline.store.atomic import replacing
from digline.store.layout import Layout, RunRef
from digline.store.lock import write_lock
from digline.store.reader import read_with_baseline

if TYPE_CHECKING:
    from digline._shapes import Health

_NAMED = 20


def promote(
    store: Layout,
    ref: RunRef,
    config_hash: str,
    expected_baseline: str | None,
    declared: Declared | None,
    promoted_at: str,
    accepting_pins: Collection[str],
) -> Run:
    """The turn lasts from reading the baseline to replacing it, so that no promotion is lost."""
    with write_lock(store, ref.tenant, ref.suite):
        run, baseline = read_with_baseline(store, ref)
        _check_run(run, config_hash, declared)
        _check_baseline(run, baseline, expected_baseline, accepting_pins)
        promoted = run.document.promoted(promoted_at)
        store.ensure_layout(ref.tenant)
        with replacing(store.baseline_path(ref.tenant, ref.suite)) as file:
            promoted.write(file.write)
    return Run.of(promoted)


def _check_run(run: Run, config_hash: str, declared: Declared | None) -> None:
    """Refuse a run that later runs could not fairly be held to."""
    if barred := run.document.barred_artifacts():
        raise CrossingRefusedError(
            f"the baseline would commit files from outside the project, or from .git or .digline: "
            f"{', '.join(barred)}. Take them out of the suite's artifacts, then ",
            Command("run"),
        )
    if run.config_hash != config_hash:
        raise errors.ConfigMismatchError(
            f"the run was made under the configuration {run.config_hash}, and the suite now has "
            f"{config_hash}. Make a new run with ",
            Command("run"),
        )
    if run.rejudged_from is not None:
        raise errors.ReplayedRunError(
            f"the run only judged the stored answers of {run.rejudged_from} again, so it did not "
            "measure the target. Make a new run with ",
            Command("run"),
        )
    _check_judged(run, health(run, declared), declared)


def _check_judged(run: Run, found: "Health", declared: Declared | None) -> None:
    if found["unreconciled"]["count"]:
        raise errors.ErroredRunError(
            "the verdicts that came back do not match the checks that were asked for: "
            f"{named(found['unreconciled'])}. Mend those checks, then ",
            Command("run"),
        )
    if found["nothing_judged"]:
        raise errors.NothingJudgedError(
            f"the run judged none of the suite's cases: {_unjudged_cases(run, declared)}. "
            "Make a run that does with ",
            Command("run"),
        )
    errored = [named(found["unjudged"]), named(found["errored_aggregates"])]
    if any(errored):
        raise errors.ErroredRunError(
            f"a baseline cannot hold errors, and these could not be judged: "
            f"{', '.join(filter(None, errored))}. Mend or suspend them, then ",
            Command("run"),
        )
    if count := found["out_of_band"]["count"]:
        cases = some((entry["case_id"] for entry in found["out_of_band"]["first"]), count)
        raise errors.UncalibratedRunError(
            f"the judge scored these calibration cases outside their bands: {cases}. "
            "Mend the judge or the bands, then ",
            Command("run"),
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
    run: Run, baseline: Run | Exception | None, expected: str | None, accepted: Collection[str]
) -> None:
    """Refuse to replace a baseline, or a pinned file in it, that the person has not seen."""
    if isinstance(baseline, Exception):
        raise baseline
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
        told = "; ".join(f"{label}: {', '.join(paths)}" for label, paths in groups.items() if paths)
        raise errors.UnacceptedPinsError(told, implicated)
