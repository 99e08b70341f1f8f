"""The writer against Python's own `json.dumps` and `round`."""

import dataclasses
import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from digline.core import CaseResult, Run, Score, Verdict, canonical, run_from_json, run_to_json
from support.documents import case, document, dumps, parsed, suspended, verdict
from support.full_document import FULL

floats = st.floats(allow_nan=False, allow_infinity=False)
near_ties = st.integers(0, 999_999).map(lambda n: (n + 0.5) / 1e6)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**60), 10**60) | floats | near_ties | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=12,
)


def test_every_key_of_the_schema_survives_a_rewrite():
    assert run_to_json(run_from_json(dumps(FULL))) == dumps(FULL)


def test_every_key_survives_the_trip_through_python_objects():
    run = parsed(FULL)
    rebuilt = dataclasses.replace(run, results=list(run.results))
    assert run_to_json(rebuilt) == dumps(FULL)
    assert rebuilt == run == pickle.loads(pickle.dumps(rebuilt))


@given(st.dictionaries(st.text(), values))
def test_metadata_is_written_as_python_writes_its_canonical_form(metadata):
    run = parsed(document(case("a", verdict(1.0, metadata=metadata))))
    expected = document(case("a", verdict(1.0, metadata=canonical(metadata))))
    assert run_to_json(run) == dumps(expected)


@given(st.lists(floats | st.floats(-1e-3, 1e-3) | st.floats(1e14, 1e18), max_size=40))
def test_a_setting_keeps_its_digits_and_pythons_spelling(numbers):
    settings = {"provider": "p", "model": "m"} | {f"n{at}": x for at, x in enumerate(numbers)}
    data = document(target_config={"values": settings})
    assert run_to_json(parsed(data)) == dumps(data)


def test_every_near_tie_in_a_stretch_rounds_as_python_rounds_it():
    scores = [(n + 0.5) / 1e6 for n in range(0, 1_000_000, 97)]
    run = parsed(document(case("a", *(verdict(score, threshold=0.0) for score in scores))))
    assert [v.score.score for v in run.results[0].verdicts] == [round(x, 6) for x in scores]


@pytest.mark.parametrize(
    "save",
    [
        lambda data: b"\xef\xbb\xbf" + dumps(data).replace("\n", "\r\n").encode(),
        lambda data: json.dumps(dict(reversed(data.items())), separators=(",", ":")).encode(),
        lambda data: json.dumps(data | {"later": {"key": [1]}}, indent="\t").encode(),
    ],
    ids=["bom-and-crlf", "compact-in-another-order", "tabs-and-an-unknown-key"],
)
def test_a_document_saved_another_way_reads_like_the_clean_one(save):
    assert run_to_json(run_from_json(save(FULL))) == dumps(FULL)


def test_a_lone_surrogate_is_stored_as_six_ordinary_characters():
    judged = Verdict(Score("n", 1, {"k\udc00": "\ud83d"}), 1, "pass", "\\\ud800", assertion_id="i")
    run = Run("t", "e", "s", "h", "now", results=[CaseResult("half\ud83d", [judged])])
    (stored,) = json.loads(run_to_json(run))["results"]
    assert stored["case_id"] == "half\\ud83d"
    assert stored["verdicts"][0]["metadata"] == {"k\\udc00": "\\ud83d"}
    assert stored["verdicts"][0]["reason"] == "\\\\ud800"


def test_an_integer_case_id_reads_as_its_digits():
    assert [c.case_id for c in parsed(document(case(41), case(10**30))).results] == [
        "41",
        str(10**30),
    ]


def test_results_behave_as_a_tuple():
    results = parsed(document(*(case(str(n), 1.0) for n in range(1200)), suspended("z"))).results
    assert (len(results), results[-1].suspended) == (1201, "the endpoint is down")
    assert [c.case_id for c in results[5:1:-2]] == ["5", "3"]
    assert results == tuple(results) == results[:700] + results[700:]
    with pytest.raises(IndexError):
        results[1201]


def test_replacing_a_header_field_keeps_the_cases_and_checks_the_whole():
    run = parsed(FULL)
    moved = dataclasses.replace(run, environment="production")
    assert run_to_json(moved) == dumps(FULL | {"environment": "production"})
    with pytest.raises(ValueError, match="a redacted document holds"):
        dataclasses.replace(parsed(document(case("a", 1.0))), redacted=True)
