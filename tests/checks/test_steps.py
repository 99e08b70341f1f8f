from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from digline.core import (
    Before,
    EvaluatorInputs,
    FromCase,
    MaxSteps,
    Never,
    RefusedError,
    Repeated,
    Subsequence,
    ToolCalledWith,
    ToolsCalled,
)
from digline.run import Case, ReplayError, Response, rejudge
from support.running import NOW, run_of, statuses, suite_of

MODEL = {"actor": "model"}
BY_NAMES = [Subsequence(["a"]), Before("a", "b"), Never("c")]
CHECKS = [*BY_NAMES, MaxSteps(9, "model"), MaxSteps(9, "tool")]


def tool(name, **keys):
    return {"actor": "tool", "tool": name, **keys}


def verdict(check, **reported):
    return check(EvaluatorInputs(None, metadata={"response": reported}))


@pytest.mark.parametrize(
    ("check", "identity"),
    [
        (Subsequence(["search", "answer"]), "367b9dbe8c797b8e"),
        (Before("search", "answer"), "524c139342d48215"),
        (Never("delete"), "c997b0359134fbb1"),
        (MaxSteps(6, "model"), "b83ba22bd4f62ef2"),
    ],
)
def test_the_ids_are_those_of_digline_1(check, identity):
    assert check.identity == identity


def in_order(called):
    rest = iter(called)
    return all(name in rest for name in "aba")


@given(st.lists(st.sampled_from(["a", "b", "c", None]), max_size=5))
def test_a_verdict_is_what_every_naming_of_the_calls_gives(called):
    namings = list(product(*([name] if name else "abc" for name in called)))
    rules = [
        (Subsequence(["a", "b", "a"]), in_order),
        (Before("a", "b"), lambda names: "b" not in "".join(names).partition("a")[0]),
        (Never("c"), lambda names: "c" not in names),
    ]
    for check, holds in rules:
        outcomes = set(map(holds, namings))
        status = "error" if len(outcomes) > 1 else "pass" if True in outcomes else "fail"
        by_steps = verdict(check, steps=[MODEL, *map(tool, called)])
        assert by_steps.status == status
        assert verdict(check, tools=called, steps=None) == by_steps
        assert verdict(check, tool_calls=[{"tool": name} for name in called]) == by_steps
        assert bool(by_steps.score.metadata) == (status != "error")


@pytest.mark.parametrize(
    ("check", "score", "metadata"),
    [
        (
            Subsequence(["b", "a", "c", "c"]),
            0,
            {"matched": 2, "expected": 4, "tool_steps": 5, "called": ["b", None, "b", "a", "b"]},
        ),
        (Before("a", "b"), 0, {"violations": 2, "first_calls": 1, "then_calls": 3}),
        (Never("b"), 0, {"occurrences": 3}),
        (MaxSteps(2, "model"), 1, {"steps": 2, "limit": 2}),
        (MaxSteps(4, "tool"), 0, {"steps": 5, "limit": 4}),
    ],
)
def test_scores_and_metadata(check, score, metadata):
    steps = [MODEL | {"index": 7}, *map(tool, ["b", None, "b", "a", "b"]), MODEL]
    result = verdict(check, steps=steps)
    assert (result.score.score, result.score.metadata) == (score, metadata)


@pytest.mark.parametrize(
    "reported",
    [
        {},
        {"tools": "a"},
        {"tools": ["a", ""]},
        {"tools": ["a", 1]},
        {"tools": [], "finish": "tool_use"},
        {"steps": "a", "tools": ["a"]},
        {"steps": 2, "tools": ["a"]},
        {"steps": [tool("a"), "b"]},
        {"steps": [tool("a"), {"actor": "user"}]},
        {"steps": [tool("a"), {"actor": ["tool"]}]},
        {"steps": [tool("a"), {"actor": "tool"}]},
        {"steps": [tool("a"), tool("")]},
        {"steps": [tool("a"), tool(1)]},
        {"steps": [tool("a"), MODEL | {"tool": "c"}]},
        {"steps": [tool("a"), MODEL | {"finish": "tool_use"}]},
        {"steps": [MODEL | {"finish": "tool_use"}, MODEL, tool("a")]},
        {"steps": [tool("a")], "tools": ["a", "c"]},
        {"steps": [tool("a")], "tools": []},
        {"steps": [tool("a")], "tool_calls": [{"tool": "c"}]},
        {"steps": [tool("a")], "tool_calls": []},
    ],
)
def test_what_is_malformed_is_an_error(reported):
    assert [verdict(check, **reported).status for check in CHECKS] == ["error"] * len(CHECKS)


