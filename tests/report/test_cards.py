"""What a case's card shows, and that each text on it is the one that was scored."""

import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from digline.core import compare
from digline.report import render_html
from digline.report.text_diff import word_diff
from support.documents import baseline, case, document, dumps, lay_out, parsed, run_file, verdict
from support.folder import Folder
from support.pages import Page, answered, viewing

SUITE = """
    import os

    from digline.core import Contains, FromCase
    from digline.run import Response, Suite, read_cases


    def target(case):
        is_wrong = case.vars["city"] in os.environ.get("WRONG", "")
        return Response(f"{os.environ['MOOD']}: {'no idea' if is_wrong else case.vars['city']}")


    checks, cases = [Contains(FromCase("city"))], read_cases("cases.csv")
    suite = Suite("acme", "test", "support", checks, cases, record_responses=True)
"""
CASES = "id,question,city\nit,Capital of Italy?,Rome\nfr,Capital of France?,Paris\n"
RUNS = ".digline/acme/runs/support"


def html_of(now, before):
    run, reference = parsed(now), parsed(before)
    return render_html(compare(run, reference), run, reference, locale="en", declared=None)


def cards_of(now, before, section="worse"):
    return Page(html_of(now, before)).rows(section)


def run(folder, mood, *flags, wrong=""):
    return folder.json("run", "--json", *flags, env={"MOOD": mood, "WRONG": wrong})["key"]


def promote(folder, *flags):
    old = folder.json("list", "--json")["baseline_key"]
    folder.digline("promote", "--run", "latest", "--replacing", old, *flags)


def broken(folder):
    """By id, the cards of a run in which all cases are wrong."""
    run(folder, "last", wrong="Rome Paris Oslo")
    cards = Page(folder.digline("report", exits=1).stdout).rows("worse")
    return {card.split()[0][1:]: card for card in cards}


@pytest.fixture(scope="module")
def approved(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("cards"))
    folder.write("suite.py", SUITE)
    folder.write("cases.csv", CASES)
    run(folder, "first")
    folder.digline("promote", "--run", "latest")
    return folder


@pytest.fixture
def project(approved, tmp_path):
    return Folder(shutil.copytree(approved.path, tmp_path / "project"))


def test_a_card_has_the_input_the_expectation_both_answers_and_the_checks(project):
    card = broken(project)["it"]
    assert card.startswith(
        "▼it Input Capital of Italy? Expected city Rome Before first: Rome Now last: no idea "
        "▼ contains 1.000 → 0.000 below 1.000 "
    )
    key = project.json("list", "--json")["latest_key"]
    with viewing(project) as web:
        page = Page(web.get("/compare", params={"run": key, "text": "of ITALY"}).text)
    assert page.rows("worse") == [card]
    assert not re.search("Italy|Rome|idea", project.digline("report", "--redacted", exits=1).stdout)


def test_a_clone_has_the_old_answers_only_if_they_were_committed(project):
    clone = Folder(shutil.copytree(project.path, project.path.with_name("clone")))
    promote(project, "--with-answers")
    for folder in (clone, project):
        shutil.rmtree(folder.path / RUNS)
    assert "Before Not stored here. digline promote --with-answers" in broken(clone)["it"]
    assert "Before first: Rome" in broken(project)["it"]
    assert "Rome" not in project.digline("report", "--redacted", exits=1).stdout


def test_a_redacted_baseline_still_finds_its_own_run(project):
    promote(project, "--redacted")
    assert "Before first: Rome" in broken(project)["it"]


def test_after_promoting_one_case_each_old_answer_is_from_its_own_run(project):
    second = run(project, "second")
    promote(project, "--case", "fr")
    cards = broken(project)
    assert "Before first: Rome" in cards["it"] and "Before second: Paris" in cards["fr"]
    project.digline("delete", "--run", second)
    cards = broken(project)
    assert "Before first: Rome" in cards["it"] and "Before Not stored here" in cards["fr"]


def test_a_case_carried_over_keeps_its_answer(project):
    run(project, "second")
    promote(project, "--case", "fr")
    project.write("cases.csv", f"{CASES}no,Capital of Norway?,Oslo\n")
    project.edit("suite.py", "import os", "import os  # and back")
    run(project, "aside")
    project.edit("suite.py", "import os  # and back", "import os")
    run(project, "second", "--changed")
    promote(project)
    cards = broken(project)
    assert "Before second: Paris" in cards["fr"] and "Before second: Oslo" in cards["no"]


