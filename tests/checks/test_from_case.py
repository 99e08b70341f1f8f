"""`FromCase`: conversions, ids, empty cells, custom checks and refusals."""

import pickle
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from digline.core import (
    TEXT_ONLY,
    Accuracy,
    Affix,
    AssertionBase,
    Before,
    Contains,
    CostBudget,
    EvaluatorInputs,
    FromCase,
    JsonSchema,
    JudgeReply,
    LatencyBudget,
    Length,
    LlmRubric,
    MaxSteps,
    Never,
    NotContains,
    PairedGate,
    RefusedError,
    Regex,
    Repeated,
    Subsequence,
    ToolCalledWith,
    ToolsCalled,
    compare,
    dataclass_identity,
)
from digline.core.conversion import converted
from digline.core.exit_codes import gate_verdict
from digline.run import Calibration, Case, Response, read_cases, rejudge
from digline.run.engine.plan import planned_judge_calls
from digline.run.engine.preflight import suite_notes
from support.running import NOW, Custom, run_of, statuses, suite_of

X = FromCase("x")
CALLS = [{"tool": "find", "arguments": {"order": "4821", "days": 3}}, {"tool": "reply"}]


def answer(case):
    steps = [{"actor": "tool", **call} for call in CALLS]
    return Response('{"total": 42}', None, 0.02, 300.0, metadata={"steps": steps})


def judge(prompt):
    return JudgeReply(float("kind" in prompt), "read")


def cases_of(*values):
    return [Case(f"c{n}", {"x": value}) for n, value in enumerate(values)]


@dataclass(frozen=True, slots=True)
class MaxWords(AssertionBase):
    KIND = "deterministic"

    limit: "int"
    name: str = "max_words"
    threshold: float = 1.0
    tolerance: float = 0.0
    accepts = TEXT_ONLY

    def __post_init__(self):
        if self.limit < 1:
            raise ValueError("the limit must be positive")

    def __call__(self, inputs):
        return self._binary(len(inputs.output.split()) <= self.limit, "counted")


class OwnId(MaxWords):
    @property
    def identity(self):
        return dataclass_identity(self, ())


@dataclass(frozen=True)
class Not(AssertionBase):
    KIND = "deterministic"

    inner: Any
    name: str = "not"
    threshold: float = 1.0
    tolerance: float = 0.0
    compiled: object = field(init=False, default=None)

    def __call__(self, inputs):
        return self._binary(not self.inner(inputs).passed, "negated")


@pytest.mark.parametrize(
    ("check", "passes", "fails"),
    [
        (Contains(X), "total", "sum"),
        (Contains(X), 42, 43),
        (NotContains(X), "sum", "total"),
        (Affix(X, at="end"), "}", "{"),
        (Regex(X), r"\d\d", r"\d{3}"),
        (Length(maximum=X), "13.0", " 12 "),
        (CostBudget(X, 0), "0,05", "0.01"),
        (LatencyBudget(X, 0), 300, "1e2"),
        (JsonSchema(X), '{"required": ["total"]}', {"required": ["sum"]}),
        (JsonSchema({"properties": {"total": {"maximum": X}}}), "42", "41.5"),
        (JsonSchema({"properties": {"total": {"const": X}}}), "42", "41"),
        (JsonSchema({"required": X}), "total", "total, sum"),
        (LlmRubric(X, judge, 0.5, 0), "Is kind.", "Is short."),
        (Repeated(Repeated(LlmRubric(X, judge, 0.5, 0), 2, 1), 2, 1), "Is kind.", "Is short."),
        (ToolsCalled(X), "find, reply", "[]"),
        (ToolsCalled(X), "['find', 'reply']", ["reply", "find"]),
        (ToolsCalled(X), [{"name": "find", "input": {}}, {"name": "reply"}], [{"tool": "find"}]),
        (ToolsCalled(["find", X]), "reply", "refund"),
        (ToolCalledWith(X, {"days": 3}, "subset"), "find", "reply"),
        (ToolCalledWith("find", X), '{"order": "4821", "days": 3}', '{"order": 4821, "days": 3}'),
        (ToolCalledWith("find", {"order": X, "days": 3}), "4821", "4822"),
        (ToolCalledWith("find", {"order": "4821", "days": X}), "3", "three"),
        (ToolsCalled(X, ordered=False), "reply; find", "find"),
        (Subsequence(X), "find, reply", "reply, find"),
        (Before(X, "reply"), "find", "refund"),
        (Never(X), "refund", "find"),
        (Never(X), "refund, delete", "refund, find"),
        (Never(X), [], " find\xa0"),
        (Never(X), "[]", '["refund", "find"]'),
        (Before("reply", X), "refund", "find "),
        (ToolsCalled(X), "find -> reply", "- reply\n- find"),
        (ToolsCalled(X), "[find, reply]", '["Web Search"]'),
        (ToolCalledWith("reply", X), "{}", '{"a": 1}'),
        (ToolCalledWith("find", X), "{“order”: “4821”, “days”: 3}", {}),
        (JsonSchema({"additionalProperties": X}), "TRUE", "FALSE"),
        (JsonSchema({"properties": {"total": X}}), '{"type": "integer"}', '{"type": "string"}'),
        (MaxSteps(X, "tool"), "2", 1),
        (MaxWords(X), "2", "1"),
        (OwnId(X), "2", "1"),
        (Not(Contains(X)), "sum", "total"),
    ],
)
def test_each_case_is_held_to_its_own_value_under_one_id(check, passes, fails):
    other = Length(minimum=1, name="other")
    cases = [*cases_of(passes, fails, "", " ", None, float("nan")), Case("without")]
    run = run_of(suite_of(check, other, cases=cases), answer)
    assert statuses(run) == [["pass", "pass"], ["fail", "pass"], *[["pass"]] * 5]
    firsts = [case.verdicts[0] for case in run.results[:2]]
    assert {(v.assertion_id, v.name) for v in firsts} == {(check.identity, check.name)}
    assert pickle.loads(pickle.dumps(check)).identity == check.identity


