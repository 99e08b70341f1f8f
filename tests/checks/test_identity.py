"""Ids and hashes are in users' baselines: these tests pin the text behind each."""

import hashlib
import pickle
import threading
from dataclasses import asdict, dataclass, field, replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import digline.core as core
from digline.core.assertions import dataclass_identity, innermost, is_judged
from digline.core.identity import price_digest


def digest_of(text):
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def judge(prompt):
    return core.JudgeReply(1.0, "fine")


@dataclass
class Counting:
    calls: int = 0

    def __call__(self, prompt):
        self.calls += 1
        return judge(prompt)


@dataclass(frozen=True)
class Plain(core.AssertionBase):
    judge: object
    name: str = "custom"
    threshold: float = 0.5
    tolerance: float = 0.0
    floor_standard_errors: float | None = None

    def __call__(self, inputs):
        return self._graded(self.judge("").score, "asked")


@dataclass(frozen=True, slots=True)
class Slotted(Plain):
    pass


# As digline 0.34.0 gives them.
@pytest.mark.parametrize(
    ("check", "identity"),
    [
        (core.Equals(), "8949d4f38793e974"),
        (core.Contains("Oslo", False), "b050955a13a4065b"),
        (core.NotContains("Oslo"), "dbf19016c4fc4e45"),
        (core.Affix("Dear", "end"), "68082bb63916a060"),
        (core.IsJson("array"), "2387918573ec9949"),
        (core.JsonSchema({"minimum": 0.5}), "73b32df7dc8b5a69"),
        (core.Length(2, 40, "words"), "95806046276dc2b6"),
        (core.Levenshtein(), "9831ae8fdaf2e736"),
        (core.Regex("^[0-9]+$"), "1a257592e78db70f"),
        (core.PiiAbsent(name="private"), "a127b1e44fca55f9"),
        (core.ToolsCalled(["find", "pay"]), "7c5acd59a3dfc44c"),
        (core.ToolCalledWith("pay", {"sum": 2.5}), "279ba69f7b4326d4"),
        (core.CostBudget(0.03, 0.1), "e3fc8f856cd618ef"),
        (core.LatencyBudget(750, 0.1), "00d6c16a1d19aa9e"),
        (core.LlmRubric("Is it brief?", judge, 0.6, 0.1), "a5c7c1c3e2ec63e4"),
        (core.Faithfulness(judge, 0.6, 0.1), "50e57c1831bfeaed"),
        (core.FromAutoevals(judge, 0.6, 0.1, judged=True), "514154c995907893"),
        (core.Repeated(core.Regex("a"), 4, "3/4"), "b225acbbe54a6ceb"),
        (core.Precision("spam", 0.9, 0), "4875db6533dda302"),
        (core.Recall("spam", 0.9, 0), "6c34e7a30abee2cc"),
        (core.Accuracy("spam", 0.9, 0), "986da995dc8d2246"),
        (core.F1("spam", 0.9, 0, by_group=True), "4264694d8f4c542b"),
    ],
)
def test_the_id_of_each_built_in(check, identity):
    assert check.identity == identity
    assert pickle.loads(pickle.dumps(check)) == check


def test_an_id_is_the_digest_of_the_class_name_and_the_fields_but_threshold_and_tolerance():
    text = '{"__type__":"Plain","judge":{"calls":0},"name":"citt\\u00e0"}'
    assert Plain(Counting(), "città", 0.9, 0.1, 2).identity == digest_of(text)
    assert dataclass_identity(Counting(), {"calls"}) == digest_of('{"__type__":"Counting"}')
    assert core.Length(800).identity != core.Length(800.0).identity


def test_repeated_counts_the_inner_threshold_but_not_floor_standard_errors():
    def repeated(**fields):
        return core.Repeated(core.Repeated(core.Contains("a", **fields), 2, 1), 2, 1).identity

    assert repeated() == repeated(floor_standard_errors=2) != repeated(threshold=0.5)


