"""The paired gate, against SciPy and through the real commands."""

import math
import random
import statistics

import pytest
from scipy import stats

from digline.core import compare
from support.documents import CHECK_ID, baseline, case, document, lay_out, parsed, verdict

GATE = {"assertion_id": CHECK_ID, "alpha": 0.01, "min_drop": 0.01, "max_case_drop": None}


def compared(pairs, now=GATE, before=GATE, now_threshold=0.5):
    """`pairs` holds (before, now) for each case: a score, or a list of samples."""

    def side(make, at, gate, threshold):
        def judged(draw):
            if not isinstance(draw, list):
                return verdict(draw, threshold=threshold)
            return verdict(round(statistics.fmean(draw), 6), threshold=threshold, samples=draw)

        cases = (case(f"c{n:05}", judged(pair[at])) for n, pair in enumerate(pairs))
        return parsed(make(*cases, gates=[gate] if gate else []))

    return compare(side(document, 1, now, now_threshold), side(baseline, 0, before, 0.5))


def noisy(count, drop=0.0, seed=0):
    rng = random.Random(seed)

    def judge(score):
        return round(min(1.0, score + rng.gauss(0, 0.05)), 6)

    return [(judge(x), judge(x - drop)) for x in (rng.uniform(0.75, 0.9) for _ in range(count))]


PASSES, FAILS = [1.0] * 3, [0.0] * 3


@pytest.mark.parametrize("seed", range(12))
def test_the_figures_agree_with_scipy(seed):
    rng = random.Random(seed)
    samples, flaky = rng.choice([1, 2, 3]), rng.uniform(0.05, 0.5)

    def draws(failing):
        return [float(rng.random() > failing) for _ in range(samples)]

    pairs = [(draws(flaky), draws(flaky * 1.2)) for _ in range(rng.randrange(8, 400))]
    (check,) = compared(pairs).paired
    changes = [round(statistics.fmean(b), 6) - round(statistics.fmean(a), 6) for a, b in pairs]
    mean, error = statistics.fmean(changes), stats.sem(changes)
    assert check["interval"] == pytest.approx([mean - 1.96 * error, mean + 1.96 * error], abs=1e-6)
    gate = check["gate"]
    # Every move here is beyond the clamp, so the permutation test is the sign test.
    signs = stats.binom.cdf(check["rose"], check["rose"] + check["fell"], 0.5)
    assert gate["shift_p"] == (pytest.approx(signs, rel=1e-8) if mean <= -0.01 else None)
    even = [b for a, b in pairs if sum(a) + sum(b) == samples]
    broken = sum(not any(b) for b in even)
    assert (gate["discordant"], gate["broken"]["count"]) == (len(even), broken)
    tail = stats.binom.sf(broken - 1, len(even), 1 / math.comb(2 * samples, samples))
    assert gate["breaks_p"] == pytest.approx(tail, rel=1e-8)
    reach = max(0.01, (stats.norm.ppf(0.995) + 0.84) * error)
    assert gate["detectable_drop"] == pytest.approx(reach, abs=1e-6)


def test_noise_alone_is_green_with_a_gate_and_is_named_without_one():
    gated = compared(noisy(200))
    assert gated.counts == {"unchanged": 201}
    row = gated.deltas[-1]
    assert (row.scope, row.assertion) == ("run", "quality[paired]")
    assert row.before == round(statistics.fmean(pair[0] for pair in noisy(200)), 6)
    assert gated.deltas[0].within_noise
    bare = compared(noisy(200), None, None)
    assert bare.has_regressions and bare.paired[0]["looks_like_noise"]


def test_a_small_shift_is_one_red_row():
    (row,) = compared(noisy(2000, drop=0.02)).regressed
    assert row.paired["gate"]["fired"] == ["shift"]
    assert "Over 2000 cases" in row.reason and "beyond the noise" in row.reason
    assert not compared(noisy(2000, drop=0.02), None, None).paired[0]["looks_like_noise"]
    assert compared(noisy(2000, drop=-0.02)).counts == {"improved": 1, "unchanged": 2000}


def test_a_clear_shift_below_min_drop_is_green():
    assert not compared([(0.9, 0.891)] * 50).has_regressions
    assert compared([(0.9, 0.89)] * 50).has_regressions


