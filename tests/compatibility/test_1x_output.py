"""What scripts, clients and programs that were written for digline 1.x find."""

import json
from typing import get_args

import pytest

from digline.core import TokenKind, compare, is_token, project_served
from digline.host import SuiteRuns, left_out, left_out_parts, suite_runs
from digline.store import FileResultStore
from mcp_server.client import serving
from support.documents import (
    BASELINE_FILE,
    CHECK_ID,
    Names,
    baseline,
    case,
    document,
    dumps,
    key_of,
    lay_out,
    parsed,
    run_file,
    verdict,
)
from support.registers import day


def judged(score, **more):
    return verdict(score, judged=True, **more)


def tally(facts, kind):
    return next(fact for fact in facts if (fact["about"], fact["kind"]) == ("run", kind))


@pytest.mark.parametrize(("schema", "version"), [(21, 3), (22, 5), (24, 5)])
def test_each_command_has_both_spellings_and_the_version_of_its_schema(folder, schema, version):
    config = {"values": {"provider": "p", "model": "m", "resolved_model": "m-1"}}
    shared = {"schema_version": schema, "target_config": config}
    before = baseline(case("a", judged(0.9)), case("gone", judged(0.9)), **shared)
    now = document(
        case("a", judged(0.9, threshold=0.6)), case("new", judged(0.9, threshold=0.6)), **shared
    )
    lay_out(folder, before | {"promoted_at": None})
    key = lay_out(folder, now, before)
    compared = folder.json("compare", "--json", "full", exits=2)
    explained = folder.json("explain", "--json", exits=2)
    diffed = folder.json("diff", key_of(before), key, "--json", "full")
    listed, log = folder.json("list", "--json"), folder.json("log", "--json")
    assert {each["output_version"] for each in (compared, explained, diffed, listed, log)} == {
        version
    }
    for found, old, new in [
        (compared["shape"][0], "check", "assertion"),
        (compared["suite_deltas"][0], "rule", "assertion"),
        (tally(explained["facts"], "shape")["shape"], "check", "assertion"),
        (explained, "scope", "reading"),
        (diffed, "runs", "sides"),
        (listed, "runs", "rows"),
        (log["spans"][0], "answered", "reported"),
        (log["reference"]["target"], "answered", "reported"),
    ]:
        assert found[old] and found[old] == found[new]
    assert compared["cases_changed"] == {"added": ["new"], "removed": ["gone"]}
    assert [compared[f"cases_{how}"] for how in ("added", "removed", "excluded")] == [1, 1, 0]
    assert compared["excluded_at_promotion"] == []
    text = folder.digline("compare", exits=2).stdout
    assert "cases added: new\n" in text and "cases removed: gone\n" in text


def test_compare_gives_the_baselines_exclusions(folder):
    excluded = [{"case_id": "leaked", "by": "support team", "at": baseline()["promoted_at"]}]
    before = baseline(case("a", 0.9), schema_version=24, excluded_at_promotion=excluded)
    lay_out(folder, document(case("a", 0.9), schema_version=24), before)
    payload = folder.json("compare", "--json", "full")
    assert (payload["cases_excluded"], payload["excluded_at_promotion"]) == (1, excluded)


