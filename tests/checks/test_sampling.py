import statistics
from collections import Counter
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from digline.core import (
    EvaluatorInputs,
    JudgeReply,
    LlmRubric,
    Repeated,
    Score,
    Verdict,
    combine_samples,
)

scores = st.none() | st.sampled_from([0.0, 0.5, 1.0]) | st.integers(0, 10**6).map(lambda n: n / 1e6)


def status(score):
    return "error" if score is None else "pass" if score >= 0.5 else "fail"


def sample(score, reason="why", **metadata):
    return Verdict(Score("c", score, metadata), 0.5, status(score), reason, 0.1, assertion_id="id")


def judge_saying(*replies):
    pending = iter(replies)
    return lambda _: JudgeReply(next(pending), "why")


@given(st.lists(scores, min_size=2, max_size=6), st.integers(1, 6))
def test_the_fold_is_the_mean_if_enough_samples_agree(values, needed):
    votes = Counter(map(status, values))
    agreeing, scored = max(votes["pass"], votes["fail"]), [v for v in values if v is not None]
    folded = combine_samples(list(map(sample, values)), min_agreement=needed / len(values))
    tally = {
        "samples": len(values),
        "agreement": agreeing / len(values),
        "errored_samples": votes["error"],
        "scores": scored,
    }
    if agreeing < needed:
        assert (folded.status, folded.score) == ("error", Score("c", None, tally if scored else {}))
    else:
        mean, low, high = round(statistics.fmean(scored), 6), min(scored), max(scored)
        assert folded.score == Score("c", mean, tally | {"spread": high - low}, scored, low, high)
        assert folded.status == status(mean)
    assert (folded.assertion_id, folded.threshold, folded.tolerance) == ("id", 0.5, 0.1)


def test_one_verdict_is_unchanged_and_none_is_refused():
    only = sample(0.2)
    assert combine_samples([only], min_agreement=1) is only
    with pytest.raises(ValueError, match="no verdicts"):
        combine_samples([], min_agreement=1)


def test_metadata_keeps_means_and_what_never_differs():
    first = sample(1, words=1, cost_usd=1, unit="w", model="a", cut=True, lone=1)
    second = sample(1, words=2, cost_usd=2, unit="w", model="b", cut=False)
    metadata = combine_samples([first, second], min_agreement=1).score.metadata
    assert metadata.items() >= {"words": 1.5, "unit": "w", "total_cost_usd": 3}.items()
    assert not metadata.keys() & {"model", "cut", "lone"}


def test_the_reason_gives_the_scores_and_explains_the_worst():
    folded = combine_samples([sample(1), sample(0.25, "rude"), sample(1)], min_agreement=0.5)
    assert folded.reason == "the mean of 3 samples (1, 0.25, 1); sample 2: rude"


def test_only_an_error_quotes_an_errored_sample():
    samples = [sample(1), sample(None, "400: Ada's IBAN"), sample(0.75, "curt")]
    scored = combine_samples(samples, min_agreement=2 / 3)
    assert scored.reason == "the mean of 3 samples (1, error, 0.75); sample 3: curt"
    assert combine_samples(samples, min_agreement=1).reason.endswith("400: Ada's IBAN")


@pytest.mark.parametrize("agreement", ["2/3", 0.666667, Fraction(2, 3)])
def test_repeated_folds_under_its_own_name_and_the_inner_threshold(agreement):
    inner = LlmRubric("r", judge_saying(0.9, 0.3, 0.9), 0.6, 0.1, floor_standard_errors=2)
    check = Repeated(inner, 3, agreement, name="steady")
    verdict = check(EvaluatorInputs("a"))
    assert (verdict.name, verdict.assertion_id) == ("steady", check.identity)
    assert (verdict.score.score, verdict.score.samples) == (0.7, (0.9, 0.3, 0.9))
    assert (verdict.threshold, verdict.tolerance, verdict.floor_standard_errors) == (0.6, 0.1, 2)


def test_a_fold_of_folds_says_that_its_samples_are_means():
    inner = Repeated(LlmRubric("r", judge_saying(1, 0.8, 0.6, 0.8), 0.5, 0), 2, 1)
    score = Repeated(inner, 2, 1)(EvaluatorInputs("a")).score
    assert (score.name, score.samples, score.sample_means) == ("llm_rubric", (0.9, 0.7), True)
