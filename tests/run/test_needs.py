"""What checks need: a refusal before the first call, and the question for a judge."""

import socket
from dataclasses import replace
from types import SimpleNamespace

import pytest

from digline.core import (
    ClaimReply,
    CostBudget,
    Equals,
    Faithfulness,
    FromAutoevals,
    JudgeReply,
    Levenshtein,
    RefusedError,
    Repeated,
    ToolsCalled,
)
from digline.run import Case, Response, RunStopped, default_mapper
from digline.run.engine.preflight import refuse_unmet_needs
from digline.targets import HttpTarget
from digline_openai import OpenAITarget
from support.running import Custom, rubric, run_of, statuses, suite_of


class Cites(Custom):
    NEEDS = ("context",)


@pytest.mark.parametrize(
    ("check", "need"),
    [
        (Equals(), "expected"),
        (Repeated(Levenshtein(), 2, 1), "expected"),
    ],
)
def test_a_check_that_no_running_case_can_serve_is_refused_before_any_call(check, need):
    calls = []
    cases = [Case("a"), Case("b", expected="yes", context=["fact"], suspended="flaky")]
    with pytest.raises(RefusedError, match=f"{check.name!r} needs `{need}`"):
        run_of(suite_of(check, cases=cases), calls.append)
    assert calls == []


@pytest.mark.parametrize(
    "check", [Faithfulness(lambda prompt: ClaimReply(1, 1, "all"), 0.5, 0), Cites(None)]
)
def test_a_context_must_come_from_a_running_case_if_the_target_never_reports_one(check):
    calls = []

    def target(case):
        calls.append(case.id)
        return Response("yes")

    target.never_reports = {"context": "the target reports none"}
    cases = [Case("a"), Case("b", context=["fact"], suspended="flaky")]
    with pytest.raises(RefusedError, match=f"{check.name!r} needs `context`"):
        run_of(suite_of(check, cases=cases), target)
    assert calls == []
    run_of(suite_of(check, cases=[Case("a", context=["fact"])]), target)
    assert calls == ["a"]


def test_a_provider_target_reports_no_context(tmp_path):
    (tmp_path / "prompt.txt").write_text("Hello", "utf-8")
    target = OpenAITarget(tmp_path / "prompt.txt", "gpt-5-mini", max_tokens=9)
    with pytest.raises(RefusedError, match="Give the cases a `context`"):
        refuse_unmet_needs(suite_of(Cites(None)), target)


def test_a_run_stops_early_if_a_function_reports_no_context_either():
    suite, calls = suite_of(Faithfulness(lambda _: ClaimReply(1, 1, "all"), 0.5, 0), cases=50), []
    with pytest.raises(RunStopped, match="'faithfulness' needs `context`"):
        run_of(suite, lambda case: calls.append(case) or Response("yes"))
    assert len(calls) == 10
    run = run_of(suite, lambda case: Response("yes", context=["fact"] if case.id == "c3" else None))
    assert statuses(run).count(["error"]) == 49


def test_the_command_refuses_it_too(cli, folder, project):
    folder.edit("suite.py", "import Accuracy,", "import Equals, Accuracy,")
    folder.edit("suite.py", '[Contains("yes"),', '[Equals(), Contains("yes"),')
    assert "'equals' needs `expected`" in cli("run", exits=64).err
    assert not project.calls()


def test_one_case_or_a_mapper_that_has_it_is_enough():
    some = suite_of(Equals(), cases=[Case("a"), Case("b", expected="yes")])
    assert statuses(run_of(some)) == [["error"], ["pass"]]

    def mapper(response, case):
        return replace(default_mapper(response, case), expected="yes")

    assert statuses(run_of(suite_of(Equals()), mapper=mapper)) == [["pass"]]


@pytest.mark.parametrize(
    ("check", "path"),
    [
        (CostBudget(1, 0), "cost_path"),
        (ToolsCalled([]), "tool_calls_path"),
        (Cites(None), "context_path"),
    ],
)
def test_a_check_of_what_an_http_target_never_reports_is_refused(check, path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        with pytest.raises(RefusedError, match=f"Set its `{path}`"):
            run_of(suite_of(check), HttpTarget(url, body={}, output_path="answer", timeout=1))


@pytest.mark.parametrize(("reported", "shown"), [(None, "È aperto?"), ("Own", "Own"), ("", None)])
def test_judges_and_scorers_get_the_cases_question_if_the_target_reports_none(reported, shown):
    def scorer(output, expected, input=None):
        return SimpleNamespace(name="s", score=1, metadata={"input": input})

    judged = Repeated(rubric(lambda prompt: JudgeReply(1, prompt)), 2, 1)
    plain = Custom(lambda check, inputs: check._graded(1, "ok", {"input": inputs.input}))
    case = Case("a", {"question": "È aperto?", "answer": "Sì"})
    suite = suite_of(judged, FromAutoevals(scorer, 0.5, 0), plain, cases=[case])
    first, second, third = run_of(suite, lambda case: Response("yes", reported)).results[0].verdicts
    block = f"Input:\n{shown}\n\n" if shown else ""
    assert first.reason.endswith(f"Be kind.\n\n{block}Output to judge:\nyes")
    assert (second.score.metadata, third.score.metadata) == ({"input": shown}, {"input": reported})
