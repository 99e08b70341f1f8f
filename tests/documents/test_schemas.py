"""Schemas 22 to 24: their keys, their refusals, and what redaction and projection make of them."""

import dataclasses
import json

import pytest

from digline.core import (
    CaseResult,
    Disclosure,
    DocumentRefusedError,
    Exclusion,
    RecordedResponse,
    Reviewed,
    Run,
    compare,
    project_served,
    redact,
    resolve_tokens,
    run_from_json,
    run_to_json,
)
from digline.core.run import RecordedStep
from digline.store import FileResultStore, RunRef
from support.documents import (
    BASELINE_FILE,
    BEFORE,
    CHECK_ID,
    DROP,
    Names,
    baseline,
    case,
    changed,
    document,
    dumps,
    key_of,
    parsed,
    suspended,
    verdict,
)

REVIEW = {"assertion_id": CHECK_ID, "check": "quality", "good": True}
EXCLUSION = {"at": BEFORE, "by": "Dana", "case_id": "flaky"}
ANSWER = {
    "context": ["SECRET passage"],
    "finish": "SECRET stop",
    "kind": "text",
    "output": "SECRET answer",
    "steps": [
        {"actor": "model", "finish": "tool_use", "index": 0},
        {"actor": "tool", "arguments": "SECRET", "index": 1, "result": "SECRET", "tool": "SECRET"},
        {"actor": "tool", "index": 2, "status": "error", "tool_absence": "not_reported"},
        {"actor": "model", "index": 3},
    ],
    "tools": ["SECRET", None],
}
OWN = verdict(0.9, "own", "00000000000000cc", metadata={"balance": 1200, "judgements": 3})
NEWEST = baseline(
    case(
        "plain",
        verdict(0.8, origin="builtin", metadata={"length": 12}),
        OWN | {"origin": "foreign"},
        responses=[ANSWER],
    ),
    case("approved", verdict(0.9, origin="builtin"), reviewed=REVIEW),
    case("unmarked", OWN),
    aggregate=[verdict(0.9, "recall", "00000000000000bb", origin="foreign", metadata={"tp": 1})],
    excluded_at_promotion=[EXCLUSION, EXCLUSION | {"case_id": "slow"}],
    judge_config={
        "identities": ["acme/judge"],
        "named": ["model", "provider", "score_prompt_digest"],
        "values": {"model": "judge", "provider": "acme", "score_prompt_digest": "0123456789abcdef"},
    },
    modules_unchecked=["billing_app"],
    schema_version=24,
    target_config={
        "named": ["base_url", "model", "provider", "tier"],
        "values": {
            "base_url": "SECRET",
            "model": "small",
            "provider": "acme",
            "seed": 1,
            "tier": 2,
        },
    },
)
RESPONSE, STEP = "results.0.responses.0", "results.0.responses.0.steps"


def test_every_key_survives_a_rewrite_and_the_trip_through_python_objects():
    run = parsed(NEWEST)
    assert (run.schema_version, run.upgraded_from) == (24, None)
    assert run_to_json(run) == dumps(NEWEST)
    assert run_to_json(dataclasses.replace(run, results=list(run.results))) == dumps(NEWEST)
    assert run.results[0].responses[0].steps[0] == RecordedStep(0, "model", "tool_use")
    assert run.results[1].reviewed == Reviewed("quality", CHECK_ID, True)
    assert run.excluded_at_promotion[0] == Exclusion("flaky", "Dana", BEFORE)


@pytest.mark.parametrize("schema", [22, 23, 24])
def test_a_large_document_keeps_its_schema(folder, schema):
    cases = (case(f"c{n}", verdict(1.0, origin="builtin")) for n in range(1500))
    data = document(*cases, schema_version=schema)
    folder.write(f".digline/acme/runs/support/{key_of(data)}.json", dumps(data).encode())
    run = FileResultStore(folder.path).read_run(RunRef("acme", "support", key_of(data)))
    assert run_to_json(run) == dumps(data)


