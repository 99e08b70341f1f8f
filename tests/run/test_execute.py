import json
from dataclasses import dataclass, replace
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from digline.core import (
    Accuracy,
    Contains,
    JudgeReply,
    Message,
    Recall,
    RefusedError,
    Score,
    Usage,
    Verdict,
    run_from_json,
    run_to_json,
)
from digline.run import Calibration, Case, Response, default_mapper
from support.running import Custom, rubric, run_of, statuses, suite_of, yes

TWICE = {"samples": 2, "min_agreement": 0.5}


def stored(run):
    return json.loads(run_to_json(run))


def raising(error):
    def function(*arguments):
        raise error

    return function


def test_all_samples_are_drawn_before_each_check_sees_them_in_order():
    events = []

    def target(case):
        events.append(f"{case.id}{len(events) % 6}")
        return Response(events[-1])

    def note(check, inputs):
        events.append(f"{check.name}:{inputs.output}")
        return check._binary(True, "seen")

    run_of(
        suite_of(Custom(note, "x"), Custom(note, "y"), cases=[Case("a"), Case("b")], **TWICE),
        target,
    )
    assert " ".join(events) == "a0 a1 x:a0 x:a1 y:a0 y:a1 b0 b1 x:b0 x:b1 y:b0 y:b1"


def test_the_default_mapper():
    case = Case("a", {"v": 3}, expected="e", context=["c"], metadata={"k": 1})
    inputs = default_mapper(Response("o", "i", 0.5, 12, metadata={"m": 2}), case)
    assert list(vars(inputs).values()) == [
        *("o", "i", "e", ["c"], 0.5, 12),
        {"case": {"k": 1}, "response": {"m": 2}},
        *(None, {"v": 3}),
    ]
    assert inputs.metadata["case"] is not case.metadata


def test_suspended_and_calibration_cases_never_reach_the_target():
    known = Calibration("a known answer", "llm_rubric", 0.4, 0.8, "")
    cases = [Case("s", suspended="flaky", canary=True), Case("k", calibration=known)]
    cases.append(Case("both", suspended="later", calibration=known))
    check = rubric()
    run = run_of(suite_of(Contains("a"), check, cases=cases, **TWICE), raising(AssertionError))
    suspended, calibrated, both = run.results
    assert (suspended.suspended, suspended.canary, suspended.verdicts) == ("flaky", True, ())
    assert [(v.name, v.score.samples, v.judged) for v in calibrated.verdicts] == [
        ("llm_rubric", (0.75, 0.75), True)
    ]
    assert calibrated.calibration.assertion_id == check.identity
    assert (both.suspended, both.calibration) == ("later", None)
    assert run.usage.target.every_call_seen


def test_a_target_that_raises_errors_its_case_and_is_not_called_again_for_it():
    calls = []

    def target(case):
        calls.append(case.id)
        if len(calls) == 2:
            raise KeyError("x" * 600)
        return Response("yes")

    suite = suite_of(
        Contains("yes"), rubric(), cases=2, samples=3, min_agreement=1, record_responses=True
    )
    run = run_of(suite, target)
    assert calls == ["c0", "c0", "c1", "c1", "c1"]
    assert statuses(run) == [["error", "error"], ["pass", "pass"]]
    failed = run.results[0]
    assert (failed.error_kind, failed.responses) == ("raised", ())
    assert [verdict.judged for verdict in failed.verdicts] == [False, True]
    reason = failed.verdicts[0].reason
    assert ("KeyError" in reason, len(reason), reason[-1]) == (True, 501, "…")
    assert (run.usage.target.calls, run.usage.target.every_call_seen) == (4, False)


def test_a_mapper_that_raises():
    result = run_of(suite_of(), mapper=raising(ValueError("no field"))).results[0]
    assert result.error_kind == "raised"
    assert "mapper raised ValueError: no field" in result.verdicts[0].reason


@pytest.mark.parametrize(
    ("answer", "named"),
    [
        ("yes", "str"),
        (None, "NoneType"),
        (Response("yes", cost_usd=float("nan")), "nan"),
        (Response("yes", cost_usd=-1), "-1"),
        (Response("yes", cost_usd="0.1"), "'0.1'"),
        (Response("yes", cost_usd=1e308), "1e+308"),
        (Response("yes", cost_usd=10**5000), "ValueError"),
        (Response("yes", usage={"input_tokens": 1}), "dict"),
        (Response("yes", latency_ms=float("inf")), "recorded"),
        (Response(None), "NoneType"),
        (Response("yes", metadata={"tool_calls": [{"name": "search"}]}), "`tool`"),
        (Response("yes", metadata={"tool_calls": [{"tool": "t", "status": "fine"}]}), "fine"),
    ],
    ids=range(12),
)
def test_a_misshapen_answer_errors_only_its_case(answer, named):
    suite = suite_of(cases=3, record_responses=True)
    run = run_of(suite, lambda case: Response("yes", cost_usd=0.5) if case.id == "c1" else answer)
    assert statuses(run) == [["error"], ["pass"], ["error"]]
    assert run.results[0].error_kind == "shape"
    assert named in run.results[0].verdicts[0].reason
    assert stored(run)["usage"]["target"]["spent_usd"] == 0.5