def test_explain_lists_bands_and_uncertain_scores(folder):
    band = {"assertion_id": CHECK_ID, "check": "quality", "low": 0.3, "high": 0.45}
    review = {"assertion_id": CHECK_ID, "check": "quality", "good": True}

    def sampled(agreement, errored=0):
        metadata = {"samples": 3, "agreement": agreement, "errored_samples": errored}
        return judged(0.8, samples=[0.7, 0.9], metadata=metadata)

    cases = [
        *(case("above", judged(0.5), calibration=band), case("below", 0.1, calibration=band)),
        *(case("near", judged(0.55)), case("far", judged(0.550001)), case("errored", judged(None))),
        *(
            case("tolerant", judged(0.3, tolerance=0.2)),
            case("tight", judged(0.52, tolerance=0.01)),
        ),
        *(case("split", sampled(0.666667, 1)), case("steady", sampled(1.0))),
        *(case("unjudged", 0.5), case("reviewed", judged(0.5), reviewed=review)),
    ]
    lay_out(folder, document(*cases, schema_version=23))
    facts = folder.json("explain", "--json", exits=2)["facts"]
    common = {"check": "quality", "low": 0.3, "high": 0.45}
    assert tally(facts, "calibration")["bands"] == [
        common | {"case_id": "above", "score": 0.5, "side": "above"},
        common | {"case_id": "below", "score": 0.1, "side": "below"},
    ]
    near = {"check": "quality", "threshold": 0.5, "margin": 0.05, "margin_declared": False}
    near |= {"near": True, "split": False, "agreement": None, "errored_samples": 0}
    split = {"near": False, "split": True, "agreement": 0.666667, "errored_samples": 1}
    assert tally(facts, "uncertain") == {"about": "run", "kind": "uncertain", "state": None} | {
        "count": 3,
        "uncertain": [
            near | {"case_id": "near", "score": 0.55},
            near | {"case_id": "tolerant", "score": 0.3, "margin": 0.2, "margin_declared": True},
            near | split | {"case_id": "split", "score": 0.8},
        ],
    }


@pytest.mark.parametrize("labelled", [0, 2])
@pytest.mark.parametrize(("score", "counted"), [(0.9, False), (0.6, True)])
def test_an_aggregate_without_labels_may_fall_but_not_rise_over_fewer_cases(
    labelled, score, counted
):
    def aggregate(score, labelled, unlabelled, suspended):
        counts = {"considered": labelled, "unlabelled_excluded": unlabelled}
        found = verdict(
            score, "mean", origin="foreign", metadata=counts | {"suspended_excluded": suspended}
        )
        return {"aggregate": [found], "schema_version": 22}

    before = baseline(case("a", 0.9), **aggregate(0.7, labelled, 4, 0))
    now = document(case("a", 0.9), **aggregate(score, labelled // 2, 3, 1 + labelled // 2))
    comparison = compare(parsed(now), parsed(before))
    assert comparison.deltas[-1].denominator_moved is not counted
    assert comparison.has_regressions is counted


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (["where", "--tenant", "acme"], "digline where"),
        (["suggest", "--suite", "suite.py"], "digline suggest"),
        (["record", "on", "--tenant", "acme"], "digline record"),
        (["record", "proxy", "--tenant", "acme"], "digline record proxy"),
        (["view", "--allow-record"], "view --allow-record"),
    ],
)
def test_what_only_1x_has_is_refused_by_name(folder, words, name):
    done = folder.call("digline", *words, exits=64)
    assert f"`{name}` is part of digline 1.x" in done.stderr and done.stdout == ""


@pytest.mark.slow
def test_an_mcp_client_of_1x(folder):
    review = {"assertion_id": CHECK_ID, "check": "quality", "good": False}
    cases = [case("no", 0.9, reviewed=review), *(case(f"c{n}", judged(0.5)) for n in range(300))]
    aggregate = [verdict(0.9, f"{n}" * 100, f"{n:016}") for n in range(9)]
    for n in range(1, 21):
        older = document(
            case("a", 0.9), created_at=day(n).replace("2026", "2025"), aggregate=aggregate
        )
        folder.write(run_file(older), dumps(older).encode())
    lay_out(folder, document(*cases, schema_version=23))
    with serving(folder.path, "--names", "clear") as agent:

        def ask(tool, **arguments):
            result = agent.raw(tool, suite="suite.py", **arguments)
            assert len(result.content[0].text) < 40_000 or arguments == {"limit": None}
            return result.structured_content

        listed = ask("list_runs")
        assert listed["rows"] == listed["runs"] and 1 < len(listed["rows"]) < 21
        assert len(ask("list_runs", limit=None)["rows"]) == 21
        [contradicted] = ask("get_run", failing_only=True)["results"]
        assert contradicted["reviewed"] == {"check": "quality", "good": False}
        explained = ask("explain")
        assert (explained["exit_code"], explained["key"]) == (1, explained["run_key"])
        assert explained["facts"][-1]["kind"] == "contradicted"
        uncertain = tally(explained["facts"], "uncertain")
        assert (uncertain["count"], len(uncertain["uncertain"])) == (300, 20)
        assert len(tally(ask("explain", limit=None)["facts"], "uncertain")["uncertain"]) == 300
        assert "the tool `where` is part of digline 1.x" in agent.refused("where")

        folder.write(BASELINE_FILE, json.dumps(baseline(case("a", 0.9), schema_version=99)))
        source = (folder.path / "suite.py").read_text("utf-8")
        folder.write(
            "suite.py",
            f"{source}\nfrom digline.run import Response\ntarget = lambda case: Response('x')\n",
        )
        assert "schema 99" in agent.refused("run", acknowledge_calls=301).replace(
            "schema_version", "schema"
        )
        assert ask("run", acknowledge_calls=301, accepting_baseline_schema=99)["unpriced"] == []


