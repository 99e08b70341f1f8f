"""The adaptive gate's rules, on documents: what `compare` decides, and what a run is to ask."""

import json
import random
import statistics
from collections import Counter
from dataclasses import replace

import pytest

from digline.core import Contains, PiiAbsent, Repeated, compare, redact, run_to_json
from digline.core.adaptive import Reasker, estimate_reasks, fail_fast_batches, thin_cases
from digline.core.exit_codes import gate_verdict
from digline.core.redaction import project_served, without_answers
from digline.core.run import Run
from digline.errors import DocumentRefusedError, RefusedError
from digline.report import headline, render_html
from digline.run import Case, Suite
from support.documents import CHECK_ID, NOW, baseline, case, document, lay_out, parsed, verdict

GATE = {"assertion_id": CHECK_ID, "alpha": 0.01, "min_drop": 0.01, "max_case_drop": None}
STEADY, FOR_BASELINE = [1.0] * 5, {"for_baseline": True}
OTHER_ID = "00000000000000bb"


def sampled(samples, **more):
    if not isinstance(samples, list):
        return verdict(samples, **more)
    mean = round(statistics.fmean(samples), 6)
    return verdict(mean, samples=samples, metadata={"samples": len(samples)}, **more)


def documents(rows, total=0, now=(), before=(), group=lambda n: None):
    """Each row is the baseline's samples, the run's, and any re-asks; the rest are steady."""
    rows = [*rows, *[(STEADY, 1.0)] * (total - len(rows))]
    old = [case(f"c{n:05}", sampled(row[0]), group=group(n)) for n, row in enumerate(rows)]
    new = [case(f"c{n:05}", sampled(row[1], reasks=row[2:])) for n, row in enumerate(rows)]
    return (
        document(*new, **{"adaptive": {}, **dict(now)}),
        baseline(*old, **{"adaptive": FOR_BASELINE, **dict(before)}),
    )


def runs(*args, **more):
    return tuple(map(parsed, documents(*args, **more)))


def judged(run, before):
    """The exit code, the first check's gate, and the headline's sentence."""
    comparison = compare(run, before)
    sentence = headline(comparison, run, before, locale="en", declared=None).sentence
    return gate_verdict(run, comparison).exit_code, comparison.paired[0]["gate"], sentence


def test_groups_that_held_are_not_listed_when_the_whole_check_shifts():
    before = [0.78, 0.79, 0.8, 0.81, 0.82]
    rows = [(before, 0.6)] * 20 + [(before, 0.79), (before, 0.81)] * 10
    run, old = runs(rows, group=lambda n: "fell" if n < 20 else "held")
    comparison = compare(run, old)
    assert [line["group"] for line in comparison.overview["groups"]] == ["fell"]

    page = render_html(comparison, run, old, locale="en", declared=None)
    assert "1 check got worse" in page and "<b>1</b> worse" in page
    assert "That leaves out 20 falls" in page


def declared(rows, **more):
    header = {"adaptive": None, "gates": [GATE]}
    return runs(rows, now=header, before=header, **more)


@pytest.mark.parametrize(
    ("rows", "p", "is_red"),
    [
        ([(0.8, 0.77)] * 8, 1 / 256, True),
        ([(0.8, 0.77)] * 7 + [(0.8, 0.67)], 1 / 256, True),
        ([(0.8, 0.77)] * 7, 1 / 128, False),
        ([(0.8, 0.77)] * 8 + [(0.8, 0.85)], 10 / 512, False),
        ([(STEADY, 0.0)] * 3, 1 / 216, True),
    ],
)
def test_the_shift_is_an_exact_permutation_test(rows, p, is_red):
    _, gate, _ = judged(*declared(rows))
    assert (gate["shift_p"], "shift" in gate["fired"]) == (pytest.approx(p), is_red)


@pytest.mark.parametrize(
    ("samples", "needed"),
    [
        (STEADY, [14, 24, 39, 63]),
        ([1.0, 1.0, 0.0, 1.0, 1.0], [31, 57, 103, 184]),
        ([1.0] * 3, [38, 83, 180, 390]),
    ],
)
def test_a_larger_suite_needs_a_longer_streak(samples, needed):
    for total, streak in zip([20, 200, 2_000, 20_000], needed, strict=True):
        _, before = runs([(samples, 0.0)], total)
        for asked, exit_code in [(streak, 1), (streak - 1, 2)]:
            trial = document(case("c00000", verdict(0.0, reasks=[0.0] * (asked - 1))))
            assert judged(parsed(trial | {"adaptive": {}, "trial": True}), before)[0] == exit_code


