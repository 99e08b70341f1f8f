"""The header, the summary, the exit status and the JUnit report."""

import re

import pytest

from support.sessions import junit_cases

HEADER = "digline: comparing 1 suite(s) against the committed baseline"
GATE = "eval.suite", "<gate>"


def exits(code):
    return f"eval/suite.py: digline exits {code}, so this session does not end green."


def test_a_green_suite_is_read_once_and_nothing_is_called_or_written(session, green, pytester):
    def store():
        return {path: path.stat().st_mtime_ns for path in pytester.path.glob(".digline/**/*")}

    before = store()
    ended = session()
    headline, run = ended.section("digline")
    assert (ended.code, HEADER in ended.lines) == (0, True)
    assert headline.startswith("eval/suite.py: Nothing got worse compared with the reference.")
    assert run.startswith(f"  run {green.runs()[-1].stem}, ")
    assert "latest run made" in run
    assert [green.events(kind) for kind in ("load", "call", "judge")] == [1, 0, 0]
    assert store() == before


def test_quiet_hides_the_header_and_keeps_the_summary(session, red):
    ended = session("-qq", "-k", "beta")
    assert HEADER not in ended.lines
    assert exits(1) in ended.lines
    assert "eval/suite.py: 1 check got worse compared with the reference." in ended.out


def test_a_stray_file_earns_a_note(session, green):
    green.runs()[0].with_name("zz.json").write_text("{}", "utf-8")
    assert "eval/suite.py: note: not named like a run, so left out: zz.json" in session().lines


def test_a_drifted_pin_fails_the_session_and_junit_but_no_row(session, drifted):
    ended = session("--junit-xml=junit.xml")
    assert (ended.code, ended.counts()) == (1, {"passed": 4})
    assert exits(2) in ended.lines
    assert "  file: eval/prompt.txt · changed (pinned)" in ended.lines
    tag, text = junit_cases("junit.xml")[GATE]
    assert tag == "error"
    assert "1 pinned file drifted" in text
    assert "no previously failed tests" in session("--lf").out


def test_a_run_with_every_case_suspended_is_not_green(session, evals):
    evals.approve().declare('[Case(name, suspended="on hold") for name in ("alpha", "beta")]').run()
    ended = session()
    assert (ended.code, ended.counts()) == (1, {"skipped": 2})
    assert exits(2) in ended.lines


def test_any_other_status_stays(session, red, pytester):
    pytester.makepyfile(test_a="import nowhere")
    assert session().code == 2
    assert session("--continue-on-collection-errors").counts() == {
        "errors": 1,
        "failed": 1,
        "passed": 3,
    }


@pytest.mark.parametrize("flag", ["--collect-only", "--fixtures", "--setup-plan"])
def test_a_listing_of_a_red_suite_ends_0(session, red, flag):
    ended = session(flag)
    assert ended.code == 0
    assert "eval/suite.py: digline would exit 1, but no test was run." in ended.lines


def test_under_a_key_staleness_is_a_note(session, green):
    green.declare('["alpha", "beta", "gamma"]')
    ended = session(f"--digline-key={green.runs()[-1].stem}")
    assert ended.code == 0
    assert "eval/suite.py: note: This run is older than the suite" in ended.out


def test_junit_keeps_the_states_apart(session, mixed, either_way):
    ended = session("--junit-xml=junit.xml")
    cases = junit_cases("junit.xml")
    assert {key: tag for key, (tag, _) in cases.items()} == {
        ("eval.suite.bad", "llm_rubric"): "failure",
        ("eval.suite.down", "llm_rubric"): "error",
        ("eval.suite.fine", "llm_rubric"): None,
        ("eval.suite", "off"): "skipped",
    }
    assert cases["eval.suite.bad", "llm_rubric"][1].splitlines() == ended.section("bad::llm_rubric")
    assert cases["eval.suite", "off"][1].endswith("suite.py:1: on hold")


def test_junit_names_an_aggregate_under_its_prefix(session, evals):
    cases = '[Case("a[1]", label="positive", group="g")]'
    evals.declare(cases, "[hello]", 'run_assertions=[Recall("contains", 1, 0, by_group=True)]')
    evals.approve()
    session("--junit-xml=junit.xml", "--junit-prefix=ci")
    assert set(junit_cases("junit.xml")) == {
        ("ci.eval.suite.a[1]", "contains"),
        ("ci.eval.suite.<run>", "recall"),
        ("ci.eval.suite.<run>", "recall[group=g]"),
    }


def test_junit_is_not_green_when_the_red_rows_are_deselected(session, red):
    session("--junit-xml=junit.xml", "-k", "beta")
    assert junit_cases("junit.xml")[GATE][0] == "error"


def test_a_check_edited_since_the_run_is_not_green(session, green):
    green.declare(checks='[Contains("goodbye"), rubric]')
    ended = session()
    assert (ended.code, ended.counts(), exits(2) in ended.lines) == (1, {"errors": 1}, True)
    assert "This run is older than the suite" in ended.section("digline")[0]
    assert "unchanged" not in ended.out


def test_a_run_that_shares_no_case_with_the_baseline_is_not_green(session, evals):
    evals.approve().declare('["gamma"]').run()
    ended = session()
    assert (ended.code, ended.counts()) == (1, {"passed": 2, "skipped": 4, "errors": 1})
    assert exits(2) in ended.lines


def test_no_line_of_a_session_commands_a_ci_runner(session, evals, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    off = 'Case("off", suspended="wait ::error::here " * 9)'
    evals.declare(f'["::error::a", "b ##[error]", "c ", {off}]', "[rubric]").approve()
    evals.run(others=0.1)
    ended = session("-v", "-rA")
    assert ended.counts() == {"failed": 3, "skipped": 1}
    assert not re.search(r"^\s*::|##\[", ended.out, re.MULTILINE)
    assert "eval/suite.py::c ::llm_rubric" in ended.out
