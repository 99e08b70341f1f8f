"""Reviewed answers: declaring them, running them, and what a contradiction does to the gate."""

import json
import math
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from digline.core import (
    Accuracy,
    Contains,
    Contradiction,
    JudgeReply,
    RecordedStep,
    RecordedToolCall,
    Repeated,
    Reviewed,
    ToolsCalled,
    compare,
    contradicted,
)
from digline.errors import RefusedError
from digline.report import headline
from digline.run import (
    Calibration,
    Case,
    Response,
    ReviewedAnswer,
    planned_calls,
    rejudge,
    suite_notes,
)
from digline.wire import compare_json, exit_code, run_exit_code
from support.documents import CHECK_ID, baseline, case, document, parsed, verdict
from support.running import NOW, rubric, run_of, statuses, suite_of

SAMPLED = {"samples": 2, "min_agreement": "2/2"}
ANSWER = ReviewedAnswer("kind", "llm_rubric", True, "Hello?")
SEARCH = [
    RecordedStep(0, "model", "tool_use"),
    RecordedStep(1, "tool", call=RecordedToolCall("search", "{}", None, "success")),
]


def fair(prompt):
    return JudgeReply(0.9 if prompt.endswith("kind") else 0.1, "as it reads")


def reviewed(case_id, output="kind", good=True, **fields):
    return Case(case_id, reviewed_answer=replace(ANSWER, output=output, good=good, **fields))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"output": ""}, "needs an `output`"),
        ({"output": 7}, "needs an `output`"),
        ({"check": ""}, "name of a judged check"),
        ({"input": ""}, "needs an `input`"),
        ({"input": None}, "needs an `input`"),
        ({"good": 1}, "True or False"),
        ({"good": "no"}, "True or False"),
        ({"good": None}, "True or False"),
        ({"steps": [{"index": 0, "actor": "model"}]}, "list of RecordedStep"),
        ({"steps": SEARCH[1:]}, "indexed from 0"),
        ({"steps": "model"}, "list of RecordedStep"),
    ],
)
def test_a_malformed_answer_is_refused(fields, message):
    with pytest.raises(RefusedError, match=message):
        replace(ANSWER, **fields)


@pytest.mark.parametrize(
    "field",
    [
        {"calibration": Calibration("so so", "llm_rubric", 0.3, 0.7, "")},
        *({"canary": True}, {"label": "positive"}, {"group": "g"}, {"expected": "kind"}),
    ],
)
def test_a_reviewed_case_has_no_other_role(field):
    with pytest.raises(RefusedError, match=f"`{next(iter(field))}` beside `reviewed_answer`"):
        Case("r", reviewed_answer=ANSWER, **field)


def test_a_mapping_is_no_reviewed_answer():
    with pytest.raises(RefusedError, match="needs a ReviewedAnswer"):
        Case("r", reviewed_answer=vars(ANSWER))


@pytest.mark.parametrize(
    ("checks", "sampling", "message"),
    [
        ([Contains("x")], SAMPLED, "no check is named 'llm_rubric'"),
        ([rubric(), replace(rubric(), rubric="Be brief.")], SAMPLED, "2 checks are named"),
        ([Contains("x", name="llm_rubric")], SAMPLED, "has no judge"),
        ([rubric()], {}, "samples of at least 2"),
    ],
)
def test_the_suite_must_be_able_to_judge_it(checks, sampling, message):
    with pytest.raises(RefusedError, match=f"the reviewed answer 'r' .*{message}"):
        suite_of(*checks, cases=[reviewed("r")], **sampling)


def test_only_the_named_check_runs_and_the_target_is_not_called():
    asked, prompts = [], []
    suite = suite_of(
        Contains("kind"),
        rubric(lambda prompt: prompts.append(prompt) or fair(prompt)),
        cases=[
            Case("a", label="positive"),
            reviewed("no", "rude", False),
            replace(reviewed("off"), suspended="unsure"),
        ],
        run_assertions=[Accuracy("llm_rubric", 0.5, 0.0)],
        record_responses=True,
        **SAMPLED,
    )
    run = run_of(suite, lambda case: asked.append(case.id) or Response("kind", "Hi?"))
    assert asked == ["a", "a"]
    assert sum("Hello?" in prompt for prompt in prompts) == 2
    assert statuses(run) == [["pass", "pass"], ["fail"], []]  # as scored, and not inverted
    review = Reviewed("llm_rubric", suite.assertions[1].identity, False)
    assert [case.reviewed for case in run.results] == [None, review, None]
    assert not run.results[1].responses
    counts = run.aggregate[0].score.metadata
    assert [counts[key] for key in ("considered", "reviewed_excluded", "suspended_excluded")] == [
        1
    ] * 3
    assert (contradicted(run), run_exit_code(run, declared=suite.declared())) == ((), 0)
    assert (
        planned_calls(suite)
        .sentence()
        .endswith("2 calls to the target; 1 reviewed answer judged 2 times")
    )

    edited = replace(suite, cases=[suite.cases[0], reviewed("no", "kind", False)])
    replay = rejudge(edited, run, key=run.key, created_at=NOW)
    assert [(one.case_id, one.direction) for one in contradicted(replay)] == [("no", "passed_no")]


