import pytest
from hypothesis import given
from hypothesis import strategies as st

from digline.core import DifferentJudgesError, DifferentSuitesError, DifferentTenantsError, diff
from digline.report.difference import run_labels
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
    assert text.splitlines()[0] == f"{LEFT}  {first}  staging"
    assert "  target: model m1 → m2\n  The target has another base_url.\n" in text
    assert text.splitlines()[-5:] == [
        f"flip · quality · Passes only in {LEFT} (0.500000 | 0.400000).",
        f"drop · quality · Higher in {LEFT} (1.000000 | 0.600000).",
        f"gone · quality · Only in {LEFT} (1.000000).",
        f"new\\x1b · quality · Only in {RIGHT} (1.000000).",
        "error · quality · Not judged in both runs (1.000000 | —).",
    ]
    done = folder.digline("diff", first, "latest", "--json", "full")
    assert not any(word in text + done.stdout for word in ("secret", "the judge said so"))
    counts = folder.json("diff", first, "latest", "--json", "counts", "--locale", "it")
    assert counts["sentence"].startswith(f"5 controlli su 5 differiscono: 2 favoriscono {LEFT}")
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