@pytest.mark.parametrize(
    "make",
    [
        Plain,
        Slotted,
        lambda judge: core.LlmRubric("r", judge, 0.5, 0),
        lambda judge: core.Repeated(Slotted(judge), 2, 1),
    ],
)
def test_a_judge_that_keeps_count_does_not_move_an_id(make):
    check = make(Counting())
    identity = check.identity
    assert check(core.EvaluatorInputs("a")).assertion_id == identity
    assert pickle.loads(pickle.dumps(check))(core.EvaluatorInputs("a")).assertion_id == identity
    assert replace(check, name="other").identity != identity


def test_a_judge_may_hold_a_lock():
    @dataclass
    class Locked:
        lock: object = field(default_factory=threading.Lock)

    text = '{"__type__":"Plain","judge":{"lock":"<lock>"},"name":"custom"}'
    assert Plain(Locked()).identity == digest_of(text)


def test_a_check_that_is_no_dataclass_must_bring_its_identity():
    class Bare(core.AssertionBase):
        pass

    class Named(Bare):
        identity = "named/1"

    assert Named().identity == "named/1"
    with pytest.raises(core.AssertionShapeError, match="Bare has no identity"):
        _ = Bare().identity


def test_the_config_hash_with_every_part():
    check, other = core.Contains("a", threshold=1, floor_standard_errors=2), core.Equals()
    recall = core.Recall("contains", "1/3", 0)
    rows = sorted([f'["{check.identity}",1,0.0]', f'["{other.identity}",1.0,0.0]'])
    gate = '{"alpha":0.01,"assertion_id":"%s","max_case_drop":null,"min_drop":0.0}'
    text = (
        f'[[{",".join(rows)}],3,0.6666666666666666,[["{recall.identity}",0.333333,0.0]],"price",'
        f'{{"floor_standard_errors":[["{check.identity}",2.0]]}},'
        f'{{"gates":[{gate % "a"},{gate % "b"}]}}]'
    )
    assert digest_of(text) == core.config_hash(
        iter([check, other]),
        samples=3,
        min_agreement="2/3",
        run_assertions=[recall],
        pricing="price",
        gates=[core.PairedGate("contains", min_drop=0).recorded(name) for name in "ba"],
    )
    assert core.config_hash([other]) == digest_of(f'[[["{other.identity}",1.0,0.0]],1,null,[]]')


def test_the_price_digest_names_all_four_rates():
    text = (
        '{"cache_read_per_mtok":null,"cache_write_per_mtok":null,"input_per_mtok":3.0,'
        '"model":"m","output_per_mtok":0.333333}'
    )
    assert price_digest("m", {"input_per_mtok": 3, "output_per_mtok": 1 / 3}) == digest_of(text)


def test_a_check_is_judged_by_its_kind_under_any_repeated():
    rubric = core.LlmRubric("r", judge, 0.5, 0)
    twice = core.Repeated(core.Repeated(rubric, 2, 1), 2, 1)
    assert innermost(twice) is rubric
    assert is_judged(twice)
    scorers = [core.FromAutoevals(judge, 0.5, 0, judged=flag) for flag in (True, False, None)]
    assert [is_judged(check) for check in [*scorers, Plain(judge)]] == [True, False, False, False]


numbers = st.floats(-0.1, 1.1) | st.sampled_from([0, 1, 1.0000004, -4e-7, float("nan")])


@given(numbers, numbers, numbers, st.none() | numbers, st.sampled_from(["why", ""]))
def test_a_check_makes_the_verdicts_that_the_constructors_make(
    value, threshold, tolerance, width, reason
):
    check = Plain(None, "custom", threshold, tolerance, width)
    try:
        score = core.Score("custom", round(value, 6), {"key": 1})
        status = "pass" if core.meets(value, threshold) else "fail"
        extra = {"assertion_id": check.identity, "floor_standard_errors": width}
        due = core.Verdict(score, threshold, status, reason, tolerance, **extra)
    except ValueError:
        with pytest.raises(ValueError):  # noqa: PT011
            check._graded(value, reason, {"key": 1})
    else:
        made = check._graded(value, reason, {"key": 1})
        assert asdict(made) == asdict(due)


def test_any_set_is_sorted_and_so_are_the_fields_of_its_items():
    assert core.ToolsCalled({"a": 1}.keys()).identity == "98e18fec98a0060d"
    assert core.PiiAbsent(frozenset(core.ITALIAN_PII)).identity == "5fb571557ae6dad7"
