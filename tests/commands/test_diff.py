import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from digline._i18n import words_in
from digline.core import DifferentJudgesError, DifferentSuitesError, DifferentTenantsError, diff
from digline.report.difference import run_labels, side_names, verdict_sentence
from support.documents import (
    BEFORE,
    CHECK_ID,
    case,
    document,
    dumps,
    key_of,
    lay_out,
    parsed,
    run_file,
    verdict,
)

LEFT, RIGHT = "2026-03-02 09:14", "2026-03-09 11:20"


def differing(left, right):
    return diff(parsed(left), parsed(right))


def store(folder, left, right):
    left = left | {"created_at": BEFORE}
    folder.write(run_file(left), dumps(left).encode())
    return key_of(left), lay_out(folder, right)


@pytest.mark.parametrize(
    ("left", "right", "outcome", "favours", "flipped"),
    [
        (verdict(0.9), verdict(0.6), "differs", "left", False),
        (verdict(0.1), verdict(0.2), "differs", "right", False),
        (verdict(0.5, tolerance=0.5), verdict(0.49), "differs", "left", True),
        (verdict(0.6, threshold=0.7), verdict(0.55), "differs", "right", True),
        (verdict(0.8, tolerance=0.1), verdict(0.7), "same", "neither", False),
        (verdict(0.8), verdict(0.7, tolerance=0.1), "same", "neither", False),
        (verdict(None), verdict(0.7), "errored", "neither", False),
    ],
)
def test_the_outcome_of_a_pair(left, right, outcome, favours, flipped):
    [check] = differing(document(case("a", left)), document(case("a", right))).checks
    assert (check.outcome, check.favours, check.flipped) == (outcome, favours, flipped)


@pytest.mark.parametrize(("low", "overlap"), [(0.7, True), (0.700001, False)])
def test_ranges_that_touch_overlap(low, overlap):
    left = document(case("a", verdict(0.65, samples=[0.6, 0.7])))
    right = document(case("a", verdict(0.8, samples=[low, 0.9])))
    found = differing(left, right)
    [check] = found.checks
    assert (check.intervals_overlap, check.intervals_disjoint) == (overlap, not overlap)
    assert check.left_interval == {"min": 0.6, "max": 0.7, "samples": 2}
    assert (found.counts["interval_pairs"], found.counts["right_exceeds"]) == (1, int(not overlap))


scores = st.sampled_from([None, 0.0, 0.4, 0.5, 0.55, 1.0])
verdicts = st.builds(verdict, scores, tolerance=st.sampled_from([0.0, 0.05]))
runs = st.dictionaries(st.sampled_from("abcd"), verdicts).map(
    lambda cases: document(*(case(*item) for item in cases.items()))
)


@given(runs, runs)
def test_swapping_the_sides_mirrors_the_counts(left, right):
    one, other = differing(left, right).counts, differing(right, left).counts
    for name in ("favours_{}", "only_{}"):
        assert one[name.format("left")] == other[name.format("right")]
    assert one["differing"] == other["differing"] == one["total"] - one["within_tolerance"]
    assert one["total"] == len({c["case_id"] for c in left["results"] + right["results"]})


def test_a_paired_gate_neither_adds_a_row_nor_excuses_one():
    gates = [{"assertion_id": CHECK_ID, "alpha": 0.01, "min_drop": 0.01, "max_case_drop": None}]
    left = document(*(case(f"c{n}", 0.8) for n in range(10)), gates=gates)
    right = document(*(case(f"c{n}", 0.7 + n % 2 / 5) for n in range(10)), gates=gates)
    counts = differing(left, right).counts
    assert (counts["total"], counts["favours_left"], counts["favours_right"]) == (10, 5, 5)


