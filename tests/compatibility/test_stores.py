"""The store of release 0.1.0, and what every later release owes whoever has one like it."""

import json
import shutil
from pathlib import Path

import pytest

import digline
from digline.core import run_from_json, run_to_json
from digline.store import FileResultStore

GOOD = "2027-01-04T11-57-23-911961-00-00-8dc0e1d9c02c3141"
WORSE = "2027-01-04T11-57-25-916034-00-00-8dc0e1d9c02c3141"
REPLAY = "2027-01-04T11-57-27-141092-00-00-8dc0e1d9c02c3141"
UNFINISHED = "2027-01-04T11-57-27-635578-00-00-8dc0e1d9c02c3141"
RUNS = ".digline/acme/runs/support"
BASELINE = ".digline/acme/baselines/support.json"
REGISTER = ".digline/acme/register/support.jsonl"


@pytest.fixture(autouse=True)
def project(folder, monkeypatch):
    shutil.copytree(Path(__file__).with_name("0.1.0"), folder.path, dirs_exist_ok=True)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(folder.path.parent))
    monkeypatch.delenv("STAGE", raising=False)


def document(folder, key):
    return json.loads((folder.path / RUNS / f"{key}.json").read_bytes())


def holds(new, old):
    """Whether every value of `old` is still there. A later release may add keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("name", [BASELINE, *(f"{RUNS}/{k}.json" for k in (GOOD, WORSE, REPLAY))])
def test_a_document_is_read_whole_and_under_its_schema_written_back_to_the_byte(folder, name):
    text = (folder.path / name).read_bytes().decode()
    again = run_to_json(run_from_json(text))
    old, new = json.loads(text), json.loads(again)
    if new.pop("schema_version") == old.pop("schema_version"):
        assert again == text
    assert holds(new, old)


@pytest.mark.parametrize("migrated", [False, True])
def test_the_gate_gives_the_same_answers(folder, migrated):
    if migrated:
        folder.digline("migrate")
    assert folder.json("compare", "--run", GOOD, "--json")["counts"]["unchanged"] == 35
    for key in (WORSE, "latest"):
        answer = folder.json("compare", "--run", key, "--json", exits=1)
        counts = {"regressed": 5, "unchanged": 30, "new": 0, "missing": 0}
        facts = {"within_noise": 9, "suspended": 1, "stale": False, "canary_moved": False}
        assert holds(answer, {"baseline_key": GOOD, "counts": counts, **facts})


def test_a_new_run_pairs_with_the_baseline(folder):
    key = folder.run()
    assert key.endswith(GOOD[-17:])
    answer = folder.json("compare", "--run", key, "--json")
    assert holds(answer, {"counts": {"unchanged": 35}, "artifacts_changed": False})


def test_recorded_answers_are_judged_again_and_a_run_is_promoted(folder):
    replay = folder.digline("rejudge", "--run", WORSE).stdout.strip()
    now, then = ([c["verdicts"] for c in document(folder, k)["results"]] for k in (replay, WORSE))
    assert holds(now, then)
    folder.digline("promote", "--run", WORSE, "--replacing", GOOD)
    assert folder.json("compare", "--run", replay, "--json")["counts"]["unchanged"] == 35


def test_the_runs_are_listed(folder):
    runs = folder.json("list", "--json")["runs"]
    assert [(run["key"], run["cases"], run["environment"]) for run in runs] == [
        (key, 12, "città") for key in (REPLAY, WORSE, GOOD)
    ]


def test_the_register_is_read_and_added_to(folder):
    before = (folder.path / REGISTER).read_bytes()
    entries = [json.loads(line) for line in before.splitlines()]
    for entry in entries:
        del entry["register_version"]
    assert [entry["disposition"] for entry in entries] == ["accepted", "rejected"]
    assert holds(folder.json("log", "--json"), {"register": entries, "runs": 3})
    folder.digline("register", "--run", REPLAY, "--disposition", "unsure")
    assert (folder.path / REGISTER).read_bytes().startswith(before)
    assert len(folder.json("log", "--json")["register"]) == 3


def test_the_journal_is_read(folder):
    [pending] = FileResultStore(folder.path).pending("acme", "support")
    assert (pending.key, pending.refusal, pending.last_segment) == (UNFINISHED, "", 2)
    answered = {"perché-退款": "", "ticket-1": "", "ticket-3": "", "ticket-4": ""}
    assert pending.causes == answered | {"ticket-2": "target"}
    assert holds(pending.cases["perché-退款"], document(folder, GOOD)["results"][0])
    assert (pending.spent.target.calls, pending.spent.judge.calls) == (8, 8)
    assert f"run {UNFINISHED} is unfinished, with 5 cases" in folder.digline("run").stderr


@pytest.mark.parametrize("writer", ["0.1.0", "0.0.1", "0.34.0"])
def test_a_later_release_finishes_the_run_and_an_earlier_one_says_why_not(folder, writer):
    """The second writer is older than this release, whichever that is."""
    segments = sorted((folder.path / RUNS).glob(".pending/*.jsonl"))
    for segment in segments:
        segment.write_bytes(segment.read_bytes().replace(b'"0.1.0"', json.dumps(writer).encode()))
    if writer != "0.34.0":
        assert folder.json("run", "--resume", "--json")["reused"] == 4
        assert document(folder, UNFINISHED)["results"] == document(folder, GOOD)["results"]
        assert document(folder, UNFINISHED)["digline_version"] == digline.__version__
    else:
        assert "digline_version changed" in folder.refused("run", "--resume")
        assert "2 journal segments" in folder.digline("delete", "--run", UNFINISHED).stdout
    assert not any(segment.exists() for segment in segments)
