"""A store of each schema that is written, and what every later release owes it."""

import json
import shutil
from pathlib import Path

import pytest

from digline.core import run_from_json, run_to_json

STORES = Path(__file__).with_name("schemas")
PRIVATE = {"suite": "suite.py:private"}


@pytest.fixture(autouse=True, params=[21, 22, 23, 24])
def schema(request, folder, monkeypatch):
    shutil.copytree(STORES / str(request.param), folder.path, dirs_exist_ok=True)
    for name in ("suite.py", "prompt.txt"):
        shutil.copy(STORES / name, folder.path)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(folder.path.parent))
    monkeypatch.setenv("SCHEMA", str(request.param))
    monkeypatch.delenv("STAGE", raising=False)
    return request.param


def schemas_in(folder):
    paths = folder.path.glob(".digline/acme/**/*.json")
    return [json.loads(path.read_bytes())["schema_version"] for path in paths]


def test_each_document_is_written_back_to_the_byte(folder, schema):
    assert schemas_in(folder) == [schema] * 7
    for path in folder.path.glob(".digline/acme/**/*.json"):
        assert run_to_json(run_from_json(path.read_bytes())).encode() == path.read_bytes()


def test_the_gate_gives_the_same_answers(folder, schema):
    answer = folder.json("compare", "--json", exits=1)
    assert (answer["counts"]["regressed"], answer["cases_excluded"]) == (1, int(schema == 24))
    rows = folder.json("compare", "--json", "full", exits=1, **PRIVATE)["deltas"]
    worse = {row["case_id"] for row in rows if row["outcome"] == "regressed"}
    assert worse == {"refund", "parcel", ""}  # and the check's mean
    assert len(folder.json("log", "--json")["register"]) == 1


def test_new_runs_pair_with_the_baselines_and_keep_their_schema(folder, schema):
    folder.digline("rejudge", "--run", "latest")
    assert folder.json("compare", "--json", exits=1)["counts"]["regressed"] == 1
    for suite, improved in (({}, 1), (PRIVATE, 0)):
        folder.run(**suite)
        answer = folder.json("compare", "--json", **suite)
        assert (answer["counts"]["improved"], answer["counts"]["new"]) == (improved, 0)
        assert not answer["judge_config_changed"]
    assert schemas_in(folder) == [schema] * 10


def test_the_redacted_baseline_still_notices_an_edited_expectation(folder):
    folder.edit("suite.py", '"pacco"', '"p"')
    folder.run(**PRIVATE)
    assert folder.json("compare", "--json", exits=2, **PRIVATE)["unpaired"] == 3
