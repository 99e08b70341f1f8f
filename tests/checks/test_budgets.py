import pickle
from dataclasses import asdict, dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from digline.core import (
    AssertionBase,
    CostBudget,
    EvaluatorInputs,
    LatencyBudget,
    Repeated,
    combine_samples,
)

millionths = st.integers(0, 40) | st.integers(0, 10**7)
thresholds = st.sampled_from([0.000001, 0.2, 0.5, 0.9, 1.0])


def spend(check, amount):
    return check(EvaluatorInputs(None, cost_usd=amount, latency_ms=amount))


def sampled(check, amounts):
    return combine_samples([spend(check, amount) for amount in amounts], min_agreement=0.1)


@given(st.sampled_from([CostBudget, LatencyBudget]), millionths, millionths, thresholds)
def test_a_budget_passes_exactly_when_its_cap_is_kept(budget, cap, amount, threshold):
    check = budget((cap + 1) / 1e6, 0.0, threshold=threshold)
    verdict = spend(check, amount / 1e6)
    assert verdict.passed == (amount <= cap + 1)
    assert spend(check, (amount + 1) / 1e6).score.score <= verdict.score.score
    if threshold == 0.5:
        assert verdict.score.score == pytest.approx((cap + 1) / (cap + 1 + amount), abs=2e-6)


def test_a_budget_reports_what_it_measured():
    cost, latency = spend(CostBudget(2, 0), 3), spend(LatencyBudget(800, 0), 200)
    assert cost.score.metadata == {"cost_usd": 3, "max_usd": 2, "ratio": 1.5}
    assert latency.score.metadata == {"latency_ms": 200, "max_ms": 800, "ratio": 0.25}
    assert asdict(cost)["score"]["metadata"] == cost.score.metadata


@pytest.mark.parametrize("amount", [None, -1, float("nan")])
def test_an_unknown_amount_is_an_error(amount):
    assert spend(CostBudget(1, 0), amount).status == "error"


@given(st.lists(st.integers(0, 60), min_size=2, max_size=5))
def test_a_sampled_budget_never_passes_with_its_mean_over_the_cap(amounts):
    check = CostBudget(10, 0)
    mean_score = sum(spend(check, amount).score.score for amount in amounts) / len(amounts)
    ceiling = 0.499999 if sum(amounts) > 10 * len(amounts) else 1
    assert sampled(check, amounts).score.score == pytest.approx(min(mean_score, ceiling), abs=1e-6)


@pytest.mark.parametrize(
    "check", [CostBudget(1, 0), LatencyBudget(1, 0), Repeated(CostBudget(1, 0), 2, 1)]
)
@pytest.mark.parametrize("amounts", [[0, 0, 50], [0, None, 0, 50]])
def test_cheap_samples_do_not_hide_a_dear_one(check, amounts):
    verdicts = pickle.loads(pickle.dumps([spend(check, amount) for amount in amounts]))
    verdict = combine_samples(verdicts, min_agreement=0.5)
    assert (verdict.status, verdict.score.score) == ("fail", 0.499999)
    assert "1 over the cap of 1" in verdict.reason


def test_a_sample_over_the_cap_is_reported_when_the_mean_is_not():
    verdict = sampled(CostBudget(1, 0), [0, 0, 2])
    assert verdict.passed
    assert "1 over the cap" in verdict.reason
    assert verdict.score.metadata["total_cost_usd"] == 2


def test_a_custom_check_with_the_keys_of_a_budget_is_folded_as_any_other():
    @dataclass(frozen=True)
    class Lenient(AssertionBase):
        name: str = "cost_budget"
        threshold: float = 0.5
        tolerance: float = 0.0

        def __call__(self, inputs):
            return self._graded(0.9, "let through", CostBudget(1, 0)(inputs).score.metadata)

    assert sampled(Lenient(), [0, 0, 50]).score.score == 0.9