def test_called_by_hand_a_check_reads_the_variables_of_its_inputs():
    check = Repeated(NotContains(X), 2, 1)
    given = [{"x": "a"}, {"x": "b"}, {}]
    assert [check(EvaluatorInputs("a", vars=v)).status for v in given] == ["fail", "pass", "error"]


def test_the_id_tells_variables_from_each_other_and_from_texts():
    checks = [Contains(X), Contains(FromCase("y")), Contains("x"), Contains("FromCase('x')")]
    assert len({check.identity for check in checks}) == 4


@pytest.mark.parametrize(
    ("value", "kind", "wanted"),
    [
        (" a ", str, " a "),
        ("007", int | None, 7),
        ("12345678901234567890", int, 12345678901234567890),
        ("0,005", float, 0.005),
        ("VERO", bool, True),
        ("Words", Literal["characters", "words"], "words"),
        ("a, b; c", Sequence[str], ["a, b", "c"]),
        ("a\r\nb\n", list[str], ["a", "b"]),
        *(
            (text, list[str], ["b", "a"])
            for text in [
                "['b' 'a']",
                "['b'\n \"a\"]",
                "('b', 'a')",
                "{'b', 'a'}",
                '"b", "a"',
                "[“b”, “a”]",
                "[b, a]",
                "1. b\n2. a",
                "• b\n\n• a",
            ]
        ),
        ("['it\\'s', \"b's\", '']", list[str], ["it's", "b's", ""]),
        ('["say “hi”"]', list[str], ["say “hi”"]),
        ("(a) or (b), c", list[str], ["(a) or (b)", "c"]),
        ("1|2", tuple[int, ...], (1, 2)),
        (3, frozenset[str], frozenset({"3"})),
        ('["a"]', str | list[str], ["a"]),
        ("a, b", str | list[str], "a, b"),
        ("{'a': '1.5'}", Mapping[str, float], {"a": 1.5}),
        ("2026-03-02", date, date(2026, 3, 2)),
        (0.1, Decimal, Decimal("0.1")),
        ("a+", re.Pattern[str], re.compile("a+")),
    ],
)
def test_a_value_is_converted_to_the_arguments_type(value, kind, wanted):
    assert (found := converted(value, kind), type(found)) == (wanted, type(wanted))


@given(st.text('[]{}",;:0179.-eatrun \n', max_size=12))
def test_any_text_is_converted_or_refused(text):
    for kind, result in [(int, int), (float, float), (list[str], list), (dict, dict), (Any, str)]:
        with suppress(ValueError):
            assert isinstance(converted(text, kind), result)


