"""Redaction and projection."""

import json

import pytest

from digline.core import (
    REDACTED,
    CrossingRefusedError,
    Disclosure,
    DocumentRefusedError,
    ProjectionRefusedError,
    UnresolvedError,
    compare,
    project,
    project_served,
    redact,
    resolve_tokens,
    run_from_json,
    run_to_json,
)
from support.documents import Names, baseline, case, document, parsed
from support.full_document import FULL


def test_redaction_leaves_no_planted_text():
    text = run_to_json(parsed(FULL), redacted=True)
    assert "SECRET" not in text
    data = json.loads(text)
    assert data["results"][0]["responses"] == [{"withheld": True}] * 2
    assert data["results"][0]["verdicts"][0]["metadata"] == {"length": 12, "ok": True, "big": 2**80}
    assert data["artifacts"] == {"prompts/a.txt": {"withheld": True}}
    assert data["target_config"] == {
        "values": {"model": "small", "provider": "acme", "seed": None},
        "withheld": ["base_url", "fingerprint", "input_per_mtok", "resolved_model"],
    }
    run = run_from_json(text)
    assert (run.results[0].verdicts[0].reason, run.results[-1].suspended) == (REDACTED, REDACTED)
    assert run == redact(run)


def test_a_disclosure_lets_through_only_what_it_names():
    run = redact(parsed(FULL), Disclosure(frozenset({"model"}), frozenset({"branch"}), True))
    assert run.metadata == {"branch": "main"}
    assert set(run.results[0].verdicts[0].score.metadata) == {"model", "length", "ok", "big"}
    assert run.artifacts["prompts/a.txt"].text == "SECRET prompt\r\n"


@pytest.mark.parametrize("key", ["../x", "/etc/x", "C:x", "a\\.GIT\\config", ".digline/x"])
def test_a_file_from_outside_the_project_is_never_disclosed(key):
    run = parsed(document(artifacts={key: {"sha": "ab", "text": "x"}}))
    assert redact(run).artifacts[key].withheld
    with pytest.raises(CrossingRefusedError):
        redact(run, Disclosure(artifacts=True))


def test_projection_hides_every_name_and_resolves_back_to_the_redacted_run():
    names = Names()
    projected = project_served(parsed(FULL), names.mint)
    text = run_to_json(projected)
    for name in ("SECRET", "plain", "quality", "recall", "billing", "prompts", "small", "acme/"):
        assert name not in text
    assert len({row.kind for row in names.rows.values()}) == 10
    assert resolve_tokens(run_from_json(text), names.rows.get) == redact(parsed(FULL))


def test_projected_documents_compare_as_the_plain_ones_do():
    names = Names()
    run = project_served(parsed(document(case("a", 0.1), case("b", 0.9))), names.mint)
    before = project(parsed(baseline(case("a", 0.9), case("b", 0.9))), names.mint)
    assert compare(run, before).counts == {"regressed": 1, "unchanged": 1}
    with pytest.raises(ValueError, match="only the baseline is projected"):
        compare(parsed(document()), before)


@pytest.mark.parametrize(
    ("mint", "told"),
    [
        (lambda kind, text: "short", "not 22 characters"),
        (lambda kind, text: None, "not 22 characters"),
        (lambda kind, text: "a" * 22, "another name too"),
        (lambda kind, text, n=iter(range(99)): f"{next(n):022}", "differs from the one"),  # noqa: B008
    ],
)
def test_a_bad_minter_is_refused(mint, told):
    with pytest.raises(ProjectionRefusedError, match=told):
        project_served(parsed(FULL), mint)


def test_only_an_unprojected_baseline_is_projected_for_committing():
    with pytest.raises(ProjectionRefusedError, match="only a baseline"):
        project(parsed(document()), Names().mint)
    with pytest.raises(ProjectionRefusedError, match="already projected"):
        project(project(parsed(baseline()), Names().mint), Names().mint)


@pytest.mark.parametrize(
    "leak",
    [
        {"results": [case("a customer's name")]},
        {"metadata": {"n": 1}},
        {"config_hash": "a name"},
        {"created_at": "the day that Acme called"},
        {"digline_version": "1.0-acme"},
        {"redacted": False},
    ],
)
def test_a_document_that_claims_projection_must_hold_no_name(leak):
    clean = document(redacted=True, projected=True)
    assert parsed(clean).projected
    with pytest.raises(DocumentRefusedError, match="a projected document"):
        parsed(clean | leak)


def test_a_table_that_does_not_fit_is_refused():
    names = Names()
    projected = project_served(parsed(FULL), names.mint)
    some_row = next(iter(names.rows.values()))
    for lookup in (lambda token: None, lambda token: some_row):
        with pytest.raises(UnresolvedError):
            resolve_tokens(projected, lookup)