def test_the_checks_on_steps_follow_the_judge_and_count_only_against_a_yes():
    wrapped = Repeated(ToolsCalled(["other"], name="wrapped"), 2, "2/2")
    checks = [ToolsCalled(["lookup"]), Contains("x"), rubric(fair), wrapped]
    checks.append(ToolsCalled(["search"], name="searched"))
    cases = [reviewed("yes", steps=SEARCH), reviewed("no", "rude", False, steps=SEARCH)]
    suite = suite_of(*checks, cases=cases, **SAMPLED)
    run = run_of(suite, None)
    assert [v.name for v in run.results[0].verdicts] == ["llm_rubric", "tools_called", "searched"]
    assert statuses(run) == [["pass", "fail", "pass"], ["fail", "fail", "pass"]]
    assert contradicted(run) == (
        Contradiction("yes", "tools_called", True, 0.0, checks[0].identity, on_the_steps=True),
    )
    assert suite_notes(suite) == (
        "no case is put to contains, wrapped: add a case that the target answers",
    )
    assert head_of(run, run).judge_agreement["now"]["agreed"] == 2  # the judge itself was right


def stored(case_id, good, *verdicts):
    review = {"assertion_id": CHECK_ID, "check": "quality", "good": good}
    return case(case_id, *verdicts, reviewed=review)


def runs(now, before):
    return parsed(document(*now, schema_version=23)), parsed(baseline(*before, schema_version=23))


def head_of(run, before, locale="en"):
    return headline(compare(run, before), run, before, locale=locale, declared=None)


@pytest.mark.parametrize(
    ("good", "score", "code", "counts"),
    [
        *[(True, 0.5, 0, (0, 0)), (True, 0.4, 1, (0, 1)), (True, None, 2, (0, 0))],
        *[(False, 0.0, 0, (0, 0)), (False, 0.5, 1, (1, 0)), (False, None, 2, (0, 0))],
    ],
)
def test_only_a_contradiction_gates_and_never_the_movement(good, score, code, counts):
    was = stored("r", good, 1.0 if good else 0.4)
    run, before = runs([case("a", 0.9), stored("r", good, score)], [case("a", 0.9), was])
    head = head_of(run, before)
    assert (exit_code(head), run_exit_code(run, declared=None), head.worse) == (code, code, False)
    assert (head.reviewed_passed_no, head.reviewed_failed_yes) == counts
    assert sum(head.counts.values()) == 1
    payload = compare_json(compare(run, before), head, baseline=before, full=True)
    assert [delta["reviewed"] for delta in payload["deltas"]] == [False, True]
    assert (payload["exit_code"], payload["output_version"]) == (code, 5)


def test_a_contradiction_outranks_no_answer_and_each_case_counts_once():
    both = stored("r", True, 0.1, verdict(0.0, "never", "b" * 16))
    run, before = runs([case("a", None), both], [case("a", 0.9)])
    head = head_of(run, before)
    assert (exit_code(head), head.reviewed_failed_yes, len(contradicted(run))) == (1, 1, 2)
    assert "unjudged" in head.unjudged_causes and "contradicted" not in head.unjudged_causes
    assert "A check failed 1 answer that a person approved: r." in head.sentence


def test_removing_a_reviewed_answer_needs_approval():
    run, before = runs([case("a", 0.9)], [case("a", 0.9), stored("r", True, 0.9)])
    assert head_of(run, before).unjudged_causes == ("dropped",)


def test_agreement_before_and_now():
    before = [stored(f"r{n}", True, 0.9) for n in range(10)]
    now = [stored(f"r{n}", True, 0.9 if n < 8 else 0.1) for n in range(10)]
    head = head_of(*runs([*now, stored("errored", False, None)], before))
    assert head.judge_agreement == {
        "before": {"agreed": 10, "judged": 10, "rate": 1.0, "interval": [0.722467, 1.0]},
        "now": {"agreed": 8, "judged": 10, "rate": 0.8, "interval": [0.490162, 0.943318]},
    }
    assert head.sentence.endswith(
        "The judge agrees with 8 of 10 reviewed answers (80%, 95% interval 49% to 94%). "
        "In the reference it agreed with 10 of 10 (100%, 95% interval 72% to 100%)."
    )
    assert head_of(*runs([case("a", 0.9)], [case("a", 0.9)])).judge_agreement is None


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=40))
def test_the_interval_ends_where_the_score_test_rejects(answers):
    cases = [stored(f"r{n}", good, float(passed)) for n, (good, passed) in enumerate(answers)]
    found = head_of(*runs(cases, cases)).judge_agreement["now"]
    rate = sum(good == passed for good, passed in answers) / len(answers)
    low, high = found["interval"]
    assert 0 <= low <= found["rate"] == round(rate, 6) <= high <= 1
    for end in (low, high):
        margin = 1.959964 * math.sqrt(end * (1 - end) / len(answers))
        assert abs(rate - end) == pytest.approx(margin, abs=1e-4)


