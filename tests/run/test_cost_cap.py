import threading

import pytest

from digline.core import CallTotals, JudgeReply, RefusedError, Repeated, Usage, run_to_json
from digline.run import (
    CostCeilingReached,
    Response,
    RunStopped,
    execute,
    record_judge_call,
    record_judge_raised,
)
from support.repository import Repository
from support.running import NOW, Custom, rubric, run_of, suite_of


def paid(cost, calls=None):
    def target(case):
        if calls is not None:
            calls.append(case.id)
        return Response("yes", cost_usd=cost)

    return target


def reporting(prompt):
    record_judge_call(Usage(3, 1), 0.25)
    return JudgeReply(1, "fine")


reporting.priced = True


class Counting:
    """A judge that only keeps running totals."""

    def __init__(self, inner=None):
        self.config = {"provider": "p", "model": "m"}
        self.calls, self.raised_calls, self.spent_usd = 100, 7, 8.0
        self.tokens = Usage(50, 50, thinking_tokens=5)
        self.lock, self.inner = threading.Lock(), inner

    def __call__(self, prompt):
        with self.lock:
            self.spent_usd += 0.25
            self.tokens += Usage(3, 1, thinking_tokens=1)
            self.calls += 1
        return self.inner(prompt) if self.inner else JudgeReply(1, "fine")


def test_the_targets_line():
    answers = {
        "c0": Response("yes", cost_usd=0.5, usage=Usage(1, 2, 3, 4, thinking_tokens=1)),
        "c1": Response("yes", cost_usd=0.25, usage=Usage(10, 20)),
        "c2": Response("yes"),
    }
    usage = run_of(suite_of(cases=3), lambda case: answers[case.id]).usage
    assert usage.target == CallTotals(3, 2, Usage(11, 22, 3, 4), 0.75, True, False)
    assert usage.judge == CallTotals(every_call_seen=True, every_cost_known=True)


@pytest.mark.parametrize("jobs", [1, 8])
@pytest.mark.parametrize("inner", [None, reporting])
def test_counters_are_billed_by_their_growth_and_once(jobs, inner):
    judge = Counting(inner)
    suite = suite_of(Repeated(rubric(judge), 2, 1), rubric(judge, name="again"), cases=20)
    expected = CallTotals(60, 60, Usage(180, 60, thinking_tokens=60), 15.0, True, True)
    assert run_of(suite, jobs=jobs).usage.judge == expected


@pytest.mark.parametrize("options", [{}, {"jobs": 8}, {"timeout": 60}])
def test_reported_calls_are_billed_from_any_thread_or_coroutine(options):
    async def judge(prompt):
        return reporting(prompt)

    judge.priced = True
    suite = suite_of(rubric(judge), rubric(reporting, name="plain"), cases=10)
    assert run_of(suite, **options).usage.judge == CallTotals(
        20, 20, Usage(60, 20), 5.0, True, True
    )


def test_a_plain_judge_leaves_the_flags_unknown_unless_they_are_false():
    def failing(prompt):
        record_judge_raised()
        raise OSError

    assert run_of(suite_of(rubric())).usage.judge == CallTotals()
    assert run_of(suite_of(rubric(failing))).usage.judge == CallTotals(every_call_seen=False)


def test_no_call_starts_once_the_cap_is_reached():
    calls = []
    with pytest.raises(RunStopped, match=r"0\.800000 USD spent, 2 of 5 cases done"):
        run_of(suite_of(cases=5, samples=3, min_agreement=1), paid(0.1, calls), max_cost=0.8)
    assert len(calls) == 8


@pytest.mark.parametrize("judge", [reporting, Counting()])
def test_judges_count_towards_the_cap(judge):
    with pytest.raises(RunStopped, match=r"1\.000000 USD spent, 2 of 5"):
        run_of(suite_of(rubric(judge), cases=5), paid(0.25), max_cost=1)


