"""The comparison through its Python names. The rules themselves are tested in Rust."""

import math
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

from digline.core import Declared, DifferentTenantsError, compare
from digline.report import headline
from digline.wire import compare_json, exit_code, run_exit_code
from support.documents import CHECK_ID, baseline, case, document, parsed, suspended, verdict


def gate(run, before, locale="en"):
    run, before = parsed(run), parsed(before)
    comparison = compare(run, before)
    return comparison, headline(comparison, run, before, locale=locale, declared=None)


def test_the_usual_sentence():
    _, head = gate(
        document(case("a", 0.1), suspended("b")), baseline(case("a", 0.9), suspended("b"))
    )
    assert head.sentence == (
        "1 check got worse compared with the reference. Every case could be judged. "
        "1 case is suspended. The suite is unchanged from the reference."
    )
    assert exit_code(head) == 1


def test_the_sentence_in_italian():
    _, head = gate(document(case("a", 0.1)), baseline(case("a", 0.9)), "it")
    assert head.sentence.startswith("1 controllo è peggiorato rispetto al riferimento.")


def test_rows_carry_both_verdicts_and_a_reason():
    comparison, _ = gate(
        document(case("b", 0.6), case("a", 0.2), case("c", None), case("d", 0.1)),
        baseline(case("a", 0.9), case("b", 0.8), case("c", 0.8), case("e", 0.8)),
    )
    assert comparison.counts == {"regressed": 2, "errored": 1, "new": 1, "missing": 1}
    assert [row.case_id for row in comparison.of("new", "errored")] == ["c", "d"]
    first = comparison.regressed[0]
    assert (first.current.score.score, first.baseline.score.score, first.delta) == (0.2, 0.9, -0.7)
    assert [(row.case_id, row.reason) for row in comparison.worst_first] == [
        ("a", "Went from passing to failing (0.900000 → 0.200000), below the threshold 0.500000."),
        ("b", "Dropped by more than the tolerance 0.000000 (0.800000 → 0.600000)."),
        ("c", "Could not be judged."),
        ("e", "Not in this run; it scored 0.800000 in the reference."),
        ("d", "New, and failing (0.100000, below the threshold 0.500000)."),
    ]


def test_added_and_removed_cases_are_counted_and_only_a_removal_gates():
    _, head = gate(
        document(case("a", 1.0), case("n", 0.0)), baseline(case("a", 1.0), case("o", 1.0))
    )
    assert (exit_code(head), head.dropped) == (2, 1)
    assert "unchanged" not in head.sentence
    assert "1 case was added. 1 case was removed. 1 check is new (1 failing)." in head.sentence
    _, head = gate(document(case("a", 1.0), case("n", 0.0)), baseline(case("a", 1.0)))
    assert exit_code(head) == 0


def test_a_suspended_case_is_not_dropped_whatever_its_id():
    odd = "rtl\u202e"
    _, head = gate(document(case("a", 1.0), suspended(odd)), baseline(case("a", 1.0), case(odd, 1)))
    assert (exit_code(head), head.dropped) == (0, 0)


def test_a_loosened_tolerance_is_judged_by_the_baselines():
    comparison, head = gate(
        document(case("a", verdict(0.71, tolerance=0.25))),
        baseline(case("a", verdict(0.95, tolerance=0.05))),
    )
    (row,) = comparison.regressed
    assert row.current.tolerance == 0.25
    assert "tolerance 0.050000" in row.reason and "promoting approves" in row.reason
    assert "1 rule was loosened" in head.sentence
    assert [rule.field for rule in comparison.loosened_rules] == ["tolerance"]


def test_an_aggregate_over_other_cases_is_reported_but_not_counted():
    def recall(score, considered, errored):
        counts = {"considered": considered, "errored_excluded": errored}
        return [verdict(score, "recall", metadata=counts)]

    cases = [case(name, 1.0) for name in "abc"]
    comparison, head = gate(
        document(*cases, aggregate=recall(0.6, 2, 1)), baseline(*cases, aggregate=recall(0.9, 3, 0))
    )
    (row,) = comparison.incomparable
    assert (row.counted.considered, row.counted.excluded, row.counted.seen) == (
        2,
        (("errored_excluded", 1),),
        3,
    )
    assert "over 2 cases, against 3" in row.reason
    assert (head.denominator_moved, exit_code(head)) == (1, 0)