SUITE = """
    import os

    from digline.core import JudgeReply, LlmRubric
    from digline.run import Case, Response, ReviewedAnswer, Suite


    def called(who):
        with open(os.environ.get("CALLS", os.devnull), "a", encoding="utf-8") as log:
            log.write(who + "\\n")


    def judge(prompt):
        called("judge")
        kind = prompt.endswith("kind") or "LENIENT" in os.environ
        return JudgeReply(0.9 if kind else 0.1, "as it reads")


    def target(case):
        called("target")
        return Response("kind", "Hello?")


    cases = [
        *(Case(f"c{n}") for n in range(3)),
        Case("yes", reviewed_answer=ReviewedAnswer("kind", "tone", True, "Hello?")),
        Case("no", reviewed_answer=ReviewedAnswer("rude", "tone", False, "Hello?")),
    ]
    checks = [LlmRubric("Be kind.", judge, 0.5, 0.1, name="tone")]
    suite = Suite("acme", "test", "support", checks, cases, samples=2, min_agreement="2/2")
"""
LENIENT = {"LENIENT": "1"}
SAID = "The judge passed 1 answer that a person rejected: no."
ROW = "an answer that a person rejected"


@pytest.fixture
def project(folder):
    folder.write("suite.py", SUITE)
    return folder


def calls_of(project, *flags, env=None):
    log = project.path.with_suffix(".calls")
    project.run(*flags, env={"CALLS": str(log)} | (env or {}))
    lines = log.read_text("utf-8").split()
    log.unlink()
    return lines.count("target"), lines.count("judge")


def test_with_no_baseline(project):
    done = project.digline("run", "--json", env=LENIENT)
    ran = json.loads(done.stdout)
    assert (ran["notes"], ran["output_version"]) == ([SAID], 5)
    assert SAID in done.stderr
    facts = project.json("explain", "--json", exits=1)["facts"]
    assert facts[0] == {"about": "run", "kind": "reviewed", "count": 1, "state": None} | {
        "contradictions": [{"case_id": "no", "check": "tone", "direction": "passed_no"}]
    }
    checks = [(f["kind"], f["case_id"], f["good"]) for f in facts if f["about"] == "check"]
    assert checks == [("contradicted", "no", False)]
    assert ROW in project.digline("explain", exits=1).stdout
    page = project.digline("report", exits=1).stdout
    assert SAID in page and "agrees with 1 of 2 reviewed answers" in page
    assert "The judge contradicts a review" in page and 'class="mark contradicted"' in page
    refusal = project.refused("promote", "--run", "latest")
    assert "ContradictedRunError" in refusal and "no (tone passed a rejected answer)" in refusal
    assert SAID in project.digline("try", "--worse", env=LENIENT, exits=1).stdout


def test_against_a_baseline(project):
    approved = project.run_and_promote()
    agreement = "agrees with 2 of 2 reviewed answers"
    assert agreement in project.digline("compare").stdout
    # The judge may have drifted though no file changed, so they are never carried over.
    assert calls_of(project, "--changed", env=LENIENT) == (0, 4)
    for command, *flags in (["compare"], ["compare", "--markdown"], ["explain"], ["report"]):
        text = project.digline(command, *flags, exits=1).stdout
        assert SAID in text and ROW in text and "agreed with 2 of 2" in text, command
    differing = project.json("diff", approved, "latest", "--json", "full")["checks"]
    assert {c["case_id"]: c["favours"] for c in differing if c["flipped"]} == {"no": "left"}
    project.digline("register", "--run", "latest", "--disposition", "rejected")
    [entry] = project.json("log", "--json")["register"]
    outcome = [entry["outcome"][key] for key in ("worse", "contradicted", "unpaired")]
    assert (entry["exit_code"], outcome) == (1, [False, 1, 0])
    assert "a reviewed answer contradicted" in project.digline("log").stdout

    rows = project.call("pytest", "--digline-suite", "suite.py", "-rf", exits=1).stdout
    assert "1 failed, 4 passed" in rows and "::no::tone" in rows and ROW in rows

    project.edit("suite.py", '"tone", False', '"tone", True')
    assert project.json("compare", "--json", exits=1)["unjudged_causes"] == ["stale"]
    assert "ContradictedRunError" in project.refused(
        "promote", "--run", project.run(), "--replacing", approved
    )


def test_fail_fast_judges_them_first_and_asks_none_again(project):
    project.digline("promote", "--run", project.run("--for-baseline"))
    assert calls_of(project, "--fail-fast") == (6, 10)
    assert calls_of(project, "--fail-fast", env=LENIENT) == (0, 4)
    head = project.json("compare", "--json", exits=1)
    assert head["stopped_early"] and head["reviewed_passed_no"] == 1
    assert "stopped_early" not in head["unjudged_causes"]


def test_a_suite_of_reviewed_answers_needs_no_target(project):
    project.edit("suite.py", "def target", "def unused")
    assert "has no `target`" in project.refused("run")
    project.edit("suite.py", "range(3)", "range(0)")
    project.run_and_promote()
    project.digline("compare")
    project.run(env=LENIENT)
    project.digline("compare", exits=1)