@pytest.mark.parametrize(
    ("check", "good", "bad", "says"),
    [
        (Length(maximum=X), 1, "ten", "`maximum` of the check 'length' takes a whole number"),
        (Length(maximum=X), 1, "1,000", "not '1,000'"),
        (Length(maximum=X), 1, True, "takes a whole number"),
        (Length(5, X), 9, "4", "the minimum 5 is above the maximum 4"),
        (CostBudget(X, 0), 1, "inf", "takes a number"),
        (Contains(X), "a", ["a"], "takes one text"),
        (Repeated(Regex(X), 2, 1), "a", "(a", "'(a' is no regular expression"),
        (ToolsCalled(X), "a", '["a", ', "takes a list"),
        (Length(maximum=X), "1000.0", "1.000", "not '1.000'"),
        (NotContains(X), "[1]", '["a", "b"]', "one text, not a list"),
        (Never(X), "a", "find and reply", "takes names of tools"),
        (ToolsCalled(X), "a", "none", "or [] for none"),
        (ToolsCalled(X), "a", "find(order)", "takes names of tools"),
        (Before("a", X), "b", "b, c", "takes the name of one tool"),
        (ToolsCalled(X), "a", '["a", b]', "takes a list"),
        (ToolsCalled(X), "a", [["a"]], "takes one text for each item"),
        (JsonSchema(X), {}, "{", "takes a JSON object"),
        (JsonSchema(X), {}, '{"uniqueItems": 3}', "uniqueItems"),
        (MaxWords(X), 1, 0, "the limit must be positive"),
    ],
)
def test_a_value_that_the_check_cannot_take_is_refused_before_any_call(check, good, bad, says):
    calls = []
    with pytest.raises(RefusedError, match=f"^case 'c1', `x`: .*{re.escape(says)}"):
        run_of(suite_of(check, cases=cases_of(good, bad)), calls.append)
    assert calls == []


def test_a_suspended_case_may_hold_anything():
    cases = [*cases_of("1"), Case("a", {"x": "ten"}, suspended="bad"), Case("b", suspended="new")]
    assert statuses(run_of(suite_of(Length(X), cases=cases))) == [["pass"], [], []]


@pytest.mark.parametrize(
    ("declare", "says"),
    [
        (lambda: suite_of(Contains(FromCase("xx")), cases=cases_of("a")), "They have `x`"),
        (lambda: suite_of(Contains(X), cases=cases_of("", None)), "Fill it in for some case"),
        (lambda: run_of(suite_of(Contains(X), cases=cases_of("a", ""))), "'c1': no check applies"),
        (lambda: Contains("a", threshold=X), "threshold must be a number"),
        (lambda: Contains(X, threshold=2), "threshold"),
        (lambda: Contains("a", name=X), "name must be a string"),
        (lambda: Repeated(Contains("a"), X, 1), "samples must be 2 or more"),
        (lambda: f"Mentions {X}", "cannot be part of a text"),
        (lambda: "Mentions " + X, "cannot be part of a text"),
        (lambda: "Mentions " + str(X), "cannot be part of a text"),
        (lambda: FromCase(""), "takes the name of a variable"),
    ],
)
def test_what_could_never_work_is_refused(declare, says):
    with pytest.raises(RefusedError, match=says):
        declare()


def test_an_empty_cell_among_several_is_left_out_unless_the_check_needs_it():
    low, high, tool = map(FromCase, ("low", "high", "tool"))
    checks = [Length(low, high), ToolCalledWith(tool, {"days": low, "order": high}, "subset")]
    cases = [
        Case("both", {"low": "3", "high": "4821", "tool": "find"}),
        Case("one", {"low": "3", "high": "", "tool": "find"}),
        Case("no tool", {"high": "2"}),
    ]
    run = run_of(suite_of(*checks, cases=cases), answer)
    assert statuses(run) == [["pass", "pass"], ["pass", "pass"], ["fail"]]


def test_expected_can_be_read_and_a_target_cannot_take_a_value_away():
    def target(case):
        case.vars.clear()
        return Response("Lisbon")

    checks = Contains(FromCase("expected")), Contains(X, name="keyword")
    run = run_of(suite_of(*checks, cases=[Case("a", {"x": "Porto"}, "Lis")]), target)
    assert statuses(run) == [["pass", "fail"]]


def test_aggregates_and_gates_are_over_the_cases_that_the_check_applies_to():
    cases = [
        Case("a", {"x": "yes"}, label="positive", group="one"),
        Case("b", {"x": "no"}, label="positive", group="one"),
        Case("unlabelled", group="two"),
        Case("suspended", suspended="flaky", group="two"),
    ]
    whole = {"run_assertions": [Accuracy("contains", 0.5, 0, by_group=True)]}
    suite = suite_of(Length(1), Contains(X), cases=cases, gates=[PairedGate("contains")], **whole)
    run = run_of(suite)
    found = {v.name: (v.score.score, v.score.metadata["suspended_excluded"]) for v in run.aggregate}
    assert found == {"accuracy": (0.5, 0), "accuracy[group=one]": (0.5, 0)}
    assert gate_verdict(run, compare(run, run)).exit_code == 0