@pytest.mark.parametrize(
    ("path", "value", "told"),
    [
        ("results.0.verdicts.0.origin", "custom", "verdicts[0].origin"),
        ("results.0.verdicts.0.origin", True, "verdicts[0].origin"),
        ("results.0.verdicts.0.origin", {"builtin": None}, "verdicts[0].origin"),
        ("aggregate.0.origin", "", "aggregate[0].origin"),
        ("target_config.named", "model", "target_config.named"),
        ("target_config.named", [1], "target_config.named"),
        ("judge_config.named", ["seed"], '"seed" is named, but neither given nor withheld'),
        *((f"{RESPONSE}.finish", value, "responses[0].finish") for value in (None, 1, ["stop"])),
        *((f"{RESPONSE}.tools", value, "responses[0].tools") for value in (None, "a", [1], [{}])),
        *((f"{RESPONSE}.context", value, "responses[0].context") for value in (None, "a", [1])),
        *((STEP, value, "responses[0].steps") for value in (None, {}, ["model"], [["model", 0]])),
        (f"{STEP}.0.index", 1, "steps[0] has the index 1"),
        *((f"{STEP}.0.index", value, "steps[0]") for value in (DROP, 0.0, False, "0", -1)),
        *((f"{STEP}.0.actor", value, "steps[0]") for value in (DROP, "user", {"model": None})),
        *((f"{STEP}.0.finish", value, "steps[0]") for value in ("", None, 1)),
        (f"{STEP}.0.tool", "search", "a model step holds the keys of a tool call"),
        (f"{STEP}.0.status", "success", "a model step holds the keys of a tool call"),
        (f"{STEP}.0.text", "hello", "unknown field `text`"),
        (f"{STEP}.1.finish", "stop", "steps[1]: a tool step has a finish"),
        (f"{STEP}.1.tool", DROP, "steps[1]: a tool call needs either a tool"),
        (f"{STEP}.1.result_absence", "not_reported", "both a result and a result_absence"),
        (f"{STEP}.3.actor", "tool", "steps[3]: a tool call needs either a tool"),
        *(
            (RESPONSE, {form: True, key: ANSWER[key]}, f"{form} response holds")
            for form in ("withheld", "oversize")
            for key in ("finish", "tools", "steps", "context")
        ),
        *(
            ("results.1.reviewed", value, "reviewed")
            for value in (None, True, [CHECK_ID, "q", True])
        ),
        *(
            (f"results.1.reviewed.{key}", value, "reviewed")
            for key in ("check", "assertion_id")
            for value in ("", 7, DROP)
        ),
        *(("results.1.reviewed.good", value, "reviewed") for value in (1, "yes", None, DROP)),
        ("results.1.reviewed.held_out", True, "unknown field `held_out`"),
        ("results.1.reviewed.assertion_id", "another", "no verdict has the assertion_id"),
        ("results.1.canary", True, "cannot be a canary or a calibration case"),
        (
            "results.1.calibration",
            {"assertion_id": CHECK_ID, "check": "quality", "high": 0.6, "low": 0.4},
            "cannot be a canary or a calibration case",
        ),
        *(("excluded_at_promotion", value, "excluded_at_promotion") for value in (None, ["a"])),
        *(
            (f"excluded_at_promotion.0.{key}", value, "excluded_at_promotion[0]")
            for key in ("case_id", "by", "at")
            for value in (DROP, None, 7)
        ),
        ("excluded_at_promotion.0.why", "slow", "unknown field `why`"),
        ("excluded_at_promotion.0.case_id", "", "case_id is empty"),
        ("excluded_at_promotion.0.by", "", "by is empty"),
        ("excluded_at_promotion.0.case_id", "slow", 'the case "slow" twice'),
        ("excluded_at_promotion.0.case_id", "plain", "both in results and in excluded"),
        ("schema_version", 25, "schema_version is 25, and this release reads 4 to 24"),
    ],
)
def test_a_broken_rule_is_refused_by_its_place(path, value, told):
    with pytest.raises(DocumentRefusedError) as refusal:
        parsed(changed(NEWEST, path, value))
    assert told in str(refusal.value)


