"""Node ids: distinct, harmless on a terminal and in XML, and good as arguments."""

import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.sessions import Evals, junit_cases

AWKWARD = {
    "书架": "书架",
    "zero\0byte": "zero\\x00byte",
    "up\ndown": "up\\x0adown",
    "\x1b[2Jclear": "\\x1b[2Jclear",
    "left::right": "left::right",
    "row[7]": "row[7]",
    "lone\udc80": "lone\\udc80",
    "not\uffffxml": "not\\uffffxml",
    "v1.2 <b>&": "v1.2 <b>&",
}


@pytest.fixture
def awkward(evals):
    evals.declare(ascii(list(AWKWARD)), "[hello]").approve().run(others="bye")


def failed_ids(ended):
    lines = ended.section("short test summary info")
    assert all(line.startswith("FAILED ") for line in lines)
    return [line.removeprefix("FAILED ").partition(" - ")[0] for line in lines]


def test_awkward_ids_give_a_row_a_line_and_a_testcase_each(session, awkward, either_way):
    ended = session("--junit-xml=junit.xml")
    assert len(set(failed_ids(ended))) == len(AWKWARD)
    assert all(line.isprintable() for line in ended.lines)
    assert ended.rows["eval/suite.py::v1.2 <b>&::contains"] == "FAILED"
    assert set(junit_cases("junit.xml")) == {
        (f"eval.suite.{shown.replace('::', '.')}", "contains") for shown in AWKWARD.values()
    }


def test_awkward_ids_are_listed_as_written(session, awkward):
    listed = {line for line in session("--collect-only", "-qq").lines if "::" in line}
    assert listed == {f"eval/suite.py::{shown}::contains" for shown in AWKWARD.values()}


def test_every_id_of_a_failed_line_runs_just_that_row(session, awkward):
    for nodeid in failed_ids(session()):
        assert failed_ids(session(nodeid)) == [nodeid]


def test_last_failed_finds_awkward_ids(session, evals):
    evals.declare(ascii([*AWKWARD, "fine"]), "[hello]").approve().run(others="bye", fine=1)
    session()
    assert session("--lf").counts() == {"failed": len(AWKWARD), "deselected": 1}


def test_a_suspension_cannot_write_on_the_terminal(session, evals):
    evals.declare('["alpha", Case("b", suspended="on\\n\\x1b[2Jhold")]').approve()
    assert "SKIPPED [1] eval/suite.py:1: on\\x0a\\x1b[2Jhold" in session("-rs").lines


def test_twins_get_a_suffix_so_that_last_failed_keeps_the_red_one(session, evals):
    evals.declare('["a"]', '[Contains("x"), Contains("y"), Contains("z")]').approve(a="xyz")
    evals.run(a="xz")
    first = session()
    assert first.names() == ["a::contains", "a::contains[2]", "a::contains[3]"]
    assert session("--lf").names() == first.names("FAILED") != []
    assert session("eval/suite.py::a::contains").names() == ["a::contains"]


def test_a_case_cannot_take_another_rows_id(session, evals):
    cases = '["a", Case("a::contains", suspended="x"), Case("a::contains[2]", suspended="x")]'
    evals.declare(cases, "[hello]").approve()
    assert session().names() == ["a::contains", "a::contains[2]", "a::contains[2][2]"]


def test_an_id_runs_no_test_and_loads_the_suite_once(session, red, pytester):
    pytester.makepyfile(test_a="def test_ok(): pass")
    ended = session("eval/suite.py::alpha::llm_rubric")
    assert (ended.code, ended.counts(), red.events("load")) == (1, {"failed": 1}, 1)
    assert "collected 1 item" in ended.out


def test_ids_mix_with_tests_and_a_case_stands_for_its_rows(session, green, pytester):
    pytester.makepyfile(test_a="def test_ok(): pass\ndef test_other(): pass")
    ended = session("eval/suite.py::beta", "test_a.py::test_ok", "eval/suite.py::beta::contains")
    assert sorted(ended.names()) == ["beta::contains", "beta::llm_rubric", "test_ok"]


def test_an_id_is_relative_to_the_working_directory(session, red, monkeypatch):
    monkeypatch.chdir("eval")
    (nodeid,) = failed_ids(session())
    assert session(nodeid).rows == {"suite.py::alpha::llm_rubric": "FAILED"}


def test_an_id_picks_its_suite(session, green, pytester):
    Evals(pytester, "other/suite.py", "other").declare().approve()
    flags = "--digline-suite=eval/suite.py:suite", "--digline-suite=other/suite.py"
    nodeid = "eval/suite.py:suite::beta::contains"
    assert session(*flags, nodeid).rows == {nodeid: "PASSED"}


def test_a_suites_file_beside_another_suites_id_stands_for_all_its_rows(session, red, pytester):
    Evals(pytester, "other/suite.py", "other").declare().approve()
    flags = "--digline-suite=eval/suite.py:suite", "--digline-suite=other/suite.py"
    ended = session(*flags, "eval/suite.py", "other/suite.py::beta::contains")
    assert ended.counts() == {"passed": 4, "failed": 1}


def test_a_case_named_like_the_run_does_not_hide_an_aggregate(session, evals):
    recall = 'run_assertions=[Recall("contains", 1, 0, name="same")]'
    cases = '[Case("<run>", label="positive")]'
    evals.declare(cases, '[hello, Length(maximum=99, name="same")]', recall).approve()
    evals.run(others="bye")
    ended = session()
    assert ended.names("PASSED") == ["<run>::same"]
    assert ended.names("FAILED") == ["<run>::contains", "<run>::same[2]"]


def test_the_suites_file_as_an_argument_is_not_imported_as_a_test(session, green):
    assert (session("eval/suite.py").counts(), green.events("load")) == ({"passed": 4}, 1)


def test_a_suite_may_share_its_file_with_tests(session, pytester):
    evals = Evals(pytester, "test_both.py").declare()
    evals.append("def test_ok(): pass")
    evals.approve()
    flag = "--digline-suite=test_both.py"
    assert session(flag, "test_both.py").counts() == {"passed": 5}
    assert session(flag, "test_both.py::test_ok").counts() == {"passed": 5}
    assert session(flag, "test_both.py::beta::contains").counts() == {"passed": 1}


def test_an_unknown_id_is_not_found(session, green):
    ended = session("eval/suite.py::alph")
    assert ended.code == 4
    assert "not found: eval/suite.py::alph" in ended.err


@given(st.lists(st.text("a:[]2\n\\x0", min_size=1, max_size=4), min_size=1, unique=True))
@settings(max_examples=15, suppress_health_check=list(HealthCheck))
def test_any_cases_give_as_many_distinct_ids(session, pytester, ids):
    shutil.rmtree(".digline", ignore_errors=True)
    twins = [f"{case}::contains" for case in ids]
    cases = f"[*{ids!a}, *(Case(name, suspended='x') for name in {twins!a})]"
    Evals(pytester).declare(cases, "[hello]").approve()
    listed = {line for line in session("--collect-only", "-qq").lines if "::" in line}
    assert len(listed) == len(ids) + len(twins)
