import asyncio
import contextvars
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from digline.core import (
    ALL_KINDS,
    ClaimJudge,
    ClaimReply,
    EvaluatorInputs,
    Faithfulness,
    FromAutoevals,
    FromCase,
    Judge,
    JudgeAbstained,
    JudgeReply,
    LlmRubric,
    Message,
    RefusedError,
    Repeated,
)
from digline.core.awaiting import awaited
from digline.core.judge import judge_caller, question_in
from digline.run import Calibration, Case, Response, rejudge
from support.running import NOW, run_of, statuses, suite_of

GROUNDED = EvaluatorInputs("answer", context=["fact"])


def echo(prompt):
    return JudgeReply(1.0, prompt)


def raising(error):
    def judge(*_):
        raise error

    return judge


@given(st.floats(0, 1), st.floats(0, 1))
def test_a_rubric_holds_the_judges_score_to_the_threshold_at_six_decimals(score, threshold):
    verdict = LlmRubric("r", lambda _: JudgeReply(score, "why"), threshold, 0)(GROUNDED)
    assert (verdict.score.score, verdict.reason) == (float(f"{score:.6f}"), "why")
    assert verdict.passed == (f"{abs(score):.6f}" >= f"{abs(threshold):.6f}")


@given(st.integers(0, 9), st.integers(0, 9))
def test_faithfulness_is_the_share_of_supported_claims(supported, unsupported):
    total = supported + unsupported
    verdict = Faithfulness(lambda _: ClaimReply(supported, total, "why"), 0.5, 0)(GROUNDED)
    if total == 0:
        assert verdict.status == "error"
    else:
        assert verdict.score.score == pytest.approx(supported / total, abs=5e-7)
        assert verdict.passed == (supported >= unsupported)
        assert verdict.score.metadata == {"claims_total": total, "claims_supported": supported}


@pytest.mark.parametrize(
    ("inputs", "rest"),
    [
        (EvaluatorInputs(" a\n", "", "hidden", [""]), "Output to judge:\n a\n"),
        (
            EvaluatorInputs("a", "q", context=["one", "two"]),
            "Context:\none\ntwo\n\nInput:\nq\n\nOutput to judge:\na",
        ),
        (
            EvaluatorInputs([Message("user", "hi"), Message("assistant", "yes")]),
            "Output to judge:\nuser: hi\nassistant: yes",
        ),
        (EvaluatorInputs("a", context="one"), "Context:\none\n\nOutput to judge:\na"),
        (EvaluatorInputs({"città": (1,)}), 'Output to judge:\n{"città": [1]}'),
    ],
)
def test_the_rubric_prompt_to_the_byte(inputs, rest):
    verdict = LlmRubric("Polite?", echo, 0.5, 0, accepts=ALL_KINDS)(inputs)
    assert verdict.reason == "Rubric:\nPolite?\n\n" + rest


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ('{"n":1,  "q": "Open?"}', '{"n":1,  "q": "Open?"}'),
        (r"C:\new \u00e8", r"C:\new \u00e8"),
        (r'{"q": "\u00c8 \"aperto\"?\nC:\\new"}', '{"q": "È "aperto"?\nC:\\new"}'),
        (r'["\ud83d\ude00 \ud83d"]', '["😀 \\ud83d"]'),
        ({"q": "È\naperto?"}, '{"q": "È\naperto?"}'),
        ([Message("user", "È?")], "user: È?"),
        ([{"role": "user", "content": "È?"}], "user: È?"),
    ],
)
def test_a_judge_reads_the_question_as_a_person_would(given, shown):
    prompt = LlmRubric("r", echo, 0.5, 0)(EvaluatorInputs("a", given)).reason
    assert prompt == f"Rubric:\nr\n\nInput:\n{shown}\n\nOutput to judge:\na"


@pytest.mark.parametrize(
    ("variables", "question"),
    [
        ({"Question": "Open?", "answer": "Yes", "tier": 2}, "Open?"),
        ({"ticket": "Late", "Best Answer": "Sorry", "note": None, "n": float("nan")}, "Late"),
        ({"text": "Hi", "target_language": "it", "gold": "Ciao"}, "text: Hi\ntarget_language: it"),
        ({"expected_tool": "search", "question": ""}, None),
        ({"body": "Hi", "__expected1": "a", "assert": [{}], "assert_contains": "b"}, "Hi"),
    ],
)
def test_the_question_among_a_cases_variables_never_includes_the_answer(variables, question):
    assert question_in(variables) == question


def test_the_faithfulness_instruction_holds_no_label():
    prompt = Faithfulness(lambda prompt: ClaimReply(1, 1, prompt), 0.5, 0)(GROUNDED).reason
    instruction, rest = prompt.split("\n\nContext:\n")
    assert rest == "fact\n\nOutput to judge:\nanswer"
    assert ":" not in instruction