def test_null_is_absent_for_origin_and_named_and_a_suspended_review_needs_no_verdict():
    run = parsed(
        document(
            case("a", verdict(1.0, origin=None)),
            suspended("b") | {"reviewed": REVIEW},
            schema_version=23,
            judge_config={"named": []},
            target_config={"named": None},
        )
    )
    assert run.results[0].verdicts[0].origin is run.target_config.named is None
    assert json.loads(run_to_json(run))["judge_config"] == {"named": []}


@pytest.mark.parametrize(
    ("schema", "left_out"),
    [
        (24, []),
        (23, ["score_prompt_digest"]),
        (22, ["score_prompt_digest", "finish", "tools", "steps"]),
        (21, ["score_prompt_digest", "finish", "tools", "steps", "origin", "named"]),
    ],
)
def test_an_older_schema_is_written_without_the_newer_keys(schema, left_out):
    run = parsed(NEWEST | {"results": NEWEST["results"][:1], "excluded_at_promotion": []})
    text = run_to_json(dataclasses.replace(run, schema_version=schema))
    keys = ["score_prompt_digest", "finish", "tools", "steps", "origin", "named", "context"]
    assert [key for key in keys if f'"{key}"' not in text] == left_out
    assert run_from_json(text).schema_version == schema


def test_a_run_is_raised_to_the_schema_that_it_needs_and_by_default_loses_no_key():
    def schema(*results, **fields):
        return Run("acme", "test", "support", "ab", BEFORE, None, results, **fields).schema_version

    plain, marked = (parsed(NEWEST).results[n].verdicts for n in (2, 0))
    stopped = CaseResult("a", plain, responses=[RecordedResponse("x", "text", finish="stop")])
    reviewed = parsed(NEWEST).results[1]
    assert [schema(one) for one in (CaseResult("a", plain), CaseResult("a", marked), stopped)] == [
        21,
        22,
        23,
    ]
    assert [schema(one, schema_version=21) for one in (stopped, reviewed)] == [21, 23]
    assert schema(excluded_at_promotion=(Exclusion("a", "Dana", BEFORE),), schema_version=21) == 24
    with pytest.raises(DocumentRefusedError, match="schema_version is 25"):
        schema(schema_version=25)


def test_redaction_keeps_the_new_facts_and_none_of_the_new_text():
    text = run_to_json(parsed(NEWEST), redacted=True)
    data = json.loads(text)
    assert "SECRET" not in text
    assert data["excluded_at_promotion"] == NEWEST["excluded_at_promotion"]
    assert data["results"][1]["reviewed"] == REVIEW
    assert data["target_config"]["named"] == NEWEST["target_config"]["named"]
    assert [one["origin"] for one in data["results"][0]["verdicts"]] == ["builtin", "foreign"]


def test_projection_shows_only_the_words_that_digline_chose():
    names = Names()
    text = run_to_json(project_served(parsed(NEWEST), names.mint))
    for name in ("SECRET", "Dana", "flaky", "quality", "balance", "1200", "billing_app", '"tp"'):
        assert name not in text
    data = json.loads(text)
    hidden = {names.mint("metadata_key", "balance"): {"withheld": True}, "judgements": 3}
    verdicts = [one for each in data["results"] for one in each["verdicts"]]
    assert [one["metadata"] for one in verdicts] == [{"length": 12}, hidden, {}, hidden]
    # `seed` is a word of digline's but not `named`, and `tier` the reverse.
    seed, tier = (names.mint("target_config_key", key) for key in ("seed", "tier"))
    assert data["target_config"]["values"] == {
        "model": names.mint("target_config_value", "small"),
        "provider": names.mint("target_config_value", "acme"),
        seed: 1,
        tier: 2,
    }
    assert data["target_config"]["withheld"] == ["base_url"]
    assert data["modules_unchecked"] == [names.mint("module_name", "billing_app")]
    assert data["results"][1]["reviewed"]["check"] == names.mint("calibration_check", "quality")
    assert data["excluded_at_promotion"] == [
        {"at": BEFORE, "by": names.mint("person", "Dana"), "case_id": token}
        for token in sorted(names.mint("case_id", key) for key in ("flaky", "slow"))
    ]
    resolved, redacted = resolve_tokens(run_from_json(text), names.rows.get), redact(parsed(NEWEST))
    assert resolved.results[2].verdicts[0].score.metadata["balance"] == {"withheld": True}
    for field in ("excluded_at_promotion", "modules_unchecked", "target_config", "judge_config"):
        assert getattr(resolved, field) == getattr(redacted, field)


