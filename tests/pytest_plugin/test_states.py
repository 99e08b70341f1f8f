"""Which rows there are, their states, and what they say."""

import json

import pytest

from digline.core import Contains, LlmRubric, redact, run_from_json, run_to_json

pytestmark = pytest.mark.usefixtures("either_way")

GROUPED = """[
    Case("a", label="positive", group="g1"),
    Case("b", label="positive", group="g2"),
    Case("c", label="positive", group="g2"),
]"""
SAMPLED = 'samples=3, min_agreement="2/3"'
RECALL = 'run_assertions=[Recall("llm_rubric", threshold=0.4, tolerance=0.0, by_group=True)]'


def skips(ended):
    return [line for line in ended.lines if line.startswith("SKIPPED [")]


def test_each_state(session, mixed):
    ended = session("-rs")
    assert (ended.code, ended.rows) == (1, mixed)
    assert ended.section("bad::llm_rubric") == [
        "digline: bad · llm_rubric",
        "  Went from passing to failing (0.900000 → 0.200000), below the threshold 0.500000.",
        "  reason: worth 0.2",
    ]
    heading, what, reason = ended.section("ERROR at setup of down::llm_rubric")
    assert (heading, what) == ("digline: down · llm_rubric", "  Could not be judged.")
    assert "the model is down" in reason
    assert skips(ended) == ["SKIPPED [1] eval/suite.py:1: on hold"]


def test_the_short_summary_has_one_line_a_row_even_in_ci(session, mixed, monkeypatch):
    monkeypatch.setenv("CI", "true")
    failed, errored = session("-rfE").section("short test summary info")
    assert failed.startswith("FAILED eval/suite.py::bad::llm_rubric - Went from passing to failing")
    assert failed.endswith("reason: worth 0.2")
    assert errored.startswith("ERROR eval/suite.py::down::llm_rubric - Could not be judged.")


def test_a_line_traceback_names_the_row(session, red):
    assert "digline: alpha · llm_rubric: Went from passing" in session("--tb=line").out


def test_order_is_tests_cases_aggregates_then_suspensions(session, evals, pytester):
    cases = """[Case(name, label="positive", suspended="later" if name > "x" else None)
                for name in "zbya"]"""
    evals.declare(cases, more='run_assertions=[Recall("contains", 0.5, 0.0)]').approve()
    pytester.makepyfile(test_z="def test_ok(): pass")
    checks = [Contains("hello"), LlmRubric("Is polite.", str, 0.5, 0.05)]
    by_id = [check.name for check in sorted(checks, key=lambda check: check.identity)]
    rows = [f"{case}::{check}" for case in "ab" for check in by_id]
    assert session().names() == ["test_ok", *rows, "<run>::recall", "z", "y"]


def test_what_did_not_get_worse_passes(session, evals):
    evals.declare('["same", "rose", "wobbled", "poor"]', "[rubric]").approve(rose=0.6, poor=0.1)
    evals.declare('["same", "rose", "wobbled", "poor", "new"]', "[rubric]")
    evals.run(wobbled=0.87, poor=0.1, new=0.1)
    ended = session()
    assert (ended.code, ended.counts()) == (0, {"passed": 5})


def test_a_drop_above_the_threshold_names_the_tolerance_and_the_noise(session, evals):
    floored = '[LlmRubric("Is polite.", judge, 0.5, 0.05, floor_standard_errors=2)]'
    evals.declare('["beta"]', floored, SAMPLED)
    evals.append("scores = [0.88, 0.9, 0.92]\ntarget = lambda _: Response(f'score={scores.pop()}')")
    evals.approve().declare('["beta"]', floored, SAMPLED).run(beta=0.6)
    what = session().section("beta::llm_rubric")[1]
    assert "tolerance 0.050000 (0.900000 → 0.600000)" in what
    assert "noise runs from 0.867340 to 0.932660" in what  # 2 × √2 × 0.02 / √3 each way


def test_a_canary_fails_by_rising(session, evals):
    evals.declare('["alpha", Case("bird", canary=True)]', "[rubric]", SAMPLED)
    evals.approve(bird=0.1).run(bird=0.3)
    ended = session()
    assert ended.names("FAILED") == ["bird::llm_rubric"]
    what = ended.section("bird::llm_rubric")[1]
    assert "0.100000 → 0.300000" in what
    assert what.endswith("It is below the threshold 0.500000.")


@pytest.mark.parametrize(("score", "state"), [("0.52", "PASSED"), ("0.95", "ERROR")])
def test_a_calibration_is_held_to_its_band_alone(session, evals, score, state):
    known = 'Calibration("score=0.7", "llm_rubric", 0.5, 0.8, "Hi?")'
    evals.declare(f'["alpha", Case("scale", calibration={known})]', "[rubric]", SAMPLED)
    evals.approve(alpha=0.52).write("bias", score)
    evals.run()
    ended = session()
    assert ended.rows["eval/suite.py::scale::llm_rubric"] == state
    outside = "Scored 0.950000, outside its calibration band of 0.500000 to 0.800000."
    assert (outside in ended.out) == (state == "ERROR") == bool(ended.code)


def test_a_new_check_that_errors_is_an_error(session, evals):
    evals.declare(checks="[hello]").approve().declare().run(beta="hello, with no score")
    assert session().names("ERROR") == ["beta::llm_rubric"]


