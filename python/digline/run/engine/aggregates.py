"""A suite's aggregates, evaluated over its finished cases."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from digline.core.aggregate import CaseOutcome, RunAssertion
from digline.core.assertions import Assertion, applies
from digline.core.result import CaseResult
from digline.core.sampling import combine_samples
from digline.core.verdict import Score, Verdict, status_of
from digline.run.engine import sanitize
from digline.run.engine.plan import samples_of
from digline.run.suite import Suite
from digline.secrets import Secrets
from digline.text import stored


def aggregate(
    suite: Suite, results: Sequence[CaseResult], secrets: Secrets, *, per_sample: bool = False
) -> list[Verdict]:
    """A verdict for each aggregate.

    With `per_sample` it is the mean of what it is on each sample, and so does not depend on how
    many samples the cases have, as it would on their means.
    """
    results = list(results)
    names = {check.over for check in suite.run_assertions}
    outcomes = {name: _outcomes(suite, results, name) for name in names}
    found = []
    for check in suite.run_assertions:
        seen = tuple(outcomes[check.over][getattr(check, "group", None)])
        if per_sample:
            verdict = _mean_of_samples(check, suite.check_named(check.over), seen, secrets)
        else:
            verdict = sanitize.asked(check, seen, secrets)
            verdict = sanitize.misnamed(check, [verdict]) or _with_interval(
                verdict, check, seen, secrets
            )
        found.append(verdict)
    return sanitize.storable_aggregates(sanitize.reconciled(found, suite.run_assertions), secrets)


def _outcomes(
    suite: Suite, results: Sequence[CaseResult], over: str
) -> dict[str | None, list[CaseOutcome]]:
    """The outcomes of the check named `over`: in each group, and under None all of them.

    A case that the check does not apply to has none.
    """
    check = suite.check_named(over)
    spellings = (check.identity, stored(check.identity))
    outcomes = defaultdict(list)
    declared = {stored(case.id): case for case in suite.cases}
    for result in results:
        verdict = next((v for v in result.verdicts if v.assertion_id in spellings), None)
        case = declared.get(stored(result.case_id))
        if verdict is None and case and not (case.fixed_answer or applies(check, case)):
            continue
        # A result that records its case keeps the label and the group that it was measured with.
        known: Any = result if result.digest or case is None else case
        roles = result.canary, result.calibration is not None, result.reviewed is not None
        outcome = CaseOutcome(result.case_id, known.label, verdict, *roles)
        for group in {None, known.group}:
            outcomes[group].append(outcome)
    return outcomes


def _mean_of_samples(
    check: RunAssertion, over: Assertion, outcomes: Sequence[CaseOutcome], secrets: Secrets
) -> Verdict:
    """A case with fewer samples than the others repeats its own."""
    counts = [samples_of(over, verdict) if verdict else 1 for verdict in map(_scored, outcomes)]

    def on_sample(position: int) -> Verdict:
        seen = (
            _on_sample(outcome, position % count, keeps_metadata=True) if count > 1 else outcome
            for outcome, count in zip(outcomes, counts, strict=True)
        )
        return sanitize.asked(check, tuple(seen), secrets)

    each = [on_sample(position) for position in range(max(counts, default=1))]
    scored = [verdict for verdict in each if verdict.status != "error"] or each[:1]
    if misnamed := sanitize.misnamed(check, each):
        return misnamed
    if len(scored) == 1:
        return scored[0]
    mean = combine_samples(scored, min_agreement=0)
    # The counts of cases are the same on every sample, and have to stay whole numbers.
    constant = {
        key: value
        for key, value in scored[0].score.metadata.items()
        if all(verdict.score.metadata.get(key) == value for verdict in scored)
    }
    return replace(mean, score=replace(mean.score, metadata={**mean.score.metadata, **constant}))


def _with_interval(
    verdict: Verdict, check: RunAssertion, outcomes: Sequence[CaseOutcome], secrets: Secrets
) -> Verdict:
    """The verdict, with what it would have been on each case's first sample alone, and so on."""
    counts = {len(scored.score.samples) for scored in map(_scored, outcomes) if scored}
    if verdict.status == "error" or len(counts) != 1 or min(counts) < 2:
        return verdict
    again = (
        sanitize.asked(check, tuple(_on_sample(outcome, n) for outcome in outcomes), secrets)
        for n in range(counts.pop())
    )
    samples = [score for each in again if (score := each.score.score) is not None]
    if not samples:
        return verdict
    low, high = min(samples), max(samples)
    sampled = replace(verdict.score, samples=samples, sample_min=low, sample_max=high)
    return replace(verdict, score=sampled)


def _scored(outcome: CaseOutcome) -> Verdict | None:
    """The verdict of an ordinary case, unless it is an error."""
    if outcome.canary or outcome.calibration or outcome.reviewed or outcome.verdict is None:
        return None
    return None if outcome.verdict.status == "error" else outcome.verdict


def _on_sample(outcome: CaseOutcome, position: int, *, keeps_metadata: bool = False) -> CaseOutcome:
    if (whole := _scored(outcome)) is None:
        return outcome
    sample = whole.score.samples[position]
    metadata = whole.score.metadata if keeps_metadata else {}
    score, status = Score(whole.name, sample, metadata), status_of(sample, whole.threshold)
    return replace(outcome, verdict=replace(whole, score=score, status=status))
