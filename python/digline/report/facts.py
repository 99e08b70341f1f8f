"""The headline: the facts that a gate rests on, and the sentence that tells them."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from digline._frozen import frozen
from digline.core.comparison import Comparison
from digline.core.run import Run
from digline.core.standing import Declared, Listed, as_lists
from digline.report.sentence import Sentence
from digline.words import Locale, words_in

if TYPE_CHECKING:
    from digline.core.deltas import Outcome


class Staleness(NamedTuple):
    """How the suite has moved on since a run. It `gates` when the run was taken as `latest`."""

    config: bool
    cases: Listed
    artifacts: Listed
    gates: bool


@frozen
class Headline:
    """What `compare --json` says. `digline.wire.exit_code` turns it into the verdict."""

    worse: bool
    unjudged: int
    suspended: int
    config_changed: bool
    counts: Mapping["Outcome", int]
    reasons_available: bool
    sentence: str
    unjudged_causes: tuple[str, ...]
    artifacts_changed: bool = False
    target_config_changed: bool = False
    judge_config_changed: bool = False
    rejudged: bool = False
    canary_moved: bool = False
    pinned_drifted: bool = False
    nothing_judged: bool = False
    pinned_unchecked: int = 0
    pinned_unreferenced: int = 0
    pinned_withdrawn: int = 0
    pinned_lost: bool = False
    modules_unchecked: int | None = 0
    target_echoed: bool = False
    on_the_line: int = 0
    within_noise: int = 0
    scale_lost: bool = False
    denominator_moved: int = 0
    unreconciled: int = 0
    reference_unreconciled: int = 0
    misnamed: int = 0
    unpaired: int = 0
    stale: bool = False
    run_is_baseline: bool = False
    private_config_changed: bool = False


def headline(
    comparison: Comparison,
    run: Run,
    baseline: Run,
    *,
    locale: Locale,
    declared: Declared | None,
    staleness: Staleness | None = None,
) -> Headline:
    """`declared` is `suite.declared()`; with None, the run's own cases stand for the suite's."""
    facts = json.loads(comparison.native.facts(as_lists(declared)))
    standing, summary = facts["standing"], comparison.summary
    stale = ("stale",) if staleness and staleness.gates else ()
    modules = run.modules_unchecked
    return Headline(
        worse=comparison.has_regressions,
        unjudged=standing["unjudged"]["count"],
        suspended=standing["suspended"],
        config_changed=comparison.config_changed,
        counts=dict(summary["counts"]),
        reasons_available=not (run.redacted or baseline.redacted),
        sentence=str(Sentence(comparison, run, baseline, standing, staleness, words_in(locale))),
        unjudged_causes=(*facts["unjudged_causes"], *stale),
        artifacts_changed=comparison.artifacts_changed,
        target_config_changed=comparison.target_config_changed,
        judge_config_changed=comparison.judge_config_changed,
        rejudged=run.rejudged_from is not None,
        canary_moved=comparison.canary_moved,
        pinned_drifted=comparison.pinned_drifted,
        nothing_judged=standing["nothing_judged"],
        pinned_unchecked=len(comparison.pinned_unchecked),
        pinned_unreferenced=len(comparison.pinned_unreferenced),
        pinned_withdrawn=len(comparison.pinned_withdrawn),
        pinned_lost=comparison.pinned_lost,
        modules_unchecked=None if modules is None else len(modules),
        target_echoed=summary["target_echoed"],
        on_the_line=standing["on_the_line"],
        within_noise=summary["within_noise"],
        scale_lost=standing["out_of_band"]["count"] > 0,
        denominator_moved=summary["denominator_moved"],
        unreconciled=standing["unreconciled"]["count"],
        reference_unreconciled=len(comparison.reference_unreconciled),
        misnamed=standing["misnamed"]["count"],
        unpaired=summary["unpaired"],
        stale=staleness is not None,
        run_is_baseline=run.key == baseline.key,
        private_config_changed=any(
            summary[side]["private_changed"] for side in ("target", "judge")
        ),
    )