def cyclic():
    loop = {}
    loop["again"] = loop
    return loop


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


class Incomparable:
    def __eq__(self, other):
        raise ValueError("ambiguous")


@pytest.mark.parametrize("fields", [{}, TWICE])
@pytest.mark.parametrize(
    "answer",
    [
        raising(ZeroDivisionError("oops")),
        raising(Unprintable()),
        lambda check, inputs: True,
        lambda check, inputs: check._graded(1, "ok", cyclic()),
        lambda check, inputs: check._graded(1, "ok", {"n": [10**5000]}),
        lambda check, inputs: check._graded(1, Unprintable()),
        lambda check, inputs: replace(check._graded(1, "ok"), score=Score("custom", 1, [1])),
    ],
)
def test_a_check_that_goes_wrong_errors_only_its_own_verdict(answer, fields):
    run = run_of(suite_of(Custom(answer), Contains("yes"), **fields))
    assert statuses(run) == statuses(run_from_json(run_to_json(run))) == [["error", "pass"]]


def test_samples_that_cannot_be_folded_error_their_verdict():
    check = Custom(lambda check, inputs: check._graded(1, "ok", {"vector": Incomparable()}))
    assert statuses(run_of(suite_of(check, Contains("yes"), **TWICE))) == [["error", "pass"]]


VALUES = st.recursive(
    st.none()
    | st.floats()
    | st.integers()
    | st.binary()
    | st.decimals()
    | st.text(st.characters()),
    lambda inner: (
        st.lists(inner) | st.dictionaries(st.text(st.characters()) | st.integers(), inner)
    ),
    max_leaves=5,
)


@given(output=VALUES, cost=VALUES, prompt=VALUES, metadata=VALUES, reason=VALUES)
def test_no_value_loses_a_run(output, cost, prompt, metadata, reason):
    check = Custom(lambda check, inputs: check._graded(1, reason, {"value": metadata}))
    answers = {
        "c0": Response(
            output, prompt, metadata={"tool_calls": [{"tool": "t", "arguments": metadata}]}
        ),
        "c1": Response("yes", cost_usd=cost, latency_ms=cost, usage=metadata),
        "c2": Response("yes"),
    }
    suite = suite_of(check, Contains("yes"), cases=3, record_responses=True)
    run = run_of(suite, lambda case: answers[case.id])
    assert stored(run)["results"][2]["verdicts"][1]["status"] == "pass"


def test_a_verdict_under_another_name_or_id_is_marked():
    def verdict(name, identity, **metadata):
        return Verdict(Score(name, 1, metadata), 0.5, "pass", "ok", assertion_id=identity)

    checks = (
        Custom(lambda check, inputs: verdict("other", check.identity), "a"),
        Custom(lambda check, inputs: verdict("b", "elsewhere"), "b"),
        Custom(lambda check, inputs: verdict("c", check.identity, misnamed=True, kept=1), "c"),
    )
    verdicts = run_of(suite_of(*checks)).results[0].verdicts
    assert [(v.name, v.assertion_id, v.status, v.score.metadata) for v in verdicts] == [
        ("a", checks[0].identity, "error", {"misnamed": True}),
        ("b", "elsewhere", "error", {"unreconciled": True}),
        ("c", checks[2].identity, "pass", {"kept": 1}),
        ("b", checks[1].identity, "error", {"unreconciled": True}),
    ]


def test_a_judge_that_keeps_count_in_a_field_does_not_move_its_id():
    @dataclass
    class Counting:
        asked: int = 0

        def __call__(self, prompt):
            self.asked += 1
            return JudgeReply(1, "fine")

    assert statuses(run_of(suite_of(rubric(Counting()), cases=2))) == [["pass"], ["pass"]]