@pytest.mark.parametrize(
    ("row", "exit_code", "effect"),
    [
        (([0.8, 0.84, 0.78, 0.86, 0.82], 0.75, 0.77, 0.78), 0, "cleared"),
        ((STEADY, *[0.0] * 14), 1, "confirmed"),
        ((STEADY, *[0.0] * 13), 2, "unconfirmed"),
        ((STEADY, *[0.0] * 13, None), 2, "unconfirmed"),
        ((STEADY, 0.0, None, *[0.0] * 13), 1, "confirmed"),
        ((STEADY, *[0.0] * 13, 1.0, 0.0), 0, "cleared"),
        ((STEADY, [0.0] * 3, *[0.0] * 11), 1, "confirmed"),
        ((STEADY, [0.0, 1.0, 0.0]), 0, "excused"),
        (([1.0, 1.0, 0.0, 1.0, 1.0], *[0.0] * 31), 1, "confirmed"),
        (([1.0, 0.0, 0.0, 1.0, 1.0], 0.0), 0, "excused"),
        (([1.0, 1.0], 0.0), 1, None),
    ],
)
def test_a_suspect_is_cleared_confirmed_or_left_open(row, exit_code, effect):
    run, before = runs([row], 20)
    assert (judged(run, before)[0], compare(run, before).deltas[0].gate_effect) == (
        exit_code,
        effect,
    )


def test_a_tolerance_spares_re_asks_but_not_in_the_change_that_widens_it():
    def effect(score, now, before):
        run = document(case("a", verdict(score, tolerance=now)), adaptive={})
        old = baseline(case("a", sampled([0.6] * 5, tolerance=before)), adaptive=FOR_BASELINE)
        return compare(parsed(run), parsed(old)).deltas[0].gate_effect

    assert effect(0.55, 0.05, 0.05) == "excused"
    assert {effect(0.549999, 0.05, 0.05), effect(0.55, 0.05, 0), effect(0.49, 0.2, 0.2)} == {
        "unconfirmed"
    }


@pytest.mark.parametrize(
    ("now", "before", "fired"), [(0.05, 0.05, []), (0.05, 0, ["shift"]), (0, 0.05, ["shift"])]
)
def test_the_default_min_drop_is_the_smaller_tolerance(now, before, fired):
    new = (case(key, verdict(0.97, tolerance=now)) for key in "abcd")
    old = (case(key, sampled(STEADY, tolerance=before)) for key in "abcd")
    sides = parsed(document(*new, adaptive={})), parsed(baseline(*old, adaptive=FOR_BASELINE))
    assert judged(*sides)[1]["fired"] == fired


def test_one_answer_judged_several_times_is_one_sample():
    run, before = documents([(STEADY, [0.0, 1.0, 0.0])], 20)
    before["results"][0]["verdicts"][0]["sample_means"] = True
    row = compare(parsed(run), parsed(before)).deltas[0]
    assert (row.gate_effect, row.times_worse) == ("unconfirmed", 1)


def test_the_verdict_is_told_without_statistics():
    flakes = [(STEADY, 0.0, 1.0)] * 14
    _, _, sentence = judged(*runs([(STEADY, *[0.0] * 39), *flakes], 2_000))
    assert "c00000 was worse 39 times in a row." in sentence
    assert "14 cases fell once and recovered when asked again." in sentence
    assert "The suite is unchanged" in sentence
    _, _, sentence = judged(*runs([(STEADY, 0.0)], 20))
    assert "settle it: c00000" in sentence and "Nothing got worse" not in sentence


def test_an_open_suspect_of_a_red_check_is_regressed_and_listed_last():
    comparison = compare(*runs([(STEADY, 0.0), (STEADY, *[0.9] * 24)], 200))
    assert [(row.case_id, row.outcome, row.gate_effect) for row in comparison.worst_first] == [
        ("", "regressed", None),
        ("c00001", "regressed", "confirmed"),
        ("c00000", "regressed", "suspected"),
    ]


def test_a_fall_under_min_drop_is_not_called_noise():
    exit_code, gate, sentence = judged(*declared([(0.9, 0.895)] * 50))
    assert (exit_code, gate["under_min_drop"]) == (0, True)
    assert "fell by 0.005" in sentence and "noise" not in sentence