def test_aggregates_and_their_groups(session, evals):
    evals.declare(GROUPED, "[rubric]", RECALL).approve().run(a=0.1)
    ended = session()
    assert {name for name in ended.names("FAILED") if name.startswith("<run>")} == {
        "<run>::recall",
        "<run>::recall[group=g1]",
    }
    assert ended.rows["eval/suite.py::<run>::recall[group=g2]"] == "PASSED"
    assert ended.section("<run>::recall")[0] == "digline: <run> · recall"


def test_suspending_a_whole_group_fails_nothing(session, evals):
    evals.declare(GROUPED, "[rubric]", RECALL).approve()
    evals.declare(GROUPED.replace('"g1"', '"g1", suspended="on hold"'), "[rubric]", RECALL).run()
    ended = session()
    assert (ended.code, ended.names("SKIPPED")) == (0, ["<run>::recall[group=g1]", "a"])
    assert ended.rows["eval/suite.py::<run>::recall"] == "PASSED"


def test_an_aggregate_emptied_by_errors_is_an_error(session, evals):
    evals.declare(GROUPED, "[rubric]", RECALL).approve().run(a=None)
    assert session().names("ERROR") == ["a::llm_rubric", "<run>::recall[group=g1]"]


def test_an_edited_check_is_one_error_for_each_case(session, evals):
    evals.approve().declare(checks='[Contains("hell"), rubric]').run()
    ended = session()
    assert ended.counts() == {"passed": 2, "errors": 2}
    assert ended.section("ERROR at setup of alpha::contains") == [
        "digline: alpha · contains",
        "  The check or its expectation was edited, so it was not compared; promoting approves it.",
    ]


def test_a_paired_gate_is_a_row_and_excuses_its_cases(session, evals):
    gated = 'gates=[PairedGate(over="llm_rubric")]'
    evals.declare("range(1, 21)", "[rubric]", gated).approve().run(others=0.8)
    ended = session()
    assert (ended.code, ended.names("FAILED")) == (1, ["<run>::llm_rubric[paired]"])
    assert "Over 20 cases the mean went 0.900000 → 0.800000" in ended.out
    assert ended.counts() == {"failed": 1, "passed": 20}


@pytest.mark.parametrize(
    ("now", "count", "reason"),
    [
        ({"cases": GROUPED.replace('Case("c"', "# ")}, 2, "no longer declares this case"),
        ({"checks": "[rubric]"}, 3, "no longer declares this check"),
        ({"more": ""}, 3, "no longer declares this aggregate or group"),
    ],
)
def test_a_missing_row_says_why(session, evals, now, count, reason):
    before = {"cases": GROUPED, "more": RECALL}
    evals.declare(**before).approve().declare(**before | now).run()
    ended = session("-rs")
    assert (ended.code, skips(ended)) == (
        1,
        [f"SKIPPED [{count}] eval/suite.py:1: the suite {reason}"],
    )
    assert ended.names("ERROR") == ["<dropped>"]
    _, why = ended.section("ERROR at setup of <dropped>")
    assert why.startswith(f"  {count} checks of the reference are missing")


@pytest.mark.parametrize("cases", ['["alpha"]', '["alpha", Case("beta", suspended="on hold")]'])
def test_a_case_that_the_run_left_out_asks_for_a_run(session, evals, cases):
    key = evals.approve().declare(cases).run()
    evals.declare()
    (line,) = skips(session("-rs", f"--digline-key={key}"))
    assert line.startswith("SKIPPED [2] eval/suite.py:1: the stored run has no verdict for it")
    assert "--digline-run" in line


def test_a_case_suspended_after_it_regressed_is_one_skip_but_still_gates(session, red):
    red.declare('[Case("alpha", suspended="on hold"), "beta"]')
    ended = session(f"--digline-key={red.runs()[-1].stem}")
    assert (ended.code, ended.counts()) == (1, {"passed": 2, "skipped": 1})


def test_a_redacted_baseline_hides_reasons(session, red):
    baseline = run_from_json(red.baseline.read_text("utf-8"))
    red.baseline.write_text(run_to_json(redact(baseline)), "utf-8")
    assert json.loads(red.baseline.read_text("utf-8"))["redacted"]
    assert len(session().section("alpha::llm_rubric")) == 2


def test_an_aggregate_over_fewer_cases_passes_though_it_fell(session, evals):
    evals.declare(GROUPED, "[rubric]", RECALL).approve(c=0.1)
    evals.declare(GROUPED.replace('"g1"', '"g1", suspended="x"'), "[rubric]", RECALL).run(c=0.1)
    ended = session()
    assert (ended.code, ended.rows["eval/suite.py::<run>::recall"]) == (0, "PASSED")


def test_a_lowered_threshold_does_not_excuse_a_row(session, evals):
    evals.approve(alpha=0.52).declare(checks='[hello, LlmRubric("Is polite.", judge, 0.4, 0.05)]')
    evals.run(alpha=0.49)
    ended = session()
    assert ended.names("FAILED") == ["alpha::llm_rubric"]
    what = ended.section("alpha::llm_rubric")[1]
    assert "(0.520000 → 0.490000), below the threshold 0.500000" in what
    assert "baseline" in what


def test_a_judges_reason_cannot_write_on_the_terminal(session, evals):
    rude = r'[LlmRubric("Is polite.", lambda _: JudgeReply(SCORE, "no\n\x1b[2J"), 0.5, 0.05)]'
    evals.declare('["a"]', rude.replace("SCORE", "1.0")).approve()
    evals.declare('["a"]', rude.replace("SCORE", "0.0")).run()
    assert session().section("a::llm_rubric")[2:] == [r"  reason: no\x0a\x1b[2J"]
