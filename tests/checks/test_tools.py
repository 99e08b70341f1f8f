import json
from datetime import date
from decimal import Decimal
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from digline.core import EvaluatorInputs, RefusedError, Repeated, ToolCalledWith, ToolsCalled

names = st.sampled_from(["find", "pay"])
arguments = st.dictionaries(st.sampled_from("abc"), st.sampled_from([1, "1", None, [1]]))


def verdict(check, **reported):
    return check(EvaluatorInputs(None, metadata={"response": reported}))


@given(st.lists(names, max_size=3), st.lists(names | st.none(), max_size=3))
def test_tools_called_fails_only_when_no_naming_of_the_calls_fits(expected, called):
    completed = [name or wanted for name, wanted in zip(called, expected, strict=False)]
    could_fit = len(called) == len(expected) and completed == expected
    status = "pass" if called == expected else "error" if could_fit else "fail"
    result = verdict(ToolsCalled(expected), tools=called)
    assert result.status == status
    if status != "error":
        assert result.score.metadata == {"tool_calls": len(called), "called": called}
    assert verdict(ToolsCalled(expected), tool_calls=[{"tool": name} for name in called]) == result


@pytest.mark.parametrize(
    "reported",
    [{}, {"tools": "find"}, {"tools": [""]}, {"tools": [1]}, {"tools": [], "finish": "tool_use"}],
)
def test_unknown_calls_are_not_taken_for_none(reported):
    assert verdict(ToolsCalled([]), **reported).status == "error"


@given(arguments.filter(bool), st.lists(st.tuples(names, arguments), max_size=3), st.booleans())
def test_tool_called_with_passes_if_any_call_fits(wanted, calls, as_json):
    reported = [{"tool": tool, "arguments": json.dumps(a) if as_json else a} for tool, a in calls]
    ours = [given for tool, given in calls if tool == "pay"]
    exact = verdict(ToolCalledWith("pay", wanted), tool_calls=reported)
    subset = verdict(ToolCalledWith("pay", wanted, "subset"), tool_calls=reported)
    assert exact.score.score == float(wanted in ours)
    assert subset.score.score == float(any(given | wanted == given for given in ours))
    matched = [sum(pair in given.items() for pair in wanted.items()) for given in ours]
    counts = {"arguments_matched": max(matched, default=0), "arguments_expected": len(wanted)}
    assert exact.score.metadata == subset.score.metadata == counts


@pytest.mark.parametrize(
    ("wanted", "sent", "status"),
    [
        (0.3, 0.1 + 0.2, "pass"),
        ((1, 2), [1, 2], "pass"),
        ({"x": 1}, {"x": 1, "y": 2}, "fail"),
        ("<date>", date(2026, 1, 1), "fail"),
        ([{"on": "2026-01-01"}], [{"on": date(2026, 1, 1)}], "fail"),
    ],
)
def test_argument_values(wanted, sent, status):
    check = ToolCalledWith("pay", {"a": wanted}, "subset")
    assert verdict(check, tool_calls=[{"tool": "pay", "arguments": {"a": sent}}]).status == status


@pytest.mark.parametrize(
    "unreadable",
    ["pay", {}, {"tool": ""}, {"tool": "pay", "arguments": "{"}, {"tool": "pay", "arguments": [1]}],
)
def test_an_unreadable_call_is_an_error_unless_another_matches(unreadable):
    check, good = ToolCalledWith("pay", {"a": 1}), {"tool": "pay", "arguments": {"a": 1}}
    assert verdict(check, tool_calls=[unreadable]).status == "error"
    assert verdict(check, tool_calls=[unreadable, good]).status == "pass"


def test_a_failure_names_the_arguments_but_not_their_values():
    check = ToolCalledWith("pay", {"to": "ada", "sum": 1})
    result = verdict(check, tool_calls=[{"tool": "pay", "arguments": {"to": "eve", "sum": 1}}])
    assert result.reason == "the closest call to 'pay' differs in ['to']"
    assert verdict(check, tool_calls=[]).reason == "'pay' was not called"
    assert verdict(check, tools=["pay"]).status == "error"


def test_without_a_call_the_tool_checks_fail_and_an_empty_list_passes():
    for response in ({"tools": []}, {"tool_calls": []}):
        inputs = EvaluatorInputs("Sunny.", metadata={"response": response})
        assert ToolsCalled([])(inputs).status == "pass"
        assert ToolsCalled(["forecast"])(inputs).status == "fail"
        assert ToolCalledWith("forecast", {"city": "Oslo"})(inputs).status == "fail"


@pytest.mark.parametrize(
    ("wanted", "given", "status"),
    [
        ("l'Aquila caf\u00e9", "l\u2019Aquila cafe\u0301", "pass"),
        ("l\u2019Aquila", "l'Aquila", "fail"),
        ("l'Aquila", "l\u2019Aquila!", "fail"),
    ],
)
def test_text_in_arguments_is_compared_as_a_needle_is(wanted, given, status):
    calls = [{"tool": "t", "arguments": {"to": [{"city": given}]}}]
    inputs = EvaluatorInputs("", metadata={"response": {"tool_calls": calls}})
    assert ToolCalledWith("t", {"to": [{"city": wanted}]})(inputs).status == status


@pytest.mark.parametrize("value", [Decimal(1), [{"on": date(2026, 1, 1)}], {date(2026, 1, 1)}])
def test_an_argument_that_json_cannot_hold_is_refused(value):
    with pytest.raises(RefusedError, match=r"arguments holds a (Decimal|date)"):
        ToolCalledWith("pay", {"a": value})


@given(st.lists(names, max_size=3), st.lists(names | st.none(), max_size=3))
def test_without_order_some_permutation_must_fit(expected, called):
    found = {verdict(ToolsCalled(order), tools=called).status for order in permutations(expected)}
    best = next(status for status in ("pass", "error", "fail") if status in found)
    assert verdict(ToolsCalled(expected, ordered=False), tools=called).status == best


def test_ordered_is_in_the_id_only_when_it_is_false():
    check = ToolsCalled(["search", "answer"], ordered=True)
    assert check.identity == "5e15c08a6380adba"
    assert Repeated(check, 2, 1).identity == "f2c50590a6cc9926"
    assert ToolsCalled(["search", "answer"], ordered=False).identity != check.identity
    assert verdict(ToolsCalled({"a", "b"}, ordered=False), tools=["b", "a"]).status == "pass"
    with pytest.raises(RefusedError, match="ordered must be True or False"):
        ToolsCalled([], ordered="no")