def test_a_strict_check_is_never_excused_though_the_run_drops_the_mark():
    flake, strict = [(STEADY, 0.0, 1.0)], {"strict": [CHECK_ID]}
    assert judged(*runs(flake, 20))[0] == 0
    assert judged(*runs(flake, 20, now=strict))[0] == 1
    assert judged(*runs(flake, 20, before=strict))[0] == 1


def test_the_mark_of_a_strict_check_is_also_read_from_inside_adaptive():
    run, before = runs([(STEADY, 0.0, 1.0)], 20, now={"adaptive": {"strict": [CHECK_ID]}})
    assert run.strict == (CHECK_ID,) and judged(run, before)[0] == 1


@pytest.mark.parametrize(
    ("before", "now", "exit_code"),
    [
        ([0.6, 0.6, 0.6], [0.9, 0.9, 0.4], 1),
        ([0.6, 0.6, 0.4], [1.0, 0.4, 0.4], 1),
        ([0.6, 0.6, 0.4], [0.4, 0.6, 0.6], 0),
        ([0.6, 0.6, 0.6], [0.9, 0.9, 0.5], 0),
    ],
)
def test_no_mean_hides_a_failing_sample_of_a_strict_check(before, now, exit_code):
    assert judged(*runs([(before, now)], before={"adaptive": None}))[0] == 0
    marked = {"adaptive": None, "strict": [CHECK_ID]}
    assert judged(*runs([(before, now)], before=marked))[0] == exit_code


def test_marking_a_check_strict_moves_no_id_and_no_hash():
    checks = [Contains("x"), Repeated(PiiAbsent(), 3, "2/3")]
    plain = Suite("acme", "staging", "support", checks, [Case("a")])
    marked = replace(plain, strict=["contains"])
    assert plain.strict_ids() == (checks[1].identity,)
    assert set(marked.strict_ids()) == {check.identity for check in checks}
    assert marked.config_hash() == plain.config_hash()
    with pytest.raises(RefusedError, match="strict must name one check"):
        replace(plain, strict=["nope"])


@pytest.mark.parametrize("now", [{"adaptive": None}, {"rejudged_from": "earlier"}])
def test_a_run_that_could_not_ask_again_is_judged_case_by_case(now):
    assert judged(*runs([(STEADY, 0.0)], 20, now=now))[:2] == (1, None)


def test_a_group_that_falls_is_red_though_the_whole_hardly_moves():
    rows = [(0.9, 0.75)] * 20 + [(0.9, 0.9)] * 380
    sides = declared(rows, group=lambda n: f"g{n // 20}")
    assert "In the group g0, the mean of quality fell by 0.15" in judged(*sides)[2]
    comparison = compare(*sides)
    (row,) = comparison.regressed
    assert (row.assertion, row.before, row.after) == ("quality[paired][group=g0]", 0.9, 0.75)
    assert "Over 20 cases" in row.reason and comparison.counts["unchanged"] == 400 + 20