@pytest.mark.parametrize(
    ("other", "error", "named"),
    [
        ({"tenant": "zeta"}, DifferentTenantsError, "zeta"),
        ({"suite": "sales"}, DifferentSuitesError, "sales"),
        (
            {"config_hash": "f" * 16, "results": [case("a", verdict(0.9, threshold=0.7))]},
            DifferentSuitesError,
            "ffffffffffffffff, which differ in quality",
        ),
        ({"judge_config": {"identities": ["x/y"]}}, DifferentJudgesError, "no recorded judge.*x/y"),
    ],
)
def test_runs_that_were_not_measured_alike_are_refused(other, error, named):
    run = document(case("a", 0.9))
    with pytest.raises(error, match=named):
        differing(run, run | other)


def test_labels_grow_until_they_tell_the_runs_apart():
    def labels(time):
        return run_labels(parsed(document(created_at=BEFORE)), parsed(document(created_at=time)))

    assert labels("2026-03-02T09:15:00+00:00") == (LEFT, "2026-03-02 09:15")
    assert labels("2026-03-02T09:14:23+00:00") == (f"{LEFT}:22", f"{LEFT}:23")
    assert labels("2026-03-02T09:14:22+00:00")[0] == key_of(document(created_at=BEFORE))


def test_the_command_lists_each_difference_and_never_gates(folder):
    def config(model, url):
        return {"values": {"provider": "p", "model": model, "base_url": url}}

    left = document(
        *(case("gone", 1.0), case("flip", 0.5), case("drop", 1.0), case("error", 1.0)),
        target_config=config("m1", "secret-1"),
    )
    right = document(
        *(case("new\x1b", 1.0), case("flip", 0.4), case("drop", 0.6), case("error", None)),
        target_config=config("m2", "secret-2"),
    )
    first, _ = store(folder, left, right)
    text = folder.digline("diff", first, "latest").stdout
    assert text.splitlines()[0] == f"m1  {first}  staging"
    assert "  target: model m1 → m2\n  The target has another base_url.\n" in text
    assert text.splitlines()[-5:] == [
        "flip · quality · Passes only in m1 (0.500 | 0.400).",
        "drop · quality · Higher in m1 (1.000 | 0.600).",
        "gone · quality · Only in m1 (1.000).",
        "new\\x1b · quality · Only in m2 (1.000).",
        "error · quality · Not judged in both runs (1.000 | —).",
    ]
    done = folder.digline("diff", first, "latest", "--json", "full")
    assert not any(word in text + done.stdout for word in ("secret", "the judge said so"))
    counts = folder.json("diff", first, "latest", "--json", "counts", "--locale", "it")
    assert counts["sentence"] == "Nessuna differenza chiara tra m1 e m2."
    assert (counts["runs"]["right"]["name"], counts["means"][0]["cases"]) == ("m2", 2)
    assert (counts["systems_differ"], counts["runs"]["right"]["label"]) == (True, RIGHT)
    assert not {"checks", "worse", "exit_code"} & set(counts)


def test_text_is_capped_and_json_is_not(folder):
    left, right = (document(*(case(f"c{n:04}", x) for n in range(1500))) for x in (0.9, 0.8))
    keys = store(folder, left, right)
    assert folder.digline("diff", *keys).stdout.endswith("The widest 20 of 1500 are shown.\n")
    checks = folder.json("diff", *keys, "--json", "full")["checks"]
    assert [(c["case_id"], c["delta"]) for c in checks] == [(f"c{n:04}", -0.1) for n in range(1500)]


def test_a_run_is_not_put_beside_itself(folder):
    key = lay_out(folder, document(case("a", 1.0)))
    assert f"both sides are the run {key}" in folder.refused("diff", key, "latest")


def noisy_run(draw, chances, checks, is_binary, lift=0.0):
    def score(chance):
        chance += lift
        return (
            float(draw.random() < chance) if is_binary else min(1, max(0, draw.gauss(chance, 0.1)))
        )

    return document(
        *(
            case(f"c{n}", *(verdict(round(score(p), 2), f"k{k}", f"k{k}") for k in range(checks)))
            for n, p in enumerate(chances)
        )
    )