def test_max_steps_needs_steps_and_the_tool_checks_can_do_with_them():
    assert '"steps"' in verdict(MaxSteps(1, "tool"), tools=[]).reason
    for check in (ToolsCalled(["a"]), ToolCalledWith("a", {"n": 1})):
        assert verdict(check, steps=[MODEL, tool("a", arguments={"n": 1})]).status == "pass"


@pytest.mark.parametrize(
    ("check", "arguments", "named"),
    [
        (Subsequence, [[]], "tools is empty"),
        (Subsequence, ["search"], "tools must be a list"),
        (Subsequence, [["a", ""]], "tools must be a list"),
        (Subsequence, [{"a", "b"}], "a set has none"),
        (Before, ["", "b"], "first must be"),
        (Before, ["a", None], "then must be"),
        (Before, ["a", "a"], "both 'a'"),
        (Never, [["a"]], "tool must be"),
        (MaxSteps, [0, "model"], "limit must be"),
        (MaxSteps, [True, "model"], "limit must be"),
        (MaxSteps, [2.0, "model"], "limit must be"),
        (MaxSteps, [2, "all"], "count must be"),
    ],
)
def test_refused_arguments(check, arguments, named):
    with pytest.raises(RefusedError, match=named):
        check(*arguments)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (Never("x"), Subsequence(["a", "x"])),
        (Never("x"), ToolsCalled(["x"])),
        (Never("x"), ToolCalledWith("x", {"a": 1})),
        (Never("x"), Before("x", "a")),
        (Never("x"), Before("a", "x")),
        (Before("a", "b"), Before("b", "a")),
        (MaxSteps(1, "tool"), Subsequence(["a", "b"])),
    ],
)
def test_a_suite_refuses_checks_that_contradict_each_other(one, other):
    for checks in ((one, other), (other, one)):
        with pytest.raises(RefusedError, match="contradict each other"):
            suite_of(*checks)
    assert suite_of(one, Repeated(other, 2, 1))
    assert suite_of(Repeated(one, 2, 1), other)


def test_checks_that_can_all_pass_are_taken():
    limits = MaxSteps(2, "tool"), MaxSteps(1, "model")
    assert suite_of(Never("a"), Never("x"), Subsequence(["ab", "c"]), Before("ab", "c"), *limits)


def test_each_case_may_give_the_arguments():
    checks = [
        Subsequence(FromCase("path")),
        Before(FromCase("first"), "b"),
        Never(FromCase("banned")),
        MaxSteps(FromCase("most"), "tool"),
        ToolsCalled(FromCase("path"), ordered=False),
    ]
    cases = [
        Case("right", {"path": "a, b", "first": "a", "banned": "c", "most": "2"}),
        Case("wrong", {"path": "b, a", "first": "c", "banned": "a", "most": "1"}),
    ]
    answer = Response("", metadata={"steps": [MODEL, tool("a"), tool("b")]})
    run = run_of(suite_of(*checks, cases=cases), lambda case: answer)
    assert statuses(run) == [["pass"] * 5, ["fail"] * 4 + ["pass"]]


def recorded(*checks, schema=21, **metadata):
    suite = suite_of(*checks, record_responses=True)
    return run_of(suite, lambda case: Response("yes", metadata=metadata), schema_version=schema)


def replayed(source, *checks):
    return statuses(rejudge(suite_of(*checks), source, key=source.key, created_at=NOW))[0]


