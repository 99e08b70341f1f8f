"""The headline: the counts and flags behind the gate's verdict, and their exit code."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from digline._i18n import Locale, Words, words_in
from digline._startup import frozen
from digline.core.comparison import Comparison
from digline.core.exit_codes import GateVerdict, gate_verdict
from digline.core.health import Declared
from digline.core.run import Run
from digline.report.health import Staleness
from digline.report.sentence import Sentence

if TYPE_CHECKING:
    from digline._shapes import Agreement
    from digline.core.rows import Outcome


@frozen
class Headline:
    """The gate's sentence, with the counts and flags behind it, named as in `compare --json`."""

    worse: bool
    unjudged: int
    suspended: int
    config_changed: bool
    counts: Mapping["Outcome", int]
    reasons_available: bool
    sentence: str
    unjudged_causes: tuple[str, ...]
    exit_code: int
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
    dropped: int = 0
    stale: bool = False
    sources_changed: tuple[str, ...] = ()
    cases_edited: tuple[str, ...] = ()
    carried_over: int = 0
    trial: bool = False
    run_is_baseline: bool = False
    private_config_changed: bool = False
    confirmed: int = 0
    cleared: int = 0
    unconfirmed: int = 0
    stopped_early: bool = False
    reviewed_passed_no: int = 0
    reviewed_failed_yes: int = 0
    judge_agreement: "Mapping[str, Agreement | None] | None" = None
    cases_added: int = 0
    cases_removed: int = 0
    cases_excluded: int = 0

    @property
    def contradicted(self) -> bool:
        """Whether a verdict on a reviewed answer goes against the person's."""
        return bool(self.reviewed_passed_no or self.reviewed_failed_yes)


def headline(
    comparison: Comparison,
    run: Run,
    baseline: Run,
    *,
    locale: Locale,
    declared: Declared | None,
) -> Headline:
    """Sum up a comparison of two runs that you hold in memory.

    `declared` is `suite.declared()`; with None, the run's own cases stand for the suite's.
    """
    verdict = gate_verdict(run, comparison, declared=declared)
    return headline_of(verdict, comparison, run, baseline, None, words_in(locale))


def headline_of(
    verdict: GateVerdict,
    comparison: Comparison,
    run: Run,
    baseline: Run,
    staleness: Staleness | None,
    words: Words,
) -> Headline:
    """The headline for a verdict that is already decided."""
    health, summary, causes = verdict.health, comparison.summary, verdict.causes
    modules, provenance = run.modules_unchecked, summary["provenance"]
    agreement = {"before": summary["agreement_before"], "now": health["agreement"]}
    return Headline(
        worse="worse" in causes,
        unjudged=health["unjudged"]["count"],
        suspended=health["suspended"],
        config_changed=comparison.config_changed,
        counts=dict(summary["counts"]),
        reasons_available=not (run.redacted or baseline.redacted),
        sentence=str(Sentence(comparison, run, baseline, health, staleness, words)),
        unjudged_causes=verdict.unjudged_causes,
        exit_code=verdict.exit_code,
        artifacts_changed=comparison.artifacts_changed,
        target_config_changed=comparison.target_config_changed,
        judge_config_changed=comparison.judge_config_changed,
        rejudged=run.rejudged_from is not None,
        canary_moved="canary_moved" in causes,
        pinned_drifted="pinned_drifted" in causes,
        nothing_judged="nothing_judged" in causes,
        pinned_unchecked=len(comparison.pinned_unchecked),
        pinned_unreferenced=len(comparison.pinned_unreferenced),
        pinned_withdrawn=len(comparison.pinned_withdrawn),
        pinned_lost="pinned_lost" in causes,
        modules_unchecked=None if modules is None else len(modules),
        target_echoed=summary["target_echoed"],
        on_the_line=health["on_the_line"],
        within_noise=summary["within_noise"],
        scale_lost="scale_lost" in causes,
        denominator_moved=summary["denominator_moved"],
        unreconciled=health["unreconciled"]["count"],
        reference_unreconciled=len(comparison.reference_unreconciled),
        misnamed=health["misnamed"]["count"],
        unpaired=summary["unpaired"],
        dropped=summary["dropped"],
        stale=staleness is not None,
        sources_changed=tuple(provenance["sources_changed"]["first"]),
        cases_edited=tuple(provenance["cases_edited"]["first"]),
        carried_over=run.carried_over,
        trial=run.trial,
        confirmed=summary["confirmed"]["count"],
        cleared=summary["cleared"]["count"],
        unconfirmed=summary["unconfirmed"]["count"],
        stopped_early=run.stopped_early,
        reviewed_passed_no=health["passed_no"],
        reviewed_failed_yes=health["failed_yes"],
        judge_agreement=agreement if any(agreement.values()) else None,
        cases_added=summary["cases_added"],
        cases_removed=summary["cases_removed"],
        cases_excluded=len(baseline.excluded_at_promotion),
        run_is_baseline=run.key == baseline.key,
        private_config_changed=bool(
            summary["target"]["private_changed"] or summary["judge"]["private_changed"]
        ),
    )


def exit_code(head: Headline) -> int:
    """The gate's exit code for a headline.

    It is 1 for a regression, a moved canary or a contradiction, else 2 for no answer, else 0.
    """
    return head.exit_code