@pytest.mark.parametrize(
    ("judge", "reason"),
    [
        (raising(JudgeAbstained("not my language")), "the judge declined: not my language"),
        (raising(TimeoutError("slow")), "the judge raised TimeoutError: slow"),
        (lambda _: 0.9, "the judge returned float, not a JudgeReply"),
        (lambda _: ClaimReply(1, 1, "why"), "the judge returned ClaimReply, not a JudgeReply"),
        (lambda _: JudgeReply(7, "why"), "the judge raised ValueError"),
        (lambda _: JudgeReply(float("nan"), "why"), "the judge raised ValueError"),
        (lambda _: JudgeReply(1, ""), "the judge raised ValueError"),
        (lambda _: ClaimReply(2, 1, "why"), "the judge raised ValueError"),
    ],
)
def test_a_judge_without_an_answer_gives_an_error_not_a_zero(judge, reason):
    verdict = LlmRubric("r", judge, 0.5, 0)(GROUNDED)
    assert (verdict.status, verdict.score.score) == ("error", None)
    assert verdict.reason.startswith(reason)


@pytest.mark.parametrize(
    "inputs",
    [EvaluatorInputs("a"), EvaluatorInputs("a", context=[1]), EvaluatorInputs({}, context=["a"])],
)
def test_a_judge_is_not_paid_for_what_cannot_be_judged(inputs):
    prompts = []
    assert Faithfulness(prompts.append, 0.5, 0)(inputs).status == "error"
    assert prompts == []


def test_the_caller_in_the_context_stands_between_check_and_judge():
    context = contextvars.copy_context()
    context.run(judge_caller.set, lambda judge, prompt: judge("replaced"))
    check = LlmRubric("r", echo, 0.5, 0)
    assert context.run(check, GROUNDED).reason == "replaced"
    assert check(GROUNDED).reason.startswith("Rubric:")


def test_async_judges_share_one_loop_from_any_thread_or_loop():
    loops = set()

    async def judge(_):
        loops.add(asyncio.get_running_loop())
        await asyncio.sleep(0)
        return JudgeReply(0.75, "why")

    check = LlmRubric("r", judge, 0.5, 0)

    async def inside_a_loop():
        return check(GROUNDED)

    with ThreadPoolExecutor(4) as pool:
        verdicts = [*pool.map(check, [GROUNDED] * 8), asyncio.run(inside_a_loop())]
    assert [verdict.score.score for verdict in verdicts] == [0.75] * 9
    assert len(loops) == 1
    assert awaited(inside_a_loop()).score.score == 0.75


@pytest.mark.parametrize("error", [KeyError("k"), SystemExit(3)])
def test_what_a_coroutine_raises_reaches_its_caller_and_spares_the_loop(error):
    async def failing():
        raise error

    with pytest.raises(type(error)):
        awaited(failing())
    assert awaited(asyncio.sleep(0, "alive")) == "alive"


def scored(score, metadata=None):
    return SimpleNamespace(name="overlap", score=score, metadata=metadata)


def test_an_autoevals_scorer_is_given_the_output_and_the_expected_value():
    check = FromAutoevals(lambda *given: scored(2 / 3, {"given": given}), 0.5, 0)
    score = check(EvaluatorInputs("a", expected="b")).score
    assert (score.name, score.score, score.metadata) == (
        "autoevals",
        0.666667,
        {"given": ("a", "b")},
    )


def test_a_scorer_is_given_the_question_and_the_context_if_it_takes_them():
    def everything(output, expected=None, **given):
        return scored(1, given)

    def question_only(output, expected, input=None):
        return scored(1, {"input": input})

    def given(scorer):
        inputs = EvaluatorInputs("a", r'{"q": "\u00e8"}', context=("fact",))
        return FromAutoevals(scorer, 0.5, 0)(inputs).score.metadata

    assert given(everything) == {"input": '{"q": "è"}', "context": ["fact"]}
    assert given(question_only) == {"input": '{"q": "è"}'}
    assert given(partial(question_only, input="fixed")) == {"input": "fixed"}


@pytest.mark.parametrize(
    "scorer", [raising(OSError()), lambda *_: scored(None), lambda *_: scored(1.5)]
)
def test_a_scorer_without_a_score_gives_an_error(scorer):
    assert FromAutoevals(scorer, 0.5, 0)(GROUNDED).status == "error"


def test_any_callable_is_an_instance_of_the_judge_types():
    assert all(isinstance(len, kind) and not isinstance("", kind) for kind in (Judge, ClaimJudge))


def prompts_of(run):
    return [verdict.reason for case in run.results for verdict in case.verdicts]


