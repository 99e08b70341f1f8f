"""What `compare` prints under its headline, and the same facts in its JSON."""

import random
import statistics

import pytest

from digline._i18n import words_in
from digline.core import compare
from digline.report import figures, headline, summary, terminal
from support.documents import CHECK_ID, baseline, case, document, lay_out, parsed, verdict

EN = words_in("en")
ADAPTIVE = {"adaptive": {"for_baseline": True}}


def tone(score):
    return verdict(score, "tone", "00000000000000bb")


def body(folder, run, before, *flags, exits):
    lay_out(folder, run, before)
    return folder.digline("compare", *flags, exits=exits).stdout.splitlines()[2:]


def compared(run, before):
    return compare(parsed(run), parsed(before))


def test_a_red_gate_has_the_checks_then_the_groups_then_each_case_once(folder):
    groups = {"a": "billing", "図書館": "billing", "c": "返品", "d": "返品"}
    now = {"a": (0.7, 0.8), "図書館": (0.1, 0.2), "c": (0.8, 0.9), "d": (0.8, 0.8)}
    run = document(*(case(key, q, tone(t), group=groups[key]) for key, (q, t) in now.items()))
    before = baseline(*(case(key, 0.8, tone(0.8), group=groups[key]) for key in now))
    assert body(folder, run, before, exits=1)[1:] == [
        "Check    Before    Now  Change  Worse  Better",
        "quality   0.800  0.600  -0.200      2       0",
        "tone      0.800  0.675  -0.125      1       1",
        "",
        "Group    Check    Before    Now  Change  Worse  Better",
        "billing  quality   0.800  0.400  -0.400      2       0",
        "billing  tone      0.800  0.500  -0.300      1       0",
        "返品     tone      0.800  0.850  +0.050      0       1",
        "",
        "2 cases to look at",
        "図書館 · quality · 0.800 → 0.100, now fails (under 0.500)",
        "       · tone    · 0.800 → 0.200, now fails (under 0.500)",
        "a      · quality · 0.800 → 0.700, fell",
        "",
        "Every case and check: digline explain --suite suite.py",
        "Answers and reasons:  digline report --suite suite.py --out report.html",
    ]
    facts = folder.json("compare", "--json", exits=1)
    assert [(c["check"], c["change"], c["worse"]) for c in facts["checks"]] == [
        *(("quality", -0.2, 2), ("tone", -0.125, 1))
    ]
    assert facts["groups"]["count"] == 3
    assert facts["worst_cases"]["first"][0] == {"case_id": "図書館", "checks": ["quality", "tone"]}
    markdown = folder.digline("compare", "--markdown", exits=1).stdout
    places = [markdown.index(head) for head in ("| Check |", "| Group |", "| Case |")]
    assert places == sorted(places) and markdown.count("図書館") == 1


@pytest.mark.parametrize("seed", range(20))
def test_the_means_are_over_the_cases_that_both_sides_scored(seed):
    draw = random.Random(seed)
    sides = [
        {f"c{n}": draw.choice([None, 0.0, 0.3, 1.0]) for n in draw.sample(range(30), 25)}
        for _ in "ab"
    ]
    run, before = (document(*(case(*item) for item in side.items())) for side in sides)
    overview = compared(run, before).overview
    pairs = [(sides[1].get(key), now) for key, now in sides[0].items()]
    pairs = [pair for pair in pairs if None not in pair]
    [line] = overview["checks"]
    assert [line["before"], line["after"]] == pytest.approx(
        [statistics.mean(side) for side in zip(*pairs, strict=True)], abs=1e-6
    )
    assert (line["cases"], line["worse"], line["better"]) == (
        *(len(pairs), sum(b > a for b, a in pairs), sum(b < a for b, a in pairs)),
    )
    ids = [worst["case_id"] for worst in overview["worst"]["first"]]
    assert len(set(ids)) == len(ids) == overview["worst"]["count"]


