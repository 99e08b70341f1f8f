import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from digline._i18n import words_in
from digline.core import compare, redact, run_to_json
from digline.core.browse import Findings
from digline.report.explain import check_groups
from digline.report.summary import row_label
from support.documents import (
    CHECK_ID,
    baseline,
    case,
    document,
    key_of,
    lay_out,
    parsed,
    suspended,
    verdict,
)

BAND = {"check": "quality", "assertion_id": CHECK_ID, "low": 0.2, "high": 0.9}
GATES = [{"assertion_id": CHECK_ID, "alpha": 0.01, "min_drop": 0.01, "max_case_drop": None}]
CONFIG = {"values": {"provider": "p", "model": "m", "base_url": "secret.example"}}


def about(payload, subject, *keys):
    facts = [fact for fact in payload["facts"] if fact["about"] == subject]
    return [tuple(fact.get(key) for key in keys) for fact in facts]


def every_kind(folder):
    noisy = {"floor_standard_errors": 2.0}
    before = baseline(
        *(case(name, 0.8) for name in ("dip", "fall", "gone", "error", "rise", "still", "paused")),
        case("tolerated", verdict(0.8, tolerance=0.1)),
        case("wobble", verdict(0.8, samples=[0.7, 0.8, 0.9], **noisy)),
        case("scale", 0.8, calibration=BAND),
    )
    scores = {"dip": 0.7, "fall": 0.1, "error": None, "rise": 0.9, "still": 0.8, "new": 1.0}
    run = document(
        *(case(*item) for item in scores.items()),
        suspended("paused"),
        case("tolerated", verdict(0.75, tolerance=0.1)),
        case("wobble", verdict(0.7, **noisy)),
        case("scale", 0.3, calibration=BAND),
    )
    lay_out(folder, run, before)
    return run, before


def test_json_lists_every_check_that_moved(folder):
    run, before = every_kind(folder)
    payload = folder.json("explain", "--json", exits=1)
    assert (payload["scope"], payload["exit_code"]) == ("comparison", 1)
    assert (payload["run_key"], payload["baseline_key"]) == (key_of(run), key_of(before))
    assert about(payload, "run", "kind", "count", "state") == [
        *(("cases", 10, None), ("checks", 9, None), ("unjudged", 1, None)),
        *(("suspended", 1, None), ("within_noise", 1, None), ("suite_config", 0, False)),
    ]
    assert about(payload, "check", "kind", "case_id", "delta", "threshold", "noise_source") == [
        ("regressed", "dip", -0.1, 0.5, ""),
        ("regressed", "fall", -0.7, 0.5, ""),
        ("errored", "error", None, 0.5, ""),
        ("new", "new", None, 0.5, ""),
        ("missing", "gone", None, None, ""),
        ("missing", "paused", None, None, ""),
        ("improved", "rise", 0.1, 0.5, ""),
        ("unchanged", "tolerated", -0.05, 0.5, ""),
        ("within_noise", "wobble", -0.1, 0.5, "reference"),
        ("suspended", "paused", None, None, ""),
    ]
    assert [(check["cases"], check["mean_change"]) for check in payload["paired"]] == [
        (6, -0.141667)
    ]


def test_text_puts_the_worst_first_and_quotes_no_reason(folder):
    every_kind(folder)
    text = folder.digline("explain", exits=1).stdout
    assert text.startswith("2 checks got worse")
    assert "\nWhat differs underneath\n" in text
    assert "  quality · Over 6 cases the mean went 0.800000 → 0.658333 (-0.141667, 95%" in text
    assert (
        "  Got worse (2):\n"
        "    fall · quality · Went from passing to failing (0.800000 → 0.100000), "
        "below the threshold 0.500000.\n"
        "    dip · quality · Dropped by more than the tolerance 0.000000 (0.800000 → 0.700000).\n"
    ) in text
    assert text.endswith("  Suspended cases (1):\n    paused\n")
    assert "the judge said so" not in text
    assert "the endpoint is down" not in text
    assert "  Peggiorati (2):\n" in folder.digline("explain", "--locale", "it", exits=1).stdout


def test_settings_that_differ(folder):
    def files(text):
        return {"prompt.md": {"sha": f"{len(text):064}", "text": text}}

    before = baseline(
        case("a", verdict(0.55, tolerance=0.2)),
        artifacts=files("keep\n-- rule\n"),
        target_config=CONFIG,
    )
    run = document(
        case("a", verdict(0.45, threshold=0.2, tolerance=0.2)),
        artifacts=files("keep\n++ one\ntwo\n"),
        target_config={"values": CONFIG["values"] | {"model": "m2", "base_url": "other.example"}},
    )
    key = lay_out(folder, run, before)
    payload = folder.json("explain", "--run", key, "--json", exits=1)
    assert about(payload, "setting", "name", "after", "added", "removed", "direction") == [
        ("prompt.md", None, 2, 1, None),
        ("base_url", None, 0, 0, None),
        ("model", "m2", 0, 0, None),
        ("quality.threshold", 0.2, 0, 0, "loosened"),
    ]
    assert about(payload, "check", "kind", "threshold") == [("regressed", 0.5)]
    assert (
        "  file: prompt.md · changed (+2 -1)\n  target: base_url · withheld\n"
        "  target: model · m → m2\n  rule: quality · threshold 0.5 → 0.2 (loosened)\n"
    ) in folder.digline("explain", "--run", key, exits=1).stdout