def test_calls_in_flight_bound_the_overshoot():
    calls = []
    with pytest.raises(RunStopped):
        run_of(suite_of(cases=200), paid(1, calls), max_cost=20, jobs=4)
    assert 20 <= len(calls) <= 23


def test_a_run_whose_last_call_reaches_the_cap_is_complete():
    assert run_of(suite_of(cases=4), paid(0.25), max_cost=1).usage.target.spent_usd == 1


def test_a_cap_that_cannot_be_enforced_is_refused_before_any_call():
    calls = []
    unpriced = paid(1, calls)
    unpriced.priced = False
    with pytest.raises(RefusedError, match="reports no cost"):
        run_of(suite_of(), unpriced, max_cost=1)
    with pytest.raises(RefusedError, match="the judge of 'llm_rubric'"):
        run_of(suite_of(rubric()), paid(1, calls), max_cost=1)
    assert calls == []


def test_a_function_that_turns_out_to_report_no_cost_is_stopped_at_once():
    calls = []
    with pytest.raises(RunStopped, match="reported no cost"):
        run_of(suite_of(cases=5), paid(None, calls), max_cost=1)
    assert calls == ["c0"]


KEY = "sk-live-0123456789abcdef"


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        (f"bad key {KEY}!", "bad key ***!"),
        ("x" * 460 + KEY, "x***"),
        ("sent hunter2", "sent ***"),
        ("cannot open postgres://app:p@ss@db:5432/x", "postgres://app:***@db:5432/x"),
        ("true at https://example.org:8080/a@b", "true at https://example.org:8080/a@b"),
    ],
)
def test_credentials_are_masked_in_reasons(monkeypatch, said, kept):
    monkeypatch.setenv("ACME_API_KEY", KEY + "\n")
    monkeypatch.setenv("USE_TOKEN", "true")

    def target(case):
        if case.id == "c0":
            raise OSError(said)
        return Response("yes")

    target.secrets = lambda: ("hunter2",)
    run = run_of(suite_of(rubric(lambda prompt: JudgeReply(1, said)), cases=2), target)
    assert all(case.verdicts[0].reason.endswith(kept) for case in run.results)


def test_credentials_are_masked_in_answers_and_metadata_but_ordinary_words_are_not(monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", KEY)
    monkeypatch.setenv("DB_PASSWORD", "password")
    check = Custom(lambda check, inputs: check._graded(1, "ok", {"saw": [inputs.output]}))
    suite = suite_of(check, record_responses=True)
    run = run_of(suite, lambda case: Response(f"reset your password, {KEY}"))
    assert KEY not in run_to_json(run)
    assert run.results[0].responses[0].output == "reset your password, ***"


def test_max_cost_is_an_argument_of_execute():
    def execute_for(cost, max_cost):
        return execute(suite_of(cases=5), paid(cost), created_at=NOW, max_cost=max_cost)

    assert len(execute_for(1.0, 10).results) == 5
    with pytest.raises(CostCeilingReached, match="2 of 5 cases done"):
        execute_for(1.0, 2)
    with pytest.raises(RunStopped, match="reported no cost") as stop:
        execute_for(None, 2)
    assert not isinstance(stop.value, CostCeilingReached)
    for bad in (0, -1, True, float("nan"), float("inf")):
        with pytest.raises(RefusedError, match="max_cost must be"):
            execute_for(1.0, bad)


def test_the_advice_after_a_call_without_a_cost_finishes_the_run(tmp_path):
    repo = Repository.create(tmp_path / "project")
    repo.edit("suite.py", "suite = Suite(", "judge.priced = True\nsuite = Suite(")
    message = repo.digline("run", "--max-cost", "5", exits=2).stderr
    assert "reported no cost" in message and "higher" not in message
    command = message.partition("To go on without a cap: `digline ")[2].partition("`")[0]
    assert len(repo.document(repo.digline(*command.split()).stdout.strip())["results"]) == 4