@pytest.mark.parametrize("locale", ["en", "it"])
@pytest.mark.parametrize("checks", [1, 4, 7, 8, 300])
@pytest.mark.parametrize("crowded", [False, True])
def test_a_green_gate_fits_in_ten_lines(checks, crowded, locale):
    def side(make, model, score, *more):
        verdicts = [verdict(score, f"check {n}", f"{n:016}") for n in range(checks)]
        rates = {"cost_usd": score, "input_tokens": 5, "output_tokens": 5}
        extras = {
            "per_answer": {"target": rates, "judge": rates},
            "artifacts": {f"{n}.txt": {"sha": model, "text": model} for n in range(30)},
        }
        cases = [case("a", *verdicts), *(more if crowded else ())]
        return parsed(make(*cases, **(extras if crowded else {})))

    new = [case(f"new {n}", 0.0) for n in range(70)]
    sides, words = (side(baseline, "m1", 0.8), side(document, "m2", 0.9, *new)), words_in(locale)
    comparison = compare(*sides[::-1])
    cases = summary.worst_cases(comparison, words, terminal.ROWS_SHOWN)
    lines = terminal.green_lines(comparison, sides, cases, words)
    assert len(lines) <= 8
    text = "\n".join(lines)
    if crowded:
        assert all(part in text for part in ("0.txt", "new 0", "$0.80 → $0.90"))
    else:
        assert text.count("+0.100") == (checks if checks <= 7 else 6)


def test_a_fall_never_reads_as_zero(folder):
    def side(make, first, second):
        rest = (case(f"c{n}", 0.5, tone(0.5)) for n in range(98))
        return make(case("a", *first), case("b", *second), *rest)

    run = side(document, (0.4999, tone(0.6)), (0.5, tone(0.8)))
    text = "\n".join(body(folder, run, side(baseline, *[(0.5, tone(0.7))] * 2), exits=1))
    assert "quality   0.500  0.500  -0.000001      1       0" in text
    assert "a · tone    · 0.700 → 0.600, fell\n" in text
    assert "0.5000 → 0.4999, now fails (under 0.5000)" in text
    assert "tone · Its mean did not fall, but 1 case got worse." in text


def test_a_score_that_held_fails_by_its_threshold():
    comparison = compared(
        document(case("a", verdict(0.6, threshold=0.7))), baseline(case("a", 0.6))
    )
    [(_, _, [row])] = summary.worst_cases(comparison, EN, 20)
    assert row.text == "0.600 → 0.600, now fails: the threshold rose to 0.700"


def test_checks_that_were_not_compared_say_so(folder):
    def check(name, score, check_id=None):
        return verdict(score, name, check_id or name)

    run = document(case("a", 1.0, check("edited", 0.7, "2"), check("new", 0.9), check("off", None)))
    was = [check("edited", 0.8, "1"), check("gone", 0.6), check("off", 1.0)]
    assert body(folder, run, baseline(case("a", 1.0, *was)), exits=2)[1:7] == [
        "Check    Before    Now   Change  Worse  Better  Errors",
        "off       1.000      —  errored                      1",
        "edited    0.800  0.700   edited                      0",
        "gone      0.600      —  removed                      0",
        "new           —  0.900    added                      0",
        "quality   1.000  1.000    0.000      0       0       0",
    ]


def test_aggregates_have_a_line_and_their_groups_are_groups(folder):
    def side(make, score):
        names = ("recall", "recall[group=billing]")
        return make(case("a", 1.0), aggregate=[verdict(score, name, name) for name in names])

    lines = body(folder, side(document, 0.4), side(baseline, 0.9), exits=1)
    assert "recall    0.900  0.400  -0.500    yes" in lines
    assert "billing  recall   0.900  0.400  -0.500    yes" in lines
    assert "<run> · recall · 0.900 → 0.400, now fails (under 0.500)" in lines


def test_long_and_wide_names_keep_the_columns():
    names = ["e\u0301" * 9, "🙂" * 3, "図" * 60 + "a", "図" * 60 + "b", "x" * 200, "tab\there"]
    rows = [[name, name, "1.000"] for name in names]
    lines = terminal.aligned(summary.Table(["Group", "Check", "Now"], rows, names=2))
    assert set(map(terminal.width, lines)) == {80}
    assert len(set(lines)) == len(lines)
    assert [terminal.width(name) for name in names[:2]] == [9, 6]