def test_a_run_alone_exits_0_whatever_fails(folder):
    run = document(
        case("low", verdict(0.3, samples=[0.2, 0.4])),
        case("fine", 0.9),
        case("scale", 0.3, calibration=BAND),
        aggregate=[verdict(0.1, "recall", "b" * 16)],
        target_config=CONFIG,
    )
    lay_out(folder, run)
    payload = folder.json("explain", "--json")
    assert payload["scope"] == "run"
    assert "baseline_key" not in payload
    assert about(payload, "check", "kind", "scope", "case_id", "noise_min", "noise_source") == [
        ("failing", "case", "low", 0.2, "run"),
        ("failing", "run", "", None, ""),
    ]
    assert about(payload, "setting", "name", "after", "withheld") == [
        *(("model", "m", False), ("provider", "p", False), ("base_url", None, True))
    ]
    text = folder.digline("explain").stdout
    assert "<run> · recall · Scored 0.100000, below the threshold 0.500000.\n" in text
    assert "secret" not in text + json.dumps(payload)


def test_a_run_alone_is_no_answer_if_unjudged_or_stale(folder):
    key = lay_out(folder, document(case("a", 0.9), case("b", None)))
    assert "b · quality · Could not be judged." in folder.digline("explain", exits=2).stdout
    lay_out(folder, document(case("a", 0.9)))
    folder.edit("suite.py", '"x"', '"y"')
    assert folder.json("explain", "--json", exits=2)["unjudged_causes"] == ["stale"]
    assert folder.json("explain", "--run", key, "--json")["stale"] is True


def test_a_gate_has_its_own_line_and_excuses_its_cases(folder):
    before = baseline(*(case(f"c{n:04}", 0.8) for n in range(1200)), gates=GATES)
    run = document(*(case(f"c{n:04}", 0.7) for n in range(1200)), gates=GATES)
    lay_out(folder, run, before)
    facts = about(folder.json("explain", "--json", exits=1), "check", "kind", "threshold")
    assert facts == [("regressed", None)] + [("within_noise", 0.5)] * 1200
    text = folder.digline("explain", exits=1).stdout
    assert "(1):\n    <run> · quality[paired] · Over 1200 cases" in text
    assert text.count("Left to the check's paired gate (0.800000 → 0.700000).") == 1200


verdicts = st.builds(
    verdict,
    st.sampled_from([None, 0.0, 0.4, 0.5, 0.55, 1.0]),
    check_id=st.sampled_from([CHECK_ID, "b" * 16]),
    threshold=st.sampled_from([0.3, 0.5]),
    samples=st.sampled_from([None, [0.4, 0.6]]),
    tolerance=st.sampled_from([0.0, 0.05]),
    floor_standard_errors=st.sampled_from([1.0, 3.0]),
    metadata=st.sampled_from([{}, {"considered": 3, "errored_excluded": 1}, {"considered": 4}]),
)
cases = st.dictionaries(st.sampled_from("abc"), st.tuples(verdicts, st.booleans())).map(
    lambda found: [case(name, v, canary=canary) for name, (v, canary) in found.items()]
)
runs = st.builds(document, results=cases, aggregate=st.lists(verdicts, max_size=1))


@given(runs, runs)
def test_each_line_says_what_the_comparison_says_of_its_row(run, before):
    comparison = compare(parsed(run), parsed(before))
    groups = check_groups(Findings(comparison), comparison, words_in("en"), ())
    moved = (row for row in comparison.deltas if row.outcome != "unchanged" or row.delta)
    expected = sorted(f"{row_label(row)} · {row.reason}" for row in moved)
    assert sorted(line for _, lines in groups for line in lines) == expected


def test_private_settings_that_are_equal_do_not_differ(folder):
    def behind(model):
        return {"target_config": {"values": CONFIG["values"] | {"resolved_model": model}}}

    before = baseline(case("a", 1.0), **behind("m-1"))
    for model, differing in (("m-1", []), ("m-2", [("resolved_model", None, True)])):
        lay_out(folder, document(case("a", 1.0), **behind(model)), before)
        assert (
            about(folder.json("explain", "--json"), "setting", "name", "after", "withheld")
            == differing
        )


def test_a_run_does_not_differ_from_its_redacted_self(folder):
    run = document(case("a", 1.0), target_config=CONFIG)
    lay_out(folder, run, json.loads(run_to_json(redact(parsed(run)))))
    assert about(folder.json("explain", "--json"), "setting", "name") == []


@pytest.mark.parametrize(
    ("now", "line"), [(["p/new"], "p/old → p/new"), (["p/old", "p/new"], "p/old → p/new, p/old")]
)
def test_a_swapped_judge_is_one_change(folder, now, line):
    run = document(case("a", 1.0), judge_config={"identities": now})
    lay_out(folder, run, baseline(case("a", 1.0), judge_config={"identities": ["p/old"]}))
    for command in ("compare", "explain"):
        output = folder.digline(command).stdout
        assert output.count(line) == 2 and "unset" not in output  # the headline, and its own line


@pytest.mark.parametrize("has_baseline", [True, False])
def test_errors_are_counted_by_their_source_and_never_quoted(folder, has_baseline):
    def error(**more):
        return verdict(None, reason="SECRET", **more)

    down = [case(name, error(), error(check_id="b"), error_kind="raised") for name in "ab"]
    odd = [case("c", error(name="tone")), case("d", error(metadata={"agreement": 0.5}))]
    before = baseline(case("e", 1.0)) if has_baseline else None
    lay_out(folder, document(*down, *odd, case("e", 1.0)), before)
    for command in ("explain", "compare")[: 1 + has_baseline]:
        output = folder.digline(command, exits=2).stdout
        assert (
            "Why: the target raised an error (2 cases), too few samples of quality agree (1 case), "
            "tone gave no score (1 case)."
        ) in output
        hint = "`digline report`" if command == "explain" else "error's message: digline report"
        assert hint in output and "SECRET" not in output
