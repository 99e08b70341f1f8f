from dataclasses import dataclass, field
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from digline.core import (
    F1,
    Accuracy,
    AssertionShapeError,
    CaseOutcome,
    Contains,
    EvaluatorInputs,
    Precision,
    Recall,
    RefusedError,
    RunAssertionBase,
    expand_by_group,
)
from digline.core.aggregate import build_matrix

PASS, FAIL, ERROR = (Contains("a")(EvaluatorInputs(output)) for output in ("a", "b", None))


@dataclass(frozen=True, slots=True)
class MeanScore(RunAssertionBase):
    over: str
    threshold: object
    tolerance: object
    name: str = "mean"
    by_group: bool = False
    group: str | None = field(default=None, init=False)
    requires_label = False

    def __post_init__(self):
        self._normalize()

    def __call__(self, outcomes):
        total = sum(outcome.verdict.score.score for outcome in outcomes)
        return self._ratio(total, len(outcomes), "the mean", build_matrix(outcomes))


@given(st.lists(st.tuples(st.booleans(), st.booleans()), max_size=12))
def test_the_aggregates_agree_with_their_definitions_over_predictions(cases):
    outcomes = [
        CaseOutcome("", "positive" if truth else "negative", PASS if guess == truth else FAIL)
        for truth, guess in cases
    ]

    def share(flags):
        return Fraction(sum(flags), len(flags)) if flags else None

    precision = share([truth for truth, guess in cases if guess])
    recall = share([guess for truth, guess in cases if truth])
    if precision and recall:
        f1 = 2 / (1 / precision + 1 / recall)
    else:
        f1 = None if precision is None and recall is None else 0
    accuracy = share([truth == guess for truth, guess in cases])
    for kind, value in {Precision: precision, Recall: recall, F1: f1, Accuracy: accuracy}.items():
        verdict = kind("contains", "2/3", 0)(outcomes)
        assert verdict.score.score == (None if value is None else round(float(value), 6))
        assert verdict.passed == (value is not None and value >= Fraction(2, 3))
        assert verdict.score.metadata["considered"] == len(cases)


@pytest.mark.parametrize(
    ("outcome", "counter"),
    [
        (CaseOutcome("", "positive", None, True, True), "canary_excluded"),
        (CaseOutcome("", "positive", None, False, True), "calibration_excluded"),
        (CaseOutcome("", None, None), "suspended_excluded"),
        (CaseOutcome("", None, ERROR), "errored_excluded"),
        (CaseOutcome("", None, PASS), "unlabelled_excluded"),
    ],
)
def test_a_case_is_left_out_under_the_first_counter_that_fits(outcome, counter):
    verdict = Accuracy("contains", 0.5, 0)([outcome])
    counts = verdict.score.metadata
    assert verdict.status == "error"
    assert {key: count for key, count in counts.items() if count} == {counter: 1}
    assert len(counts) == (10 if counter == "calibration_excluded" else 9)


def test_a_custom_aggregate_takes_ratios_and_writes_the_matrix():
    verdict = MeanScore("c", "1/2", Fraction(1, 8))(
        [CaseOutcome("", None, v) for v in (PASS, FAIL)]
    )
    assert (verdict.status, verdict.score.score, verdict.tolerance) == ("pass", 0.5, 0.125)
    assert verdict.score.metadata["unlabelled_excluded"] == 2


@pytest.mark.parametrize("kind", [Recall, MeanScore])
def test_each_group_gets_a_copy_with_its_own_id_once(kind):
    grouped, plain = kind("c", 0.5, 0, "r", by_group=True), Precision("c", 0.5, 0)
    assert grouped.identity == kind("c", 0.9, 0.1, "r").identity
    expanded = expand_by_group([grouped, plain], ["it", "en", "it"])
    assert [(aggregate.name, aggregate.group) for aggregate in expanded] == [
        ("r", None),
        ("r[group=en]", "en"),
        ("r[group=it]", "it"),
        ("precision", None),
    ]
    assert expanded[1].identity == kind("c", 0.5, 0, "r[group=en]").identity != grouped.identity
    assert expand_by_group(expanded, ["en", "it"]) == expanded
    assert expand_by_group(expanded, []) == (grouped, plain)


def test_what_cannot_be_grouped_is_refused():
    class Ungrouped:
        name, by_group = "n", True

    with pytest.raises(AssertionShapeError, match="Ungrouped has by_group=True"):
        expand_by_group([Ungrouped()], ["en"])
    with pytest.raises(RefusedError, match="rename it"):
        expand_by_group([Recall("c", 0.5, 0, "r[group=en]")], [])


def test_an_aggregate_that_counted_no_case_is_an_error_whatever_it_computes():
    class Lenient(MeanScore):
        def __call__(self, outcomes):
            return self._graded(1.0, "fine", build_matrix(outcomes))

    check = Lenient("contains", 0.5, 0.1)
    assert check([CaseOutcome("a", None, PASS)]).status == "pass"
    left_out = check([CaseOutcome("a", None, ERROR), CaseOutcome("b", None, PASS, canary=True)])
    assert (left_out.status, "no case was counted" in left_out.reason) == ("error", True)