def test_broken_cases_are_red_by_name():
    comparison = compared([(PASSES, FAILS)] * 3 + [(PASSES, PASSES)] * 197)
    assert [row.case_id for row in comparison.worst_first] == ["", "c00000", "c00001", "c00002"]
    assert "3 cases broke" in comparison.worst_first[0].reason


def test_a_green_gate_names_a_possible_break_and_the_samples_that_would_settle_it():
    comparison = compared([(1.0, 0.0)] + [(1.0, 1.0)] * 199)
    assert not comparison.has_regressions
    assert "(c00000); 5 samples would settle it" in comparison.deltas[-1].reason
    assert compared([([1.0] * 5, [0.0] * 5)] + [([1.0] * 5, [1.0] * 5)] * 199).has_regressions


def test_the_limit_for_one_case_is_inclusive():
    limited = GATE | {"max_case_drop": 0.3}
    pairs = [(0.9, 0.6), (0.9, 0.600001), *noisy(200)]
    assert [row.case_id for row in compared(pairs, limited, limited).regressed] == ["c00000", ""]


@pytest.mark.parametrize(
    "loosened", [None, GATE | {"alpha": 1e-300}, GATE | {"min_drop": 0.5}], ids=str
)
def test_loosening_or_removing_the_gate_in_the_change_that_regresses_stays_red(loosened):
    comparison = compared(noisy(500, drop=0.03), now=loosened)
    assert comparison.deltas[-1].outcome == "regressed"
    assert [rule.rule for rule in comparison.loosened_rules] == ["quality[paired]"]


def test_dropping_the_limit_or_the_threshold_in_the_change_that_regresses_stays_red():
    pairs = [(0.95, 0.55), *noisy(200)]
    assert compared(pairs, before=GATE | {"max_case_drop": 0.3}).counts["regressed"] == 2
    pairs = [(PASSES, FAILS)] * 3 + [(PASSES, PASSES)] * 1997
    assert compared(pairs, now_threshold=0.0).counts["regressed"] == 4


def test_a_gate_excuses_nothing_when_new_or_over_too_few_cases():
    assert compared([(0.9, 0.8), *[(0.9, 0.9)] * 50], before=None).has_regressions
    assert compared([(0.9, 0.8), *[(0.9, 0.9)] * 6]).has_regressions
    assert not compared([(0.9, 0.8), *[(0.9, 0.9)] * 7]).has_regressions


SUITE = """
import os, random
from digline.core import JudgeReply, LlmRubric, PairedGate
from digline.run import Case, Response, Suite

rng = random.Random(os.environ["SEED"])

def judge(prompt):
    return JudgeReply(0.75 - float(os.environ.get("DROP", 0)) + rng.gauss(0, 0.04), "graded")

def target(case):
    return Response("an answer")

suite = Suite(
    "acme", "staging", "support",
    [LlmRubric("Helpful.", judge, threshold=0.5, tolerance=0.0)],
    [Case(f"case-{n}") for n in range(200)],
    gates=[PairedGate(over="llm_rubric")],
)
"""


def test_the_gate_through_the_commands(folder):
    folder.write("suite.py", SUITE)
    env = {"SEED": "1"}
    folder.run_and_promote(env=env)
    folder.run(env={"SEED": "2"})
    assert "llm_rubric[paired] · Over 200 cases" in folder.digline("compare", env=env).stdout
    folder.run(env={"SEED": "3", "DROP": "0.03"})
    answer = folder.json("compare", "--json", "full", env=env, exits=1)
    assert answer["counts"]["regressed"] == 1
    assert answer["paired"][0]["gate"]["fired"] == ["shift"]
    rows = folder.call("pytest", "-q", "--digline-suite", "suite.py", env=env, exits=1).stdout
    assert "FAILED suite.py::<run>::llm_rubric[paired]" in rows and "1 failed, 200 passed" in rows
    folder.digline("register", "--run", "latest", "--disposition", "rejected", env=env)
    assert folder.json("log", "--json", env=env)["register"][0]["outcome"]["regressed"] == 1


def test_a_gate_with_nothing_to_pair_is_no_answer(folder):
    elsewhere = [GATE | {"assertion_id": "f" * 16}]
    key = lay_out(folder, document(case("a", 1.0)), baseline(case("a", 1.0), gates=elsewhere))
    answer = folder.json("compare", "--run", key, "--json", exits=2)
    assert (answer["unjudged_causes"], answer["counts"]["errored"]) == (["aggregate_unjudged"], 1)