def test_checks_of_one_name_are_told_apart():
    def side(make, score):
        return make(case("a", verdict(1.0, check_id="z"), verdict(score, check_id="a")))

    comparison = compared(side(document, 0.0), side(baseline, 1.0))
    assert [row[0] for row in summary.check_table(comparison, EN).rows] == ["quality[2]", "quality"]


def test_a_generated_id_comes_with_its_text_unless_the_baseline_is_redacted(folder):
    folder.write("cases.csv", "question\nWhere is my parcel?\nCan I pay later?\n")
    folder.write(
        "suite.py",
        """
        import os
        from digline.core import Contains
        from digline.run import Response, Suite, read_cases

        suite = Suite("acme", "test", "support", [Contains("yes")], read_cases("cases.csv"))

        def target(case):
            return Response("no" if os.environ.get("NO", "?!") in case.vars["question"] else "yes")
        """,
    )
    good = folder.run_and_promote()
    folder.run(env={"NO": "parcel"})
    assert '"Where is my parcel?"\n  contains · 1.000' in folder.digline("compare", exits=1).stdout
    assert "parcel" not in folder.digline("compare", "--markdown", exits=1).stdout  # not in git
    assert "parcel" in folder.digline("diff", good, "latest").stdout
    assert "parcel" not in folder.digline("compare", "--json", "full", exits=1).stdout
    folder.digline("promote", "--run", good, "--replacing", good, "--redacted")
    assert "parcel" not in folder.digline("compare", exits=1).stdout


def adaptive(now):
    steady = verdict(0.8, samples=[0.7, 0.8, 0.8, 0.8, 0.9])
    before = baseline(*(case(key, steady, group=key[0]) for key in now), **ADAPTIVE)
    sides = parsed(document(*(case(*item) for item in now.items()), adaptive={})), parsed(before)
    comparison = compare(*sides)
    return comparison, headline(comparison, *sides, locale="en", declared=None)


def test_one_broken_case_is_one_check_under_the_adaptive_gate():
    now = {f"c{n}": verdict(0.8) for n in range(40)} | {"c7": verdict(0.0, reasks=[0.0] * 30)}
    comparison, head = adaptive(now)
    assert head.sentence.startswith("1 check got worse") and head.counts["regressed"] == 2
    [broken] = summary.worst_cases(comparison, EN, 20)
    assert broken.rows == [("quality", "0.800 → 0.000, worse 31 times in a row")]
    assert not list(summary.note_lines(comparison, EN))


def test_a_shift_of_the_mean_shows_the_cases_that_fell_most():
    now = {f"{'ab'[n % 2]}{n}": verdict(0.7 + n / 1000) for n in range(60)}
    comparison, head = adaptive(now)
    assert head.sentence.startswith("1 check got worse")
    [line] = comparison.overview["checks"]
    assert (line["assertion_id"], line["status"], line["worse"]) == (CHECK_ID, "worse", 60)
    assert [c.case_id for c in summary.worst_cases(comparison, EN, 5)][:3] == ["a0", "b1", "a2"]
    [note] = summary.note_lines(comparison, EN)
    assert "beyond the noise" in note


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (figures.money(None), "—"),
        (figures.money(0), "$0.00"),
        (figures.money(0.00000123), "$0.00000123"),
        (figures.money(0.0123456), "$0.0123"),
        (figures.money(1234.5, partial=True), "≥$1,234.50"),
        (figures.duration(0), "<1 ms"),
        (figures.duration(2140), "2.14 s"),
        (figures.ratio(1, 5), "×5.0"),
        (figures.ratio(100, 112), "+12%"),
        (figures.ratio(1000, 1), "-99%"),
        (figures.ratio(0, 1), ""),
        (figures.signed(-0.0001), "0.000"),
    ],
)
def test_figures(shown, expected):
    assert shown == expected


@pytest.mark.parametrize(("ms", "is_shown"), [(0.2, False), (1.4, False), (9, False), (10, True)])
def test_the_jitter_of_a_fake_target_is_not_shown(ms, is_shown):
    row = figures.UsageRow("latency", "latency", figures.duration(ms), figures.duration(0), "")
    assert bool(list(terminal.usage_lines([row], EN))) is is_shown
