"""`--digline-try`."""

import pytest

from support.repository import Repository
from support.sessions import Evals

TRY = "--digline-try"
TOTALS = 'run_assertions=[Recall("llm_rubric", 0.9, 0)], gates=[PairedGate(over="contains")]'
LABELLED = '[Case(name, label="positive") for name in ("alpha", "beta")]'


def paid(evals):
    """The calls to the target and to the judge since this was last asked."""
    calls = evals.events("call"), evals.events("judge")
    evals.write("events.log", "")
    return calls


def test_12_red_cases_of_2000_cost_12_calls(tmp_path):
    repo = Repository.create(tmp_path / "repo", cases=2000).approved()
    repo.write("pytest.ini", "[pytest]\ndigline_suites = suite.py")
    repo.write("wrong.txt", " ".join(f"c{n}" for n in range(0, 1200, 100)))
    repo.run()
    assert "24 failed" in repo.call("pytest", "-q", exits=1).stdout
    repo.calls()
    repo.write("wrong.txt", "")
    assert "24 passed" in repo.call("pytest", "-q", "--lf", TRY).stdout
    assert repo.calls() == (12, 12)


def test_a_keyword_pays_for_its_case_and_a_red_row_shows_the_answer(session, green, either_way):
    green.answer(beta=0.2)
    ended = session(TRY, "-k", "beta")
    assert (ended.code, ended.names("FAILED")) == (1, ["beta::llm_rubric"])
    assert (green.events("load"), paid(green), len(green.runs())) == (1, (1, 1), 2)
    assert ended.section("beta::llm_rubric")[2:] == ["  reason: worth 0.2", "  > hello score=0.2"]
    assert ended.section("digline")[0].endswith("This was a trial of 1 case, and not the gate.")


def test_the_status_is_that_of_the_selected_rows(session, red):
    assert session(TRY, "eval/suite.py::beta").code == 0
    ended = session(TRY, "eval/suite.py::alpha::contains")
    assert (ended.code, ended.counts()) == (0, {"passed": 1})
    assert "red too, but not selected: alpha::llm_rubric" in ended.out


def test_the_daily_loop(session, evals, pytester):
    pytester.makepyfile(test_a="def test_ok(): pass")
    evals.declare(LABELLED.replace('"beta"', '"beta", "gamma"'), more=TOTALS)
    evals.approve().run(alpha=0.2, beta=0.2)
    assert session().names("FAILED") == ["alpha::llm_rubric", "beta::llm_rubric", "<run>::recall"]

    evals.answer(beta=0.2)
    ended = session("--lf", TRY)
    assert (ended.counts()["passed"], ended.counts()["failed"], paid(evals)) == (1, 1, (2, 2))
    assert session().names("ERROR") == ["<stale>"]

    evals.answer()
    ended = session("--lf", TRY)
    assert (ended.code, ended.names(), paid(evals)) == (0, ["beta::llm_rubric"], (1, 1))
    ended = session("--lf", TRY)
    assert (ended.names(), paid(evals)) == (["test_ok"], (0, 0))
    assert "Nothing was tried, and this is not the gate" in ended.out

    assert session("--lf").names("ERROR") == ["<stale>"]
    assert session("--digline-run").code == 0
    paid(evals)
    assert (session("--lf", TRY).names(), paid(evals)) == (["test_ok"], (0, 0))


def test_its_rows_have_the_gates_ids_in_the_gates_order(session, evals):
    known = 'Calibration("score=0.7", "llm_rubric", 0.5, 0.8, "Hi?")'
    cases = f"""["z", "row[7]", "a*", "ab", "up\\ndown", "lone\\udc80", "\\u4e66", "<run>",
        Case("off", suspended="on hold"), Case("scale", calibration={known})]"""
    checks = '[Contains("o"), rubric, Contains("h"), Contains("hello")]'
    evals.declare(cases, checks, 'samples=2, min_agreement="2/2"').approve()
    evals.run(others="oh score=0.9")
    gated = session()
    assert list(session(TRY).rows.items()) == list(gated.rows.items())
    assert session("--lf", TRY).names() == gated.names("FAILED") != []


def test_a_case_that_is_named_like_a_pattern_buys_no_other(session, evals):
    evals.declare('["a*", "ab"]')
    assert (session(TRY, "eval/suite.py::a*").code, paid(evals)) == (0, (1, 1))


def test_it_needs_no_run_and_no_baseline(session, evals):
    evals.answer(alpha=None, beta=0.1)
    ended = session(TRY)
    assert (ended.code, ended.counts()) == (1, {"passed": 2, "errors": 2})
    assert "the model is down" in ended.section("ERROR at setup of alpha::contains")[2]
    assert "1 check failed with no baseline to compare with: beta::llm_rubric" in ended.out
    assert (evals.runs(), session().names()) == ([], ["<no-run>"])


def test_an_edited_check_that_errors_is_an_error(session, green):
    green.declare(checks='[Contains("hell")]').answer(alpha=None)
    assert list(session(TRY).rows.values()) == ["ERROR", "PASSED"]


def test_only_the_suite_of_the_selected_rows_is_paid_for(session, green, pytester):
    other = Evals(pytester, "other/suite.py", "other").declare('["gamma"]').approve()
    both = "-odigline_suites=eval/suite.py other/suite.py"
    assert session(TRY, both, "-k", "alpha").counts()["passed"] == 2
    assert (paid(green), paid(other)) == ((1, 1), (0, 0))
    other.answer(gamma=0.1)
    assert session(TRY, both, "-k", "not alpha").names("FAILED") == ["gamma::llm_rubric"]
    assert (paid(green), paid(other)) == ((1, 1), (1, 1))


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        (["--digline-run"], 4),
        (["--digline-key=latest"], 4),
        (["--collect-only"], 4),
        (["--setup-plan"], 4),
        (["-odigline_suites="], 4),
        (["test_typo.py"], 4),
        (["eval/suite.py::<stale>"], 4),
        (["-k", "alpha and"], 4),
        (["-k", "nothing"], 5),
        (["-m", "not digline"], 5),
        (["--lf"], 5),
        (["-k", "off"], 0),
    ],
)
def test_it_pays_nothing_if_it_is_refused_or_no_case_is_selected(session, evals, flags, code):
    evals.declare('["alpha", Case("off", suspended="on hold")]').approve()
    assert (session(TRY, *flags).code, paid(evals)) == (code, (0, 0))


def test_it_pays_nothing_if_collection_failed(session, green, pytester):
    pytester.makepyfile(test_a="import nowhere")
    assert (session(TRY).code, paid(green)) == (2, (0, 0))


def test_the_tests_do_not_find_the_suites_modules(session, green, pytester):
    green.write("app.py", "WHOSE = 'suite'")
    green.append("import app")
    pytester.makepyfile(app="WHOSE = 'tests'")
    pytester.makepyfile(test_a="def test_app():\n    import app\n    assert app.WHOSE == 'tests'")
    assert session(TRY).counts() == {"passed": 5}