def test_the_judge_sees_the_reference_and_the_calls_alike_live_and_in_a_replay():
    calls = [
        {"tool": "find", "arguments": {"q": "caffè", "n": 2}, "result": "2 hits"},
        {"tool": "refund", "arguments": '{"to": "\\u00e8"}', "status": "error"},
    ]
    check = LlmRubric("r", echo, 0.5, 0, reference=FromCase("expected"), show_tool_calls=True)
    cases = [Case("a", expected="Lisbon"), Case("b", expected={"city": "Évora"})]
    suite = suite_of(check, cases=cases, record_responses=True)
    run = run_of(
        suite, lambda c: Response("o", "q", metadata={"tool_calls": calls * (c.id == "a")})
    )
    assert prompts_of(run) == [
        "Rubric:\nr\n\nInput:\nq\n\nReference answer:\nLisbon\n\nTool calls:\n"
        '1. find({"n":2,"q":"caffè"}) -> 2 hits\n2. refund({"to": "è"}) failed\n\n'
        "Output to judge:\no",
        'Rubric:\nr\n\nInput:\nq\n\nReference answer:\n{"city": "Évora"}\n\nTool calls:\nnone\n\n'
        "Output to judge:\no",
    ]
    assert prompts_of(rejudge(suite, run, key=run.key, created_at=NOW)) == prompts_of(run)


@pytest.mark.parametrize("response", [{}, {"tool_calls": [3]}, {"tool_calls": "find"}])
def test_calls_that_cannot_be_shown_are_an_error_and_the_judge_is_not_asked(response):
    check = LlmRubric("r", raising(SystemExit), 0.5, 0, show_tool_calls=True)
    assert check(EvaluatorInputs("o", metadata={"response": response})).status == "error"


def test_a_calibration_case_has_made_no_calls():
    check = LlmRubric("r", echo, 0.5, 0, show_tool_calls=True)
    case = Case("a", calibration=Calibration("o", "llm_rubric", 0.1, 0.9, ""))
    run = run_of(suite_of(check, cases=[case], samples=2, min_agreement=1))
    assert "Tool calls:\nnone" in prompts_of(run)[0]


def test_the_new_arguments_enter_an_id_only_when_used():
    plain = LlmRubric("r", echo, 0.5, 0)
    assert (plain.identity, Repeated(plain, 2, 1).identity) == (
        "e7ef16936f0303b5",
        "e0411c5fb49008b5",
    )
    used = [replace(plain, reference="a"), replace(plain, show_tool_calls=True), plain]
    assert len({each.identity for check in used for each in (check, Repeated(check, 2, 1))}) == 6
    with pytest.raises(RefusedError, match="FromCase"):
        replace(plain, reference=True)


@pytest.mark.parametrize(
    "retrieved",
    [
        "fact",
        ["fact"],
        iter(["fact"]),
        SimpleNamespace(page_content="fact", metadata={"source": "a.pdf"}),
        [(SimpleNamespace(page_content="fact"), 0.93)],
        [SimpleNamespace(text="fact", score=0.9)],
        [{"id": 7, "content": "fact"}],
    ],
)
def test_a_passage_is_text_or_a_retrievers_document(retrieved):
    assert Response("o", context=retrieved).context == ("fact",)


def test_a_record_is_a_passage_as_json_and_anything_else_is_refused():
    assert Response("o", context=[{"città": 1}]).context == ('{"città": 1}',)
    with pytest.raises(TypeError, match="of type int"):
        Response("o", context=[3])


def test_what_was_retrieved_stands_in_for_the_cases_context_also_in_a_replay():
    retrieved = {"some": ["found", "too"], "nothing": [], "unreported": None}
    faithful = Faithfulness(lambda prompt: ClaimReply(1, 1, prompt), 0.5, 0)
    cases = [Case(name, context=["ideal"]) for name in retrieved]
    suite = suite_of(faithful, LlmRubric("r", echo, 0.5, 0), cases=cases, record_responses=True)
    run = run_of(suite, lambda case: Response("o", context=retrieved[case.id]))
    assert statuses(run) == [["pass", "pass"], ["error", "pass"], ["pass", "pass"]]
    shown = [prompt.partition("Context:\n")[2].partition("\n\n")[0] for prompt in prompts_of(run)]
    assert shown == ["found\ntoo", "found\ntoo", "", "", "ideal", "ideal"]
    assert prompts_of(rejudge(suite, run, key=run.key, created_at=NOW)) == prompts_of(run)


def test_a_replay_is_refused_without_the_context_that_a_check_needs():
    faithful = suite_of(Faithfulness(lambda _: ClaimReply(1, 1, "all"), 0.5, 0))
    for context, says in [(None, "recorded none"), (["a" * 40_000] * 2, "too long to record")]:
        run = run_of(suite_of(record_responses=True), lambda _, c=context: Response("o", context=c))
        with pytest.raises(RefusedError, match=says):
            rejudge(faithful, run, key=run.key, created_at=NOW)