def test_a_moved_endpoint_is_reported_without_its_address():
    def behind(host):
        return {"target_config": {"values": {"provider": "p", "model": "m", "base_url": host}}}

    run, before = document(case("a", 1.0), **behind("new.host")), baseline(**behind("old.host"))
    comparison, head = gate(run, before)
    payload = compare_json(comparison, head, baseline=parsed(before), full=True)
    assert (payload["private_config_changed"], payload["target_config_changed"]) == (True, False)
    assert ".host" not in str(payload) and "another base_url" in head.sentence
    assert "run_key" not in payload


def test_a_pin_checked_out_on_windows_has_not_drifted():
    def pinned(key, text):
        return {"artifacts": {key: {"sha": str(len(text)), "text": text}}, "pinned": [key]}

    before = baseline(case("a", 1.0), **pinned("p/a.txt", "one\ntwo\n"))
    comparison, head = gate(
        document(case("a", 1.0), **pinned("p\\a.txt", "one\r\ntwo\r\n")), before
    )
    assert [(row.path, row.outcome) for row in comparison.artifact_deltas] == [("p/a.txt", "same")]
    assert exit_code(head) == 0
    comparison, head = gate(document(case("a", 1.0), **pinned("p/a.txt", "one\n")), before)
    assert (comparison.pinned_changed, comparison.pinned_changed_count) == (("p/a.txt",), 1)
    assert head.unjudged_causes == ("pinned_drifted",)


def test_every_clause_reads_in_both_languages():
    band = {"check": "quality", "assertion_id": CHECK_ID, "low": 0.4, "high": 0.6}
    marked = {"unreconciled": True, "misnamed": True}
    run = document(
        case("a", verdict(None, metadata=marked)),
        case("canary", 0.9, canary=True),
        case("scale", 0.9, calibration=band),
        aggregate=[verdict(None, "recall")],
        rejudged_from="key",
        modules_unchecked=["app"],
        judge_config={"identities": ["p/new"]},
        target_config={"values": {"provider": "p", "model": "m", "resolved_model": "m"}},
    )
    before = baseline(
        case("a", verdict(None, metadata=marked)),
        case("canary", 0.6, canary=True),
        judge_config={"identities": ["p/old"]},
    )
    for locale in ("en", "it"):
        _, head = gate(run, before, locale)
        for fact in ("a · quality", "0.400000", "recall", "0.600000 → 0.900000", "p/old"):
            assert fact in head.sentence
    causes = ("unjudged", "scale_lost", "nothing_judged", "aggregate_unjudged")
    assert (head.unjudged_causes, head.target_echoed, exit_code(head)) == (causes, True, 1)


def test_a_run_alone():
    assert run_exit_code(parsed(document(case("a", 0.0))), declared=None) == 0
    elsewhere = Declared(frozenset({"b"}), frozenset())
    assert run_exit_code(parsed(document(case("a", 1.0))), declared=elsewhere) == 2
    for excluded, code in (({"suspended_excluded": 1}, 0), ({"errored_excluded": 1}, 2)):
        run = document(case("a", 1.0), aggregate=[verdict(None, "recall", metadata=excluded)])
        assert run_exit_code(parsed(run), declared=None) == code


def test_tenants_are_never_compared():
    with pytest.raises(DifferentTenantsError, match=r'"acme".*"other"'):
        gate(document(), baseline(tenant="other"))


scores = st.integers(1, 999_999).map(lambda steps: steps / 1e6)
# All but one alike, the deviation of four samples is half a difference: a tie every other time.
tied = st.tuples(scores, scores).map(lambda pair: [pair[0]] * 3 + [pair[1]])


@given(st.lists(st.lists(scores, min_size=2, max_size=7) | tied, max_size=25), st.integers(1, 40))
def test_the_noise_floor_agrees_with_the_standard_library(sample_lists, tenths):
    def side(make):
        return make(case("a", *(
            verdict(0.5, check_id=f"{at:02}", threshold=0, samples=s, floor_standard_errors=width)
            for at, s in enumerate(sample_lists)
        )))  # fmt: skip

    width = tenths / 10
    comparison, _ = gate(side(document), side(baseline))
    for row, samples in zip(comparison.deltas, sample_lists, strict=True):
        sd = round(statistics.stdev(samples), 6)
        half = width * math.sqrt(2) * sd / math.sqrt(len(samples))
        floor = (sd, round(0.5 - half, 6), round(0.5 + half, 6)) if sd else (None, None, None)
        assert (row.noise_sd, row.noise_min, row.noise_max) == floor


def test_a_checks_own_samples_metadata_is_no_rule():
    def reporting(samples):
        return case("a", verdict(1.0, metadata={"samples": samples}))

    comparison, head = gate(document(reporting(3)), baseline(reporting(5)))
    assert not comparison.suite_deltas and "suite is unchanged" in head.sentence