def test_a_case_edited_since_the_run_does_not_show_what_it_is_today(project):
    key = run(project, "last", wrong="Rome Paris")
    project.edit("cases.csv", "Capital of Italy?,Rome", "Largest city of Italy?,Milan")
    html = project.digline("report", "--run", key, exits=1).stdout
    assert "Largest" not in html and "Milan" not in html and "Capital of France?" in html
    assert "The case was edited after this run" in Page(html).rows("worse")[1]


def test_each_edited_check_has_one_line_with_its_own_two_scores():
    def scored(**by_id):
        return case("a", *(verdict(score, assertion_id=key) for key, score in by_id.items()))

    html = html_of(document(scored(c=0.71, d=0.92)), baseline(scored(a=0.63, b=0.84)))
    pairs = re.findall(r"0\.(\d\d)0* → 0\.(\d\d)", re.sub("<[^>]*>", "", html))
    assert pairs == [("63", "71"), ("84", "92")]


def test_an_old_answer_to_another_question_is_said_to_be_one(project):
    project.edit("cases.csv", "Capital of Italy?", "Largest city of Italy?")
    cards = broken(project)
    assert "edited between the two runs" in cards["it"] and "edited" not in cards["fr"]


def test_a_replay_shows_the_answers_that_it_judged(project):
    run(project, "second", wrong="Rome")
    project.digline("rejudge", "--run", "latest")
    [card] = Page(project.digline("report", exits=1).stdout).rows("worse")
    assert "Before first: Rome Now second: no idea" in card


def test_a_contradicted_review_leads_the_cards():
    def reviewed(score):
        review = {"assertion_id": verdict(0)["assertion_id"], "check": "quality", "good": False}
        return case("curt", score, reviewed=review)

    now = document(case("a", 0.1), reviewed(0.9), schema_version=23)
    page = Page(html_of(now, baseline(case("a", 0.9), reviewed(0.1), schema_version=23)))
    assert page.rows("worse")[0].startswith("!curt reviewed as bad ! quality 0.100 → 0.900")
    assert "Passed an answer that a person rejected" in page.rows("worse")[0]
    assert "The judge agrees with 0 of 1" in page.text("verdict")


def test_a_generated_id_has_its_rows_text_and_no_secret(folder):
    secret = {"MOOD": "", "API_KEY": "sk-0123456789abcdef"}
    folder.write("suite.py", SUITE)
    folder.write("cases.csv", f"question,city\nIs {secret['API_KEY']} valid in Italy?,Rome\n")
    folder.digline("run", env=secret | {"WRONG": "Rome"})
    html = folder.digline("report", env=secret).stdout
    assert re.match(r"✕row-\w{16} Is \*\*\* valid in Italy\? ", Page(html).rows("failing")[0])
    assert "Italy" not in folder.digline("report", "--redacted").stdout
    with viewing(folder) as web:
        history = web.get("/case/" + re.search(r"row-\w{16}", html)[0]).text
    assert "valid in Italy?" in history


def test_a_run_that_does_not_know_its_cases_calls_them_todays(folder):
    lay_out(folder, document(case("a", 0.1)), baseline(case("a", 0.9)))
    folder.edit("suite.py", "Case(case_id,", "Case(case_id, {'q': 'Why?'}, 'Because.',")
    page = Page(folder.digline("report", exits=1).stdout)
    assert "Input as declared today Why? Expected as declared today Because." in page.text("worse")
    assert "record_responses=True" in page.text("no-answers")


def test_an_answer_that_scored_otherwise_is_not_the_baselines(folder):
    now = document(case("a", 0.1, responses=answered("New.")), case("b", 0.1))
    before = baseline(case("a", 0.9), case("b", 0.8))
    own = [case(key, 0.9, responses=answered(f"Old {key}.")) for key in "ab"]
    folder.write(run_file(before), dumps(document(*own, created_at=before["created_at"])).encode())
    lay_out(folder, now, before)
    html = folder.digline("report", exits=1).stdout
    assert "Before Old a." in Page(html).text("worse") and "Old b." not in html


def test_the_baselines_input_is_not_passed_off_as_the_runs():
    now = document(case("a", None, error_kind="raised"))
    [card] = cards_of(now, baseline(case("a", 0.9, responses=answered("Soon."))), "unjudged")
    assert card.startswith("?a Earlier input Where is my parcel? Before Soon. Now No answer.")