def test_steps_are_recorded_and_judged_again():
    steps = [MODEL | {"finish": "tool_use"}, tool("a", arguments={"n": 1}, result=4), MODEL]
    source = recorded(MaxSteps(2, "model"), steps=steps, finish="stop", tools=("a",))
    answer = source.results[0].responses[0]
    assert (answer.finish, answer.tools) == ("stop", ("a",))
    assert [(step.index, step.actor, step.finish) for step in answer.steps] == [
        (0, "model", "tool_use"),
        (1, "tool", None),
        (2, "model", None),
    ]
    assert (answer.steps[1].call.arguments, answer.steps[1].call.result) == ('{"n":1}', "4")
    checks = MaxSteps(1, "model"), ToolCalledWith("a", {"n": 1}), *BY_NAMES
    assert replayed(source, *checks) == ["fail", "pass", "pass", "pass", "pass"]


@pytest.mark.parametrize(
    ("metadata", "named"),
    [
        ({"steps": [MODEL, "a"]}, "step 1 is malformed"),
        ({"steps": [{"actor": "user"}]}, "step 0 is malformed"),
        ({"steps": [MODEL, MODEL | {"index": 0}]}, "step 1 is malformed: its index is 0"),
        ({"steps": [MODEL | {"finish": ""}]}, "step 0 is malformed"),
        ({"steps": [tool("a", finish="stop")]}, "step 0 is malformed"),
        ({"steps": [tool("a", arguments={"n": 1})], "tool_calls": [{"tool": "a"}]}, "differ"),
    ],
)
def test_malformed_steps_are_not_recorded(metadata, named):
    (result,) = recorded(schema=23, **metadata).results[0].verdicts
    assert result.status == "error"
    assert named in result.reason
    (at_21,) = recorded(**metadata).results
    assert (at_21.verdicts[0].status, at_21.responses[0].steps) == ("pass", None)


@pytest.mark.parametrize("schema", [21, 23])
@pytest.mark.parametrize("steps", [["plan", "act"], "done", {"n": 2}, [{"tool": "x"}], [], [None]])
def test_steps_of_the_applications_own_disturb_only_the_checks_on_steps(steps, schema):
    check = ToolCalledWith("a", {"n": 1})
    metadata = {"steps": steps, "tool_calls": [{"tool": "a", "arguments": {"n": 1}}]}
    source = recorded(check, ToolsCalled(["a"]), Never("x"), schema=schema, **metadata)
    assert statuses(source) == [["pass", "pass", "error"]]
    assert replayed(source, check) == ["pass"]


def test_a_rejudge_does_not_pass_on_calls_that_the_steps_contradict():
    source = recorded(steps=[tool("a"), tool("delete")], tool_calls=[{"tool": "a"}], tools=["a"])
    with pytest.raises(ReplayError, match="no recorded tool_calls"):
        replayed(source, Never("delete"))


def test_metadata_of_the_applications_own_is_left_out():
    answer = recorded(steps=3, tools=[{"name": "a"}], finish=1).results[0].responses[0]
    assert (answer.output, answer.steps, answer.tools, answer.finish) == ("yes", None, None, None)


def test_the_limit_counts_the_calls_once_and_the_names_of_the_tools():
    def is_oversize(length):
        call = {"tool": "a", "result": "x" * length}
        run = recorded(steps=[{"actor": "tool"} | call], tool_calls=[call], tools=["a"])
        return run.results[0].responses[0].oversize

    assert (is_oversize(65_534), is_oversize(65_535)) == (False, True)


@pytest.mark.parametrize(
    ("check", "metadata", "named"),
    [
        (MaxSteps(1, "tool"), {"tool_calls": []}, "no recorded steps"),
        (Repeated(MaxSteps(1, "tool"), 2, 1), {"tool_calls": []}, "no recorded steps"),
        (ToolCalledWith("a", {"n": 1}), {"tools": ["a"]}, "no recorded tool_calls"),
        (Never("a"), {}, "no recorded tool_calls"),
    ],
)
def test_a_rejudge_is_refused_without_what_a_check_reads(check, metadata, named):
    with pytest.raises(ReplayError, match=named):
        replayed(recorded(**metadata), check)


def test_calls_that_are_not_all_reported_are_not_recorded_as_if_they_were():
    for metadata in (
        {"tool_calls": [], "finish": "tool_use"},
        {"steps": [tool("a"), MODEL | {"finish": "tool_use"}]},
    ):
        assert recorded(**metadata).results[0].responses[0].tool_calls is None