def share_of_clear(cases, checks, is_binary, lift, trials):
    draw, clear = random.Random(f"{cases} {checks}"), 0
    for _ in range(trials):
        chances = [draw.uniform(0.3, 0.7) for _ in range(cases)]
        runs = (noisy_run(draw, chances, checks, is_binary, by) for by in (0.0, lift))
        clear += any(mean["favours"] != "neither" for mean in differing(*runs).means)
    return clear / trials


@pytest.mark.parametrize("is_binary", [True, False])
@pytest.mark.parametrize(("cases", "checks"), [(2, 1), (3, 1), (6, 1), (8, 6), (40, 1)])
def test_two_runs_of_one_system_seldom_differ_clearly(cases, checks, is_binary):
    assert share_of_clear(cases, checks, is_binary, 0.0, 200) <= 0.07


def test_nor_do_five_samples_and_one():
    draw, clear = random.Random(1), 0

    def sampled(count):
        samples = [float(draw.random() < 0.95) for _ in range(count)]
        return verdict(sum(samples) / count, samples=samples if count > 1 else None)

    for _ in range(200):
        runs = (document(*(case(f"c{n}", sampled(k)) for n in range(30))) for k in (5, 1))
        clear += differing(*runs).means[0]["favours"] != "neither"
    assert clear <= 10


@pytest.mark.parametrize(("is_binary", "lift"), [(True, 0.3), (False, 0.06)])
def test_a_real_difference_is_clear(is_binary, lift):
    assert share_of_clear(100, 1, is_binary, lift, 20) >= 0.85


def test_a_few_cases_that_all_flip_prove_nothing():
    def sentence(cases):
        left, right = (document(*(case(f"c{n}", x) for n in range(cases))) for x in (1.0, 0.0))
        return verdict_sentence(differing(left, right).means, ("m1", "m2"), words_in("en"))

    assert {sentence(n) for n in range(1, 6)} == {"No clear difference between m1 and m2."}
    assert sentence(6) == "m1 scores higher on quality."


def settings(**values):
    return {"target_config": {"values": {"provider": "p", "model": "m"} | values}}


def files(**texts):
    return {"artifacts": {path: {"sha": text, "text": text} for path, text in texts.items()}}


@pytest.mark.parametrize(
    ("left", "right", "names"),
    [
        (settings(max_tokens=1), settings(model="n", max_tokens=2), ("m", "n")),
        (settings(), settings(temperature=0.7), ("temperature=unset", "temperature=0.7")),
        (settings(resolved_model="m-1"), settings(resolved_model="m-2"), ("m-1", "m-2")),
        (settings(base_url="a"), settings(base_url="b"), (LEFT, RIGHT)),
        (files(terse="1"), files(kind="2"), ("terse", "kind")),
        (files(prompt="1"), files(prompt="2"), ("older prompt", "newer prompt")),
        ({"metadata": {"arm": "a"}}, {"metadata": {"arm": "b"}}, ("arm=a", "arm=b")),
        ({"metadata": {"private": "a"}}, {"metadata": {"private": "b"}}, (LEFT, RIGHT)),
        ({"git_commit": "a" * 40}, {"git_commit": "b" * 40}, ("aaaaaaa", "bbbbbbb")),
    ],
)
def test_the_sides_are_named_by_what_differs(left, right, names):
    runs = parsed(document(created_at=BEFORE, **left)), parsed(document(**right))
    assert side_names(runs, diff(*runs).comparison, {"arm"}, words_in("en")) == names


@pytest.mark.parametrize("endpoint", [{}, {"base_url": "localhost"}])
def test_two_models_may_have_their_own_prices(endpoint):
    left = document(case("a", 1.0), **settings(input_per_mtok=1.0, **endpoint))
    dearer = settings(model="n", input_per_mtok=5.0, **endpoint) | {"config_hash": "f" * 16}
    assert differing(left, document(case("a", 0.0), **dearer)).counts["favours_left"] == 1
    with pytest.raises(DifferentSuitesError):
        differing(left, document(case("a", verdict(0.0, threshold=0.9)), **dearer))