def test_each_case_has_one_card_and_the_greatest_fall_is_first():
    def side(make, *scores):
        cases = zip("abc", scores, strict=True)
        return make(*(case(key, a, verdict(b, "tone", "bb")) for key, (a, b) in cases))

    now = side(document, (0.4, 0.9), (0.5, 0.5), (0.8, 1.0))
    cards = cards_of(now, side(baseline, *[(0.9, 0.9)] * 3))
    assert [card[:2] for card in cards] == ["▼b", "▼a", "▼c"]
    assert cards[2].endswith(
        "0.900 → 0.800 the judge said so ▲ tone 0.900 → 1.000 the judge said so"
    )


def test_a_small_change_gets_the_decimals_that_show_it():
    [card] = cards_of(document(case("a", 0.49996)), baseline(case("a", 0.5)))
    assert "0.50000 → 0.49996 below 0.50000" in card


@pytest.mark.parametrize(
    ("samples", "reason", "shown"),
    [
        ([0.5, 0.0, 0.4], "the mean", "Now sample 2 of 3: 0.000 new 2"),
        ([0.5, 0.1], "the mean of 3 (error, 0.5, 0.1); sample 3: rude", "Now sample 3 of 3 new 3"),
    ],
)
def test_of_several_samples_the_one_that_explains_the_fall_is_shown(samples, reason, shown):
    def side(make, word, judged):
        return make(case("a", judged, responses=[answered(f"{word} {n}")[0] for n in (1, 2, 3)]))

    [card] = cards_of(
        side(document, "new", verdict(0.3, samples=samples, reason=reason)),
        side(baseline, "old", verdict(0.9, samples=[1.0, 0.8, 0.9])),
    )
    assert shown in card and "Before sample 3 of 3: 0.900 old 3 Other samples old 1 old 2" in card


def test_tool_calls_steps_and_context_are_shown_with_what_changed():
    def side(make, score, order, **more):
        calls = [{"tool": "refund", "arguments": f'{{"order":{order}}}', "result": "done"}]
        recorded = {"tool_calls": calls, "context": ["The policy.", f"Order {order}."]} | more
        return make(
            case("a", score, responses=[answered("Done.")[0] | recorded]), schema_version=23
        )

    html = html_of(side(document, 0.1, 8), side(baseline, 0.9, 7))
    assert "<del>7</del>" in html and "<ins>8</ins>" in html
    assert (
        'Now Done. Tool calls refund({"order":8}) → done 2 retrieved passages, 1 only here'
        in Page(html).text("worse")
    )
    assert re.findall('class="own">(.*?)<', html) == ["Order 7.", "Order 8."]
    steps = [{"index": 0, "actor": "model", "finish": "tool_use"}]
    steps.append({"index": 1, "actor": "tool", "tool": "search", "status": "error"})
    [card] = cards_of(side(document, 0.1, 8, steps=steps), side(baseline, 0.9, 7))
    assert "Steps model: tool_use search() ✕" in card


def marked(before, now, length=1000):
    return tuple(
        "".join(f"[{text}]" if changed else text for changed, text in side.parts)
        for side in word_diff(before, now, length)
    )


@pytest.mark.parametrize(
    ("before", "now", "expected"),
    [
        ("We will refund you.", "We will not refund you.", "We will [not] refund you."),
        ("It costs $42.", "It costs $420 today.", "It costs $[420 today]."),
        ("We will refund you.", "Not our problem.", "[Not our problem.]"),
        ("Yes", "Yes\n", "Yes[\n]"),
        ("東京です", "京都です", "京[都]です"),
    ],
)
def test_the_changed_words_are_marked(before, now, expected):
    assert marked(before, now)[1] == expected


def test_a_change_at_the_end_of_a_long_answer_is_in_sight():
    start = "word " * 12_000
    before, now = marked(f"{start}never", f"{start}always")
    assert before.endswith("word [never]") and now.endswith("word [always]")
    assert marked(f"{start}never", f"{start}always", 4000)[1].index("[") <= 200


def test_a_long_answer_is_aligned_across_blocks():
    words = [f"w{n}" for n in range(9000)]
    edited = ["first", *words[:4000], *["new"] * 300, *words[4000:8000], *words[8001:]]
    before, now = marked(" ".join(words), " ".join(edited), 65_536)
    assert re.findall(r"\[(.*?)\]", before) == ["w8000"]
    assert re.findall(r"\[(.*?)\]", now) == ["first", " ".join(["new"] * 300)]


@given(*[st.text("ab ,\n東", max_size=30)] * 2, st.integers(1, 40))
def test_an_excerpt_is_a_stretch_of_its_text(before, now, length):
    for text, side in zip((before, now), word_diff(before, now, length), strict=True):
        shown = "".join(part for _, part in side.parts)
        assert shown == text[side.skipped : len(text) - side.left] and len(shown) <= length
