import copy
import dataclasses
import pickle
from pathlib import Path

import pytest

from digline.core import (
    Accuracy,
    AssertionShapeError,
    Contains,
    FromAutoevals,
    Levenshtein,
    PairedGate,
    Precision,
    RefusedError,
    Repeated,
)
from digline.run import Calibration, Case, Suite, planned_calls, suite_notes
from support.running import Custom, rubric, run_of, suite_of

KNOWN = Calibration("an answer", "llm_rubric", 0.4, 0.8, "a question")
TWICE = {"samples": 2, "min_agreement": 1}


def test_a_case_is_a_frozen_dataclass():
    case = Case("a", {"q": 1}, "yes", ["fact"], {"k": 2}, "flaky", "positive", "billing")
    assert dataclasses.astuple(case) == (
        *("a", {"q": 1}, "yes", ["fact"], {"k": 2}, "flaky", "positive", "billing"),
        *(False, None, None),
    )
    assert dataclasses.astuple(Case("a")) == (
        "a",
        {},
        None,
        (),
        {},
        None,
        None,
        None,
        False,
        None,
        None,
    )
    assert dataclasses.replace(case, suspended=None).suspended is None
    assert pickle.loads(pickle.dumps(case)) == copy.deepcopy(case) == case
    assert Case("a").vars is not Case("b").vars
    with pytest.raises(dataclasses.FrozenInstanceError):
        case.id = "b"


def test_a_subclass_of_case_is_held_to_the_same_rules():
    @dataclasses.dataclass(frozen=True)
    class Ticket(Case):
        priority: int = 0

    assert (Ticket(7, priority=2).id, Ticket(7, priority=2).priority) == ("7", 2)
    with pytest.raises(RefusedError, match="label"):
        Ticket("a", label="Positive")


def test_a_numeric_id_becomes_text():
    assert [Case(41).id, Case(0).id] == ["41", "0"]


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"id": ""}, "empty id"),
        ({"id": None}, "empty id"),
        ({"expected": ""}, "`expected`"),
        ({"expected": {}}, "`expected`"),
        ({"suspended": ""}, "`suspended`"),
        ({"group": ""}, "`group`"),
        ({"label": "Positive"}, "'Positive'"),
        ({"canary": True, "group": "g"}, "more than one"),
        ({"canary": True, "calibration": KNOWN}, "more than one"),
        ({"group": "g", "calibration": KNOWN}, "more than one"),
    ],
)
def test_refused_cases(fields, named):
    with pytest.raises(RefusedError, match=named):
        Case(**{"id": "a"} | fields)


@pytest.mark.parametrize("band", [(0, 0.5), (0.5, 1), (0.6, 0.5), (0.5, 0.9999996), ("0.2", 0.5)])
def test_a_band_lies_strictly_inside(band):
    with pytest.raises(RefusedError, match="0 < low"):
        Calibration("an answer", "llm_rubric", *band)


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"tenant": ""}, "tenant"),
        ({"environment": None}, "environment"),
        ({"assertions": []}, "assertions is empty"),
        ({"assertions": Contains("a")}, "must be a list"),
        ({"cases": []}, "cases is empty"),
        ({"cases": [{"id": "a"}]}, r"cases\[0\] is of type dict"),
        ({"cases": [Case(41), Case("41")]}, "'41' is repeated"),
        ({"cases": [Case("\ud800"), Case("\\ud800")]}, "is repeated"),
        ({"samples": 0}, "samples must"),
        ({"samples": "3"}, "samples must"),
        ({"samples": 3}, 'such as "2/3"'),
        ({"samples": 3, "min_agreement": 0.5}, '"1/3", "2/3", "3/3"'),
        ({"cases": [Case("k", canary=True)]}, "'k' needs samples"),
        ({"artifacts": "prompt.txt"}, "must be a list"),
        ({"pinned": [3]}, "neither a str nor a Path"),
        ({"artifacts": ["a.txt", Path("a.txt")]}, "a.txt twice"),
        ({"assertions": [Levenshtein(), Levenshtein(threshold=0.5)]}, "name="),
        ({"assertions": [Custom(None, threshold=2)]}, "threshold"),
        ({"assertions": [Custom(None, tolerance="0.1")]}, "tolerance"),
        ({"run_assertions": [Accuracy("nope", 0.5, 0)]}, "no check is named 'nope'"),
        ({"run_assertions": [Accuracy("contains", 0.5, 0)]}, "none on 'a'"),
        ({"cases": [Case("k", calibration=KNOWN)], **TWICE}, "no check is named 'llm_rubric'"),
        (
            {"cases": [Case("k", calibration=Calibration("x", "contains", 0.2, 0.8))], **TWICE},
            "no judge",
        ),
        (
            {
                "assertions": [Repeated(rubric(), 2, 1)],
                "cases": [Case("k", calibration=dataclasses.replace(KNOWN, input=None))],
                **TWICE,
            },
            "needs the input",
        ),
        ({"gates": [PairedGate("nope")]}, "no check is named 'nope'"),
        ({"gates": [PairedGate("contains"), PairedGate("contains", 0.1)]}, "two gates"),
        ({"gates": ["contains"]}, "not a PairedGate"),
        (
            {"assertions": [Contains("a"), Contains("b")], "gates": [PairedGate("contains")]},
            "2 checks are named",
        ),
    ],
)
def test_refused_suites(fields, named):
    good = {"tenant": "t", "environment": "e", "assertions": [Contains("a")], "cases": [Case("a")]}
    with pytest.raises(RefusedError, match=f"suite 'support': .*{named}"):
        Suite(name="support", **good | fields)