def test_recording():
    calls = [{"tool": "find", "arguments": {"q": "é", "n": 1 / 3}, "result": 7}, {"tool": None}]
    answers = {
        "text": Response("a\ud800", "q", Decimal("0.25"), 12, Usage(1, 2), {"tool_calls": calls}),
        "structured": Response({"b": (1,), "a": "é"}, metadata={"model": "m"}),
        "conversation": Response([Message("user", "hi")], metadata={"tool_calls": []}),
        "longest": Response("x" * 65_536),
        "oversize": Response("x", "x" * 65_537, 0.5),
    }
    suite = suite_of(cases=map(Case, answers), record_responses=True)
    run = run_of(suite, lambda case: answers[case.id])
    assert [case["responses"][0] for case in stored(run)["results"]] == [
        {
            **{"output": "a\\ud800", "kind": "text", "input": "q", "cost_usd": 0.25},
            **{"latency_ms": 12, "usage": {"input_tokens": 1, "output_tokens": 2}},
            "tool_calls": [
                {"tool": "find", "arguments": '{"n":0.333333,"q":"é"}', "result": "7"},
                {"tool_absence": "not_reported"},
            ],
        },
        {"output": '{"a":"é","b":[1]}', "kind": "structured"},
        {"output": '[{"content":"hi","role":"user"}]', "kind": "conversation", "tool_calls": []},
        {"output": "x" * 65_536, "kind": "text"},
        {"oversize": True, "cost_usd": 0.5},
    ]


def test_aggregates_by_group_with_the_interval_of_their_samples():
    answers = {"a": iter(["yes", "yes"]), "b": iter(["yes", "no"]), "k": iter(["no", "no"])}
    cases = [Case(name, label="positive", group=name) for name in "ab"] + [Case("k", canary=True)]
    suite = suite_of(
        cases=cases, run_assertions=[Recall("contains", 0.5, 0, by_group=True)], **TWICE
    )
    run = run_of(suite, lambda case: Response(next(answers[case.id])))
    assert [(v.name, v.score.score, v.score.samples) for v in run.aggregate] == [
        ("recall", 0.5, (1, 0.5)),
        ("recall[group=a]", 1, (1, 1)),
        ("recall[group=b]", 0, (1, 0)),
    ]
    assert run.aggregate[0].score.metadata["canary_excluded"] == 1


def test_an_aggregate_that_raises_does_not_lose_the_run():
    class Broken(Accuracy):
        __call__ = raising(KeyError("n"))

    suite = suite_of(cases=[Case("a", label="positive")], run_assertions=[Broken("contains", 1, 0)])
    run = run_of(suite)
    assert (statuses(run), run.aggregate[0].status) == ([["pass"]], "error")


class System:
    def __init__(self, **members):
        vars(self).update(members)

    def __call__(self, argument):
        self.asked = True
        return yes(argument) if isinstance(argument, Case) else JudgeReply(1, "fine")


@pytest.mark.parametrize(
    ("members", "named"),
    [
        ({"config": {"model": "m"}}, "provider"),
        ({"config": ["m"]}, "mapping"),
        ({"config": {"provider": "p", "model": "m", "stop": ["x"]}}, "'stop'"),
        ({"config": {"provider": "p", "model": "m", "top_p": float("nan")}}, "'top_p'"),
        ({"price_digest": "ABCDEF0123456789"}, "price_digest"),
        ({"preflight": raising(RefusedError("not ready"))}, "not ready"),
    ],
)
def test_a_target_is_refused_before_it_is_called(members, named):
    target = System(**members)
    with pytest.raises(RefusedError, match=named):
        run_of(suite_of(), target)
    assert not hasattr(target, "asked")


def test_a_judge_that_is_not_ready_stops_the_run_before_the_target_is_paid():
    target = System()
    with pytest.raises(RefusedError, match="no price"):
        run_of(suite_of(rubric(System(preflight=raising(RefusedError("no price"))))), target)
    assert not hasattr(target, "asked")


def test_the_config_is_read_again_after_the_last_case_and_a_broken_one_loses_nothing():
    class Target(System):
        def __call__(self, case):
            self.config = self.config | {"resolved_model": self.answers_as}
            return yes(case)

    declared = {"provider": "p", "model": "m"}
    run = run_of(suite_of(), Target(config=declared, answers_as="m-2"))
    assert run.target_config.values == declared | {"resolved_model": "m-2"}
    assert (
        run_of(suite_of(), Target(config=declared, answers_as=[])).target_config.values == declared
    )


def test_judges_record_what_they_agree_on():
    def config(*models):
        judges = [
            System(config={"provider": "p", "model": m, "seed": n}) for n, m in enumerate(models)
        ]
        checks = [rubric(judge, name=f"r{n}") for n, judge in enumerate(judges)]
        return stored(run_of(suite_of(rubric(), *checks)))["judge_config"]

    assert config() == {}
    assert config("m", "m") == {"identities": ["p/m"], "values": {"provider": "p", "model": "m"}}
    assert config("n", "m") == {"identities": ["p/m", "p/n"]}
