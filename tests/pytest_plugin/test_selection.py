"""Rows under pytest's own ways to select, order and stop."""

import pytest

FAILING = "eval/suite.py::alpha::llm_rubric"


def test_rows_join_whatever_paths_are_given_and_are_counted(session, green, pytester):
    pytester.makepyfile(test_a="def test_ok(): pass\ndef test_other(): pass")
    ended = session("test_a.py::test_ok")
    assert ended.counts() == {"passed": 5}
    assert "collected 5 items" in ended.out
    assert "2/6 tests collected (4 deselected)" in session("--collect-only", "-k", "beta").out


@pytest.mark.parametrize(
    ("expression", "names"),
    [
        ("alpha and contains", ["alpha::contains"]),
        ("suite.py and rubric and not a::b and not br[1]", ["alpha::llm_rubric"]),
        ("br[1] and contains", ["br[1]::contains"]),
        ("a::b and contains", ["a::b::contains"]),
    ],
)
def test_keywords(session, evals, expression, names):
    evals.declare('["alpha", "br[1]", "a::b"]').approve()
    listed = session("-k", expression, "--collect-only", "-qq").lines
    assert [line.partition("::")[2] for line in listed if "::" in line] == names


def test_rows_carry_the_marker_digline(session, green, pytester, either_way):
    pytester.makepyfile(test_a="def test_ok(): pass")
    assert session("--strict-markers", "-m", "digline").counts() == {"passed": 4, "deselected": 1}
    assert session("--strict-markers", "-m", "not digline").names() == ["test_ok"]
    assert session("--strict-markers", "-m", "not digline", "-odigline_suites=").code == 0


@pytest.mark.parametrize(
    ("expression", "code"),
    [("not digline", 0), ("not (skip or digline)", 0), ("unit", 1), ("not skip and unit", 1)],
)
def test_only_naming_the_marker_leaves_out_a_red_gate(session, red, pytester, expression, code):
    pytester.makepyfile(test_a="import pytest\n@pytest.mark.unit\ndef test_ok(): pass")
    ended = session("-m", expression, "-omarkers=unit")
    assert (ended.code, ended.names()) == (code, ["test_ok"])
    assert ("digline would exit 1, but none of its rows was selected" in ended.out) == (not code)


def test_hiding_a_red_row_does_not_make_the_session_green(session, red):
    ended = session("--deselect=eval/suite.py::alpha")
    assert (ended.code, ended.counts()) == (1, {"passed": 2, "deselected": 2})
    assert "eval/suite.py: 1 red row was deselected, which does not change that." in ended.lines


def test_selecting_nothing_ends_5(session, red):
    assert session("-k", "nothing").code == 5


def test_deselecting_without_the_attribute_warns_with_the_right_id(session, green):
    flags = "--digline-suite=eval/suite.py:suite", "--deselect=eval/suite.py::alpha"
    advice = "deselects no row: write eval/suite.py:suite::alpha"
    warned = session(*flags, "-Wdefault")
    assert warned.counts() == {"passed": 4, "warnings": 1}
    assert advice in warned.out
    strict = session(*flags, "-Werror")
    assert strict.code == 4
    assert advice in strict.err


def test_exit_first_stops_at_the_first_red_row(session, mixed, either_way):
    ended = session("-x")
    assert (ended.code, ended.counts()) == (1, {"failed": 1})
    assert "1 check got worse" in ended.section("digline")[0]
    assert session("--maxfail=2").counts() == {"failed": 1, "errors": 1}


def test_it_needs_no_cache(session, mixed):
    assert session("-p", "no:cacheprovider").rows == mixed


def test_last_failed(session, red, pytester, either_way):
    pytester.makepyfile(test_a="def test_ok(): pass\ndef test_bad(): assert 0")
    session()
    assert session("--lf").rows == {"test_a.py::test_bad": "FAILED", FAILING: "FAILED"}
    pytester.makepyfile(test_a="def test_ok(): pass\ndef test_bad(): pass")
    red.run()
    assert session("--lf").counts()["passed"] == 2
    assert session("--lf").counts() == {"passed": 6}


def test_failed_first(session, red, pytester, either_way):
    pytester.makepyfile(test_a="def test_ok(): pass")
    session()
    ended = session("--ff")
    assert ended.names()[:2] == ["alpha::llm_rubric", "test_ok"]
    assert ended.counts() == {"failed": 1, "passed": 4}


def test_stepwise(session, evals, either_way):
    evals.declare('["a", "b", "c"]', "[rubric]").approve().run(b=0.1)
    assert session("--sw").names() == ["a::llm_rubric", "b::llm_rubric"]
    evals.run()
    assert session("--sw").names("PASSED") == ["b::llm_rubric", "c::llm_rubric"]


@pytest.mark.parametrize("flag", ["-pno:terminal", "-pno:junitxml", "-oconsole_output_style=count"])
def test_it_gates_whatever_reports(session, drifted, pytester, flag):
    assert pytester.inline_run("-pdigline", flag).ret == 1