def test_slices_share_the_budget_unless_they_are_too_small_to_fire():
    def gate(size):
        rows = [(0.8, 0.7)] * 8 + [(0.8, 0.8)] * 32
        (check,) = compare(*declared(rows, group=lambda n: str(n // size))).paired
        return len(check["slices"]), check["gate"]["fired"]

    assert (gate(20), gate(5)) == ((2, []), (0, ["shift"]))


def test_checks_share_the_budget_even_in_a_trial_of_one():
    run, before = documents([(STEADY, 0.0)] * 3, now={"trial": True})
    assert judged(parsed(run), parsed(before))[1]["fired"] == ["shift"]
    before["results"].append(case("other", sampled(STEADY, name="tone", check_id=OTHER_ID)))
    assert judged(parsed(run), parsed(before))[1]["fired"] == []


def test_a_stopped_run_is_an_early_look_and_never_green():
    def stopped(rows):
        run, _ = runs(rows, now={"adaptive": {"stopped_early": True}})
        before = runs(rows, 200)[1]
        comparison = compare(run, before)
        assert "missing" not in comparison.counts
        return gate_verdict(run, comparison).causes

    assert stopped([(STEADY, 0.0)] * 5) == ("worse",)
    assert stopped([(STEADY, 0.0)] * 4) == ("unconfirmed", "stopped_early")
    assert stopped([(STEADY, 1.0)] * 4) == ("stopped_early",)
    # Clear of chance, but its interval reaches above -min_drop.
    assert stopped([(STEADY, 0.0, 1.0)] * 1 + [(STEADY, 0.99, 1.0)] * 9) == ("stopped_early",)


def test_cases_carried_over_from_the_baseline_enter_no_test():
    run, before = runs([(STEADY, 0.7, 1.0)] * 4, 400)
    carried = [(0, n) for n in range(400)]
    all_carried = run.with_cases_of([before], carried)
    assert judged(all_carried, before)[0] == 0
    assert compare(all_carried, before).counts == {"unchanged": 401}
    assert judged(run, before)[0] == 0
    some = run.with_cases_of([before, run], [(1, n) for n in range(4)] + carried[4:])
    (check,) = compare(some, before).paired
    assert (check["cases"], check["carried_over"], check["gate"]["fired"]) == (4, 396, ["shift"])
    assert compare(some, replace(before, created_at="2026-01-01")).paired[0]["cases"] == 400
    shared = without_answers(some)
    assert compare(shared, before).paired == (check,)
    assert "carried_from" not in run_to_json(Run.of(some.document.promoted(NOW)))


def test_re_asks_survive_redaction_and_projection_but_not_promotion():
    tokens = {}

    def mint(kind, name):
        return tokens.setdefault((kind, name), f"{len(tokens):022}")

    run, before = runs([(STEADY, *[0.0] * 14)], 20, group=lambda n: "refunds")
    assert run.results[0].verdicts[0].reasks == (0.0,) * 13
    assert replace(run, results=list(run.results)).results[0] == run.results[0]
    assert judged(redact(run), redact(before))[0] == 1
    hidden = [project_served(side, mint) for side in (run, before)]
    exit_code, _, sentence = judged(*hidden)
    assert exit_code == 1 and "14 times in a row" in sentence
    assert "refunds" not in json.dumps(compare(*hidden).paired)
    assert judged(Run.of(run.document.promoted(NOW)), before)[0] == 1
    with pytest.raises(DocumentRefusedError, match=r"results\[0\].*the re-ask 2 is outside"):
        runs([(STEADY, 0.0, 2)])


def test_thin_cases_are_those_asked_too_few_times():
    errored_once = verdict(1.0, samples=[1.0] * 4, metadata={"samples": 5})
    cases = case("a", sampled(STEADY)), case("b", errored_once), case("c", 1.0), case("d", None)
    assert thin_cases(parsed(document(*cases))) == ["c"]


def noisy_rows(rng, count, drop):
    def draw(mean):
        return round(min(1.0, rng.gauss(mean, 0.05)), 3)

    means = [rng.uniform(0.75, 0.9) for _ in range(count)]
    return [([draw(mean) for _ in range(5)], draw(mean - drop)) for mean in means]


def test_a_worse_sample_never_turns_a_red_shift_green():
    rng, reds = random.Random(0), 0
    for _ in range(100):
        rows = noisy_rows(rng, 12, 0.05)
        if "shift" in judged(*runs(rows))[1]["fired"]:
            reds += 1
            for at in rng.sample(range(12), 3):
                rows[at] = rows[at][0], round(rows[at][1] * rng.random(), 3)
                assert "shift" in judged(*runs(rows))[1]["fired"]
    assert reds > 30


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_the_cases_changes_nothing(seed):
    rng = random.Random(seed)
    sides = documents(noisy_rows(rng, 60, 0.01 * seed), group=lambda n: str(n % 4))
    shuffled = [side | {"results": rng.sample(side["results"], 60)} for side in sides]
    found = []
    for run, before in (map(parsed, sides), map(parsed, shuffled)):
        reasker, comparison = Reasker(before), compare(run, before)
        reasker.add(run)
        found.append((comparison.summary, comparison.concerns(), reasker.take(100)))
    assert found[0] == found[1]


def asking_again(run, before, answer, limit=1, **more):
    """The run with its re-asks, and the ids that were asked in each round."""
    reasker, rounds = Reasker(before, **more), []
    reasker.add(run)
    while asks := reasker.take(limit):
        rounds.append([ask.case_id for ask in asks])
        for case_id, ids in asks:
            reasker.record(case_id, dict.fromkeys(ids, answer(case_id)))
    assert reasker.open == 0
    return reasker.recorded_in(run), rounds


def test_the_largest_fall_is_asked_first_until_it_is_settled():
    run, before = runs([(STEADY, 0.9), (STEADY, 0.0), (STEADY, 0.7)], 200)
    run, rounds = asking_again(run, before, {"c00000": 1.0, "c00001": 0.0, "c00002": None}.get)
    assert rounds == [["c00001"]] * 23 + [["c00002"], ["c00000"]]
    effects = [row.gate_effect for row in compare(run, before).deltas[:3]]
    assert effects == ["cleared", "confirmed", "suspected"]
    # A later run takes up the one that was left open, and no other.
    assert asking_again(run, before, lambda _: 1.0)[1] == [["c00002"]]


def test_many_jobs_confirm_a_case_in_few_rounds_and_no_more_calls():
    run, before = runs([(STEADY, 0.0)], 2_000)
    run, rounds = asking_again(run, before, lambda _: 0.0, limit=32)
    assert [*map(len, rounds)] == [1] * 6 + [6, 12, 14] and judged(run, before)[0] == 1


@pytest.mark.parametrize("limit", [1, 8, 1_000])
def test_re_asks_end_at_five_confirmed_cases_or_a_red_shift(limit):
    run, before = runs([(STEADY, 0.9)] * 30, 2_000)
    run, rounds = asking_again(run, before, lambda _: 0.9, limit)
    assert judged(run, before)[1]["suspects"]["confirmed"]["count"] == 5
    assert sum(map(len, rounds)) <= 5 * 38 + 25 * 6
    assert asking_again(*runs([(STEADY, 0.9)] * 30), lambda _: 0.9, limit)[1] == []


def test_one_answer_serves_all_the_suspect_checks_of_a_case():
    def both(make, score, **more):
        tone = sampled(score, name="tone", check_id=OTHER_ID)
        return parsed(make(case("a", sampled(score), tone), **more))

    reasker = Reasker(both(baseline, STEADY, adaptive=FOR_BASELINE))
    reasker.add(both(document, 0.0, adaptive={}))
    assert (reasker.take(9), reasker.take(9)) == ([("a", (CHECK_ID, OTHER_ID))], [])
    reasker.record("a", {CHECK_ID: 1.0, OTHER_ID: 0.0})
    assert reasker.take(9) == [("a", (OTHER_ID,))]


@pytest.mark.parametrize(("broken", "first_samples"), [(320, 10), (1, None), (0, 320)])
def test_fail_fast_stops_where_compare_is_red(broken, first_samples):
    run, before = runs([(STEADY, 0.0)] * broken, 320)
    batches = fail_fast_batches(before, run.case_ids())
    assert [*map(len, batches)] == [10, 10, 20, 40, 80, 160]
    assert batches == fail_fast_batches(before, reversed(run.case_ids()))
    reasker, picks, reasks = Reasker(before, fail_fast=True), [], Counter()
    for batch in batches:
        picks += (new := [(0, run.position(key)) for key in batch])
        reasker.add(run.with_cases_of([run], new), last=batch is batches[-1])
        while asks := reasker.take(1):
            reasks[asks[0].case_id] += 1
            reasker.record(asks[0].case_id, {CHECK_ID: 0.0})
        if reasker.should_stop:
            break
    stored = reasker.recorded_in(run.with_cases_of([run], picks), stopped_early=len(picks) < 320)
    assert judged(stored, before)[0] == min(broken, 1)
    assert len(picks) == first_samples or reasks == {"c00000": 26 - 1}


def test_the_estimate_follows_the_noise_in_the_baseline():
    run, before = runs(noisy_rows(random.Random(0), 100, 0), 200)
    estimate = estimate_reasks(run, before, run.case_ids(), 1)
    assert estimate.target == (pytest.approx(100 / 4, rel=0.05), 200 * 23)
    assert (estimate.checks, estimate.to_confirm) == ({CHECK_ID: estimate.target}, 23)


@pytest.mark.parametrize(
    ("locale", "streak"), [("en", "worse 24 times in a row"), ("it", "24 volte di fila")]
)
def test_every_front_end_tells_the_streak(folder, locale, streak):
    rows = [(STEADY, *[0.0] * 24), (STEADY, 0.9, 1.0)]
    key = lay_out(folder, *documents(rows, 200, group=lambda n: str(n % 2)))
    flags = ["--run", key, "--locale", locale]
    for command in ("compare", "explain"):
        assert streak in folder.digline(command, *flags, exits=1).stdout
    assert streak in folder.digline("report", *flags, exits=1).stdout
    answer = folder.json("compare", *flags, "--json", exits=1)
    assert (answer["confirmed"], answer["cleared"], answer["unconfirmed"]) == (1, 1, 0)


def test_a_red_gate_that_looks_like_noise_names_the_command(folder):
    header = {"adaptive": None}
    key = lay_out(folder, *documents([(0.9, 0.8), (0.8, 0.9)], now=header, before=header))
    assert "digline run --for-baseline" in folder.digline("compare", "--run", key, exits=1).stdout
