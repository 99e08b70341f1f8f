"""What the reader turns down, and that it says where."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from digline.core import (
    Artifact,
    CalibrationBand,
    CaseResult,
    DocumentRefusedError,
    Score,
    SystemConfig,
    Usage,
    Verdict,
    run_from_json,
)
from support.documents import DROP, case, changed, document, dumps, parsed
from support.full_document import FULL

VERDICT = "results.0.verdicts.0"


@pytest.mark.parametrize(
    ("path", "value", "told"),
    [
        ("results", DROP, "missing field `results`"),
        ("results", None, "results: invalid type: null"),
        ("results.0.verdicts", DROP, "results[0]: missing field `verdicts`"),
        ("results.0", [], "expected a case object"),
        ("results.0.case_id", None, "results[0].case_id: expected a string"),
        ("results.0.case_id", 1.0, "expected a string"),
        ("results.0.case_id", "", "case_id is empty"),
        ("results.1.case_id", "plain", '"plain" is repeated, in results[0] and results[1]'),
        ("results.0.suspended", True, "suspended_reason is missing"),
        ("results.2.canary", True, "a canary cannot be a calibration"),
        ("results.2.calibration.low", 0.7, "0 < low <= high < 1"),
        ("results.2.calibration.assertion_id", "other", "no verdict has the assertion_id"),
        ("results.3.error_kind", None, "results[3].error_kind"),
        ("results.3.responses", [{"withheld": True}], "has responses"),
        ("results.0.responses.0.kind", DROP, "an output and its kind"),
        ("results.0.responses.0.oversize", True, "an oversize response holds text"),
        ("results.0.responses.1.withheld", True, "holds something else"),
        ("results.0.responses.0.tool_calls.0.tool", "", "needs either a tool"),
        ("results.0.responses.0.tool_calls.1.result", "x", "both a result and"),
        ("results.0.responses.0.usage.thinking_tokens", 31, "above output_tokens"),
        (f"{VERDICT}.status", "fail", 'results[0] (case "plain").verdicts[0]: status is "fail"'),
        (f"{VERDICT}.score", DROP, "missing field `score`"),
        (f"{VERDICT}.score", None, 'no score against the threshold 0.5 makes it "error"'),
        (f"{VERDICT}.score", 1.0000004, "outside [0, 1]"),
        (f"{VERDICT}.score", True, "verdicts[0].score"),
        (f"{VERDICT}.score", float("nan"), "verdicts[0].score"),
        (f"{VERDICT}.score", 10**400, "out of range"),
        (f"{VERDICT}.threshold", -0.1, "threshold -0.1 is outside"),
        (f"{VERDICT}.tolerance", -1, "tolerance -1"),
        (f"{VERDICT}.reason", DROP, "reason is missing"),
        (f"{VERDICT}.reason", "\ud800", "verdicts[0].reason"),
        (f"{VERDICT}.assertion_id", 7, "expected a string"),
        (f"{VERDICT}.sample_min", 0.6, "the least and the greatest"),
        (f"{VERDICT}.samples", DROP, "the least and the greatest"),
        (f"{VERDICT}.sample_means", False, "expected true"),
        (f"{VERDICT}.floor_standard_errors", 0, "above 0"),
        (f"{VERDICT}.metadata", [], "expected an object"),
        (f"{VERDICT}.metadata", {"x": float("inf")}, "metadata"),
        (f"{VERDICT}.metadata", {"x": "\udc00"}, "metadata"),
        ("aggregate.0.status", "error", "aggregate[0]: status"),
        ("tenant", "", "tenant is empty"),
        ("redacted", True, "a redacted document holds"),
        ("projected", None, "projected: invalid type"),
        ("pinned", ["other.txt"], "is pinned, but is not an artifact"),
        ("artifacts", {"a": {"text": "x"}}, 'artifacts["a"]: sha is missing'),
        ("judge_samples", 1, "0, or at least 2"),
        ("rejudged_from", None, "without rejudged_from"),
        ("target_config", None, "target_config"),
        ("target_config.values.model", DROP, "a provider and a model"),
        ("target_config.values.seed", [1], "nested"),
        ("target_config.withheld", ["model"], "both withheld and given"),
        ("judge_config.identities", ["other/judge"], 'is not "acme/judge"'),
        ("usage.target.counted", 5, "usage.target: counted is above calls"),
        ("gates.0.alpha", 0.5, "gates[0]: alpha"),
        ("gates", FULL["gates"] * 2, "each once"),
        ("schema_version", 25, "schema_version is 25"),
        ("schema_version", DROP, "schema_version is 0"),
        ("schema_version", 21.0, "schema_version: invalid type"),
    ],
)
def test_a_broken_rule_is_refused_by_its_place(path, value, told):
    with pytest.raises(DocumentRefusedError) as refusal:
        parsed(changed(FULL, path, value))
    assert told in str(refusal.value)


def test_a_newer_schema_is_named_whatever_else_it_changed():
    with pytest.raises(DocumentRefusedError, match="schema_version is 25"):
        parsed(FULL | {"schema_version": 25, "results": {"by_id": {}}})


@pytest.mark.parametrize(
    ("once", "told"),
    [
        ('"score": 0.75,', "duplicate field `score`"),
        ('"length": 12,', '"length" is repeated'),
        ('"resolved_model": "SECRET-v2",', '"resolved_model" is repeated'),
    ],
)
def test_a_key_repeated_by_a_bad_merge_is_refused(once, told):
    with pytest.raises(DocumentRefusedError, match=told):
        run_from_json(dumps(FULL).replace(once, once * 2))


@pytest.mark.parametrize("before", ['"aggregate"', '"length"', '"suspended"', '"seed"'])
def test_nesting_is_limited_under_any_key(before):
    def nested(levels):
        deep = '"a_deep_key": ' + "[" * levels + "]" * levels + ","
        return dumps(FULL).replace(before, deep + before, 1)

    with pytest.raises(DocumentRefusedError, match="limit of 128 levels"):
        run_from_json(nested(200_000))
    if before != '"seed"':  # a setting is never nested
        assert run_from_json(nested(110)).tenant == "acme"


def test_an_integer_too_long_for_python_is_refused():
    with pytest.raises(DocumentRefusedError, match="metadata: number out of range"):
        run_from_json(dumps(FULL).replace('"length": 12', '"length": ' + "9" * 4301))


def test_bytes_that_are_not_utf8_are_refused_by_offset():
    with pytest.raises(DocumentRefusedError, match="not UTF-8 at byte 0"):
        run_from_json(dumps(document(case("a"))).encode("utf-16"))


@given(st.integers(0, len(dumps(FULL).encode()) - 2))
def test_a_document_cut_anywhere_is_refused(length):
    with pytest.raises(DocumentRefusedError):
        run_from_json(dumps(FULL).encode()[:length])


@pytest.mark.parametrize(
    "build",
    [
        lambda: Score("n", float("nan")),
        lambda: Score("n", 0.5, samples=[0.4, 0.6], sample_min=0.4, sample_max=0.5),
        lambda: Verdict(Score("n", 0.6999995), 0.7, "pass", "r", assertion_id="i"),
        lambda: Verdict(Score("n", 1), 1, "pass", "r", float("inf"), assertion_id="i"),
        lambda: CaseResult("a", suspended=""),
        lambda: CalibrationBand("n", 0.0, 0.5, "i"),
        lambda: Artifact(text="x", withheld=True),
        lambda: SystemConfig({"provider": "p", "model": "m", "temperature": float("nan")}),
        lambda: Usage(-1, 0),
        lambda: Usage(float("inf"), 0),
    ],
)
def test_constructors_hold_the_readers_rules(build):
    with pytest.raises(ValueError, match=r"."):
        build()