def test_what_is_no_check_is_named_with_what_it_lacks():
    with pytest.raises(AssertionShapeError, match=r"assertions\[1\].*name, identity, threshold"):
        suite_of(Contains("a"), lambda inputs: True)
    with pytest.raises(AssertionShapeError, match=r"write Contains\(\.\.\.\)"):
        suite_of(Contains)
    with pytest.raises(AssertionShapeError, match="over, requires_label"):
        suite_of(run_assertions=[Contains("a")])


def test_digests_are_those_that_baselines_hold():
    assert suite_of(Contains("refund")).config_hash() == "5391daf2a460aa02"


def test_groups_are_expanded_once_even_from_a_generator():
    cases = [Case(name, label="positive", group=name) for name in "ba"]
    suite = suite_of(
        cases=cases, run_assertions=(a for a in [Precision("contains", 0.5, 0, by_group=True)])
    )
    names = ["precision", "precision[group=a]", "precision[group=b]"]
    assert [aggregate.name for aggregate in suite.run_assertions] == names
    fewer = dataclasses.replace(suite, cases=cases[1:])
    assert [aggregate.name for aggregate in fewer.run_assertions] == names[:2]


def test_gates_enter_the_hash_and_the_run_in_the_order_of_their_ids():
    checks = Contains("yes"), rubric()
    gates = [PairedGate("contains"), PairedGate("llm_rubric", alpha=0.05)]
    suite = suite_of(*checks, gates=gates)
    assert suite.config_hash() == suite_of(*checks, gates=gates[::-1]).config_hash()
    assert suite.config_hash() != suite_of(*checks).config_hash()
    stored = [(gate.assertion_id, gate.alpha) for gate in run_of(suite).gates]
    assert stored == sorted([(checks[0].identity, 0.01), (checks[1].identity, 0.05)])


def test_declared_ids_are_spelt_as_stored():
    declared = suite_of(cases=[Case("a\ud800"), Case("k", canary=True)], **TWICE).declared()
    assert (declared.subject, declared.watching) == ({"a\\ud800"}, {"k"})


def test_the_plan_counts_only_calls_to_the_target():
    cases = [
        Case("a"),
        Case("b", canary=True),
        Case("s", suspended="x"),
        Case("k", calibration=KNOWN),
    ]
    suite = suite_of(Repeated(rubric(), 3, 1), cases=cases, samples=5, min_agreement="3/5")
    plan = planned_calls(suite)
    assert (plan.cases, plan.samples, plan.target_calls) == (2, 5, 10)
    assert plan.sentence() == (
        "tenant 'acme': 2 cases × 5 samples = 10 calls to the target; "
        "1 calibration case judged 5 times; llm_rubric judges each answer 3 times"
    )
    assert planned_calls(suite, done={"a"}).target_calls == 5


class Kindless(Custom):
    KIND = None


@pytest.mark.parametrize(
    ("suite", "named"),
    [
        (
            suite_of(Repeated(Kindless(None), 2, 1), FromAutoevals(print, 0.5, 0)),
            "custom, autoevals",
        ),
        (suite_of(Custom(None, tolerance=0.5)), "custom has a tolerance of 0.5"),
        (suite_of(Custom(None, threshold=0)), "custom has a threshold of 0"),
        (
            suite_of(
                cases=[Case("a", label="negative", group="g")],
                run_assertions=[Precision("contains", 0.5, 0, by_group=True)],
            ),
            "'g' has no positive case",
        ),
    ],
)
def test_notes(suite, named):
    (note,) = suite_notes(suite)
    assert named in note


def test_an_ordinary_suite_earns_no_note():
    checks = Contains("a"), rubric(), Custom(None, tolerance=0.49)
    assert suite_notes(suite_of(*checks, FromAutoevals(print, 0.5, 0, judged=False))) == ()