def test_pytest_does_not_count_its_own_test_modules_as_unread(folder):
    folder.call("digline", "init")
    folder.run_and_promote()
    folder.write("test_own.py", "def test_own():\n    pass\n")
    assert "test_own.py" in folder.call("pytest", "--digline-run", "-v").stdout
    assert folder.json("compare", "--json")["modules_unchecked"] == 0


def test_what_a_list_of_runs_left_out(folder):
    def listed():
        return suite_runs(FileResultStore(folder.path), "acme", "support")

    lay_out(folder, document(case("a", 0.9)))
    assert isinstance(listed(), SuiteRuns)
    assert (left_out(listed(), locale="en"), left_out_parts(listed(), locale="en")) == ("", ())
    folder.write(".digline/acme/runs/support/2020-junk.json", "junk")
    folder.write(BASELINE_FILE, dumps(baseline(case("a", 0.9))).encode())
    unreadable, absent = left_out_parts(listed(), locale="en")
    assert unreadable.lead == "left out, as unreadable: 1" and "2020-junk" in unreadable.items[0]
    assert key_of(baseline()) in absent.lead and absent.items == ()
    assert left_out(listed(), locale="en").endswith(f"{unreadable.items[0]}); {absent.lead}")
    assert left_out_parts(listed(), locale="it")[0].lead != unreadable.lead


def test_a_list_of_runs_has_what_scripts_read_and_quotes_no_file_when_projected(folder):
    good = document(case("a", 0.9))
    invalid = document(case("a", 0.9), created_at="2020-01-01T00:00:00+00:00", results="SECRET")
    odd = document(case("a", 0.9), created_at="SECRET")
    files = {key_of(each): dumps(each) for each in (good, invalid, odd)}
    files |= {"SECRET-junk": "junk", "SECRET-copy": dumps(good), "old": '{"schema_version": 3}'}
    for name, text in files.items():
        folder.write(f".digline/acme/runs/support/{name}.json", text.encode())
    store = FileResultStore(folder.path)
    clear = suite_runs(store, "acme", "support")
    projected = suite_runs(store, "acme", "support", mint=Names().mint)
    for listed, unnamed in ((clear, 0), (projected, 1)):
        assert (listed.unreadable_count, listed.misfiled, listed.unnamed) == (1, 1, unnamed)
        assert [key for key, _ in listed.refused] == [key_of(invalid)]
        assert "digline delete" in listed.advice()[0]
    assert [ref.key for ref in clear.listing.runs] == [key for key, _ in clear.runs]
    assert clear.listing.unreadable == ("SECRET-junk.json",) and "SECRET" in clear.note()
    assert [key for key, _ in projected.runs] == [key_of(good)]
    assert projected.listing is None and "SECRET" not in projected.note()


def test_tokens():
    assert is_token("Az09_-" + "a" * 16)
    assert not any(map(is_token, ["", "a" * 21, "a" * 23, "a" * 21 + "\n", "é" * 11, "\ud800"]))
    kinds = []
    project_served(
        parsed(document(case("a", 0.9))), lambda kind, _: kinds.append(kind) or f"{len(kinds):022}"
    )
    assert {"case_id", "verdict_name"} <= set(kinds) <= set(get_args(TokenKind))