def test_a_calibration_case_gives_its_own_rubric_and_the_plan_counts_what_is_asked():
    asked = []
    check = LlmRubric(X, lambda prompt: asked.append(prompt) or JudgeReply(0.5, "so-so"), 0.5, 0)
    known = Calibration("An answer", "llm_rubric", 0.4, 0.6, "")
    cases = [*cases_of("Is kind.", ""), Case("known", {"x": "Is short."}, calibration=known)]
    suite = suite_of(check, Length(1), cases=cases, samples=2, min_agreement=1)
    assert statuses(run_of(suite)) == [["pass", "pass"], ["pass"], ["pass"]]
    assert len(asked) == planned_judge_calls(suite, 2) == 4
    assert asked[-1].startswith("Rubric:\nIs short.")
    without = [cases[0], Case("known", calibration=known)]
    with pytest.raises(RefusedError, match="'known' names 'llm_rubric', so it must fill in x"):
        suite_of(check, Length(1), cases=without, samples=2, min_agreement=1)


def test_checks_on_different_cells_do_not_contradict_each_other():
    a, b = FromCase("a"), FromCase("b")
    checks = [Never(a), ToolsCalled(b), Subsequence(b), MaxSteps(1, "tool"), Before("reply", b)]
    run = run_of(suite_of(*checks, cases=[Case("c", {"a": "refund", "b": "find"})]), answer)
    assert statuses(run) == [["pass", "fail", "pass", "fail", "fail"]]


def test_a_replay_needs_the_calls_only_of_the_cases_whose_calls_are_checked():
    suite = suite_of(Length(1), Never(X), cases=cases_of("refund", ""), record_responses=True)
    run = run_of(suite, lambda case: answer(case) if case.vars["x"] else Response("o"))
    assert statuses(rejudge(suite, run, key=run.key, created_at=NOW)) == [["pass"] * 2, ["pass"]]


def test_a_judge_is_not_shown_an_expectation_as_the_question():
    echo = LlmRubric("r", lambda prompt: JudgeReply(1, prompt), 0.5, 0)
    run = run_of(suite_of(echo, Contains(X), cases=[Case("a", {"ticket": "Late!", "x": "sorry"})]))
    assert (
        run.results[0].verdicts[0].reason == "Rubric:\nr\n\nInput:\nLate!\n\nOutput to judge:\nyes"
    )


def test_a_variable_that_a_custom_check_reads_is_an_expectation():
    check = Custom(lambda check, inputs: check._binary(inputs.vars.get("x") != "no", "read"))

    def causes(**variables):
        run = run_of(suite_of(check, cases=[Case("a", variables), Case("b")]))
        return gate_verdict(run, compare(run, baseline)).causes

    baseline = run_of(suite_of(check, cases=[Case("a", {"x": "no", "q": "Why?"}), Case("b")]))
    assert not causes(x="no", q="How?")
    assert "unpaired" in causes(x="yes", q="Why?")
    assert "unpaired" in causes(q="Why?")


@pytest.mark.parametrize(
    ("cell", "sent", "status"),
    [
        ("48.8583701", 48.8583701, "pass"),
        ("48.8583701", 48.85838, "fail"),
        ("12,50", 12.5, "pass"),
        ("12,50", "12,50", "pass"),
        ("1,000", 1.0, "fail"),
    ],
)
def test_a_cell_equals_the_number_that_a_tool_was_sent(cell, sent, status):
    calls = {"response": {"tool_calls": [{"tool": "pay", "arguments": {"sum": sent}}]}}
    inputs = EvaluatorInputs("", metadata=calls, vars={"x": cell})
    assert ToolCalledWith("pay", {"sum": X})(inputs).status == status


def test_no_arguments_are_not_matched_by_no_call():
    run = run_of(suite_of(ToolCalledWith("time", X), cases=cases_of("{}")), answer)
    assert statuses(run) == [["fail"]]


def test_none_for_the_tools_is_refused_since_it_may_mean_no_call(tmp_path):
    (file := tmp_path / "cases.csv").write_text("id,X,y\na,find,None\nb,None,total\n")
    suite = suite_of(ToolsCalled(X), Contains(FromCase("y")), cases=read_cases(file))
    with pytest.raises(RefusedError, match=r"line 3, column `X`: `None` is ambiguous. Write \[\]"):
        run_of(suite, answer)


@pytest.mark.parametrize("text", ["{x}", "{{ x }}", "case.vars.x"])
def test_a_placeholder_in_place_of_from_case_is_pointed_out(text):
    [note] = suite_notes(suite_of(NotContains(text), NotContains("{y}"), cases=cases_of("a")))
    assert f"takes {text!r} as it is written" in note and 'FromCase("x")' in note