def test_a_projection_at_schema_21_has_a_token_for_every_setting():
    run = parsed(document(case("a", OWN), target_config=NEWEST["target_config"]))
    data = json.loads(run_to_json(project_served(run, Names().mint)))
    assert data["schema_version"] == 21
    assert {len(key) for key in data["target_config"]["values"]} == {22}
    assert data["results"][0]["verdicts"][0]["metadata"] == OWN["metadata"]


@pytest.mark.parametrize(
    ("path", "value", "is_refused"),
    [
        ("results.0.verdicts.1.metadata", {"balance": 1200}, True),
        ("results.0.verdicts.1.metadata", {"balance": {"withheld": True}}, True),
        ("results.0.verdicts.1.metadata", {"a" * 22: 1200}, True),
        ("results.2.verdicts.0.metadata", {"balance": 1200}, False),  # as before it was migrated
        ("modules_unchecked", ["billing_app"], False),
        ("target_config.named", [], True),
        ("results.1.reviewed.check", "quality", True),
        ("excluded_at_promotion.0.by", "Dana", True),
        ("excluded_at_promotion.0.case_id", "flaky", True),
        ("excluded_at_promotion.0.at", "when Dana called", True),
    ],
)
def test_what_a_projected_document_may_hold_in_clear(path, value, is_refused):
    clean = json.loads(run_to_json(project_served(parsed(NEWEST), Names().mint)))
    if is_refused:
        with pytest.raises(DocumentRefusedError, match="a projected document"):
            parsed(changed(clean, path, value))
    else:
        assert parsed(changed(clean, path, value)).projected


def test_a_comparison_ignores_origins_names_and_a_digest_that_only_one_side_has():
    newer = parsed(NEWEST | {"results": NEWEST["results"][:1], "excluded_at_promotion": []})
    older = run_from_json(run_to_json(dataclasses.replace(newer, schema_version=21)))
    for comparison in (compare(newer, older), compare(older, newer)):
        assert comparison.counts == {"unchanged": 3}
        assert not (comparison.judge_config_changed or comparison.target_config_changed)
    reworded = changed(NEWEST, "judge_config.values.score_prompt_digest", "f" * 16)
    assert compare(parsed(reworded), parsed(NEWEST)).judge_config_changed


def test_a_disclosure_takes_either_name_for_the_files():
    assert Disclosure(artifact_body=True) == Disclosure(artifacts=True) != Disclosure()
    assert Disclosure(frozenset(), frozenset(), True).artifact_body
    for field in ("artifacts", "artifact_body"):
        assert dataclasses.replace(Disclosure(artifact_body=True), **{field: False}) == Disclosure()


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(document(schema_version=23, sources={"files": {"schema_version": "7"}})),
        json.dumps({"schema_version": 23} | document(case("a" * 300_000), schema_version=23)),
        "\ufeff" + dumps(document(schema_version=23)).replace("\n", "\r\n"),
    ],
    ids=["nested key", "number first", "BOM and CRLF"],
)
def test_a_baselines_schema_is_found_however_it_is_laid_out(folder, text):
    folder.write(BASELINE_FILE, text.encode())
    assert FileResultStore(folder.path).schema_of("acme", "support") == 23
