"""A stale run, or none: one error in place of the suite's rows."""

import pytest

from support.sessions import Evals, junit_cases

STALE = {"eval/suite.py::<stale>": "ERROR"}
OWN = {"test_a.py::test_ok": "PASSED"}


@pytest.fixture(autouse=True)
def own_test(pytester):
    pytester.makepyfile(test_a="def test_ok(): pass")


@pytest.fixture
def stale(red):
    red.answer()
    return red


def test_it_is_one_error_that_says_what_changed_and_what_to_type(session, stale, either_way):
    ended = session("--junit-xml=junit.xml")
    assert (ended.code, ended.rows) == (1, OWN | STALE)
    _, what, advice = ended.section("ERROR at setup of <stale>")
    assert "eval/answers.json changed since this run" in what
    assert "`digline run --suite eval/suite.py --changed`, or pass --digline-run" in advice
    assert "got worse" not in ended.out
    assert [tag for tag, _ in junit_cases("junit.xml").values()] == [None, "error"]


@pytest.mark.parametrize(
    "flags",
    [("-k", "test_ok"), ("-m", "not digline"), ("--deselect=eval/suite.py",), ("-k", "not eval")],
)
def test_left_out_it_decides_nothing_though_the_run_was_red(session, stale, flags):
    ended = session(*flags)
    assert (ended.code, ended.counts()) == (0, {"passed": 1, "deselected": 1})
    assert "but none of its rows was selected." in ended.out


@pytest.mark.parametrize("name", ["alpha", "beta::contains", "<run>::recall", "<stale>"])
def test_any_id_of_the_suite_selects_it(session, stale, name):
    ended = session(f"eval/suite.py::{name}")
    assert (ended.code, ended.rows) == (1, STALE)


def test_an_id_of_another_suite_does_not(session, stale, pytester):
    Evals(pytester, "other/suite.py", "other").declare().approve()
    ended = session("-odigline_suites=eval/suite.py other/suite.py", "other/suite.py::beta")
    assert (ended.code, ended.counts()) == (0, {"passed": 2})


@pytest.mark.parametrize(
    "expression", ["beta", "beta and rubric", "not alpha and not test_ok", "stale"]
)
def test_a_keyword_selects_it_if_it_would_select_a_row(session, stale, expression):
    ended = session("-k", f"eval and {expression}")
    assert (ended.code, ended.counts()) == (1, {"errors": 1, "deselected": 1})
    assert "collected 2 items / 1 deselected / 1 selected" in ended.out


def test_last_failed_does_not_lose_a_red_row_to_an_edit(session, red, pytester):
    pytester.makepyfile(test_a="def test_ok(): assert 0")
    session()
    pytester.makepyfile(test_a="def test_ok(): pass")
    red.answer(alpha=0.8)
    ended = session("--lf")
    assert (ended.code, ended.rows) == (1, OWN | STALE)


def test_last_failed_forgets_it_after_a_new_run(session, stale):
    session()
    stale.run()
    assert session().code == 0
    assert "no previously failed tests" in session("--lf").out


def test_its_id_stands_for_the_suite_once_that_is_run(session, stale):
    assert session("--digline-run", *STALE).counts() == {"passed": 4}


def test_skipping_it_is_not_green(session, stale, pytester):
    pytester.makeconftest("def pytest_itemcollected(item): item.add_marker('skip')")
    assert session().code == 1


def test_with_no_run_the_tests_run(session, green):
    for run in green.runs():
        run.unlink()
    ended = session()
    assert (ended.code, ended.rows) == (1, OWN | {"eval/suite.py::<no-run>": "ERROR"})
    assert "--digline-run" in ended.section("ERROR at setup of <no-run>")[2]
    assert session("-m", "not digline").code == 0
    assert session("-k", "alpha").names() == ["<no-run>"]
    assert session("--collect-only").code == 0


def test_with_no_baseline_either_it_says_to_promote(session, evals):
    advice = session().section("ERROR at setup of <no-run>")[2]
    assert "`digline promote --suite eval/suite.py --run latest`" in advice
    assert "--digline-run" not in advice
