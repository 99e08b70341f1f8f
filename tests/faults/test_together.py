"""Writers and readers at once, each slowed down at random as it changes the disk."""

import json

import pytest

from faults.scenes import (
    BASELINE,
    PRIVATE,
    PYPROJECT,
    RECORD,
    REGISTER,
    RUNS,
    Stage,
    init_beside_pyproject,
)


def at_once(machine, folder, seed, commands):
    requests = [
        {"words": words, "fault": "slow", "at": seed + n} for n, words in enumerate(commands)
    ]
    return machine.together(folder, *requests)


@pytest.mark.parametrize("seed", [0, 100, 200])
def test_every_command_at_once(machine, tmp_path, seed):
    stage = Stage(machine, tmp_path)
    good, doomed = stage.regressed()
    replay = stage.digline("rejudge", "--run", doomed)
    also_good, bad = stage.run("yes"), stage.run("no")
    stage.age()
    writers = [*[["run"], RECORD] * 3, ["migrate"], ["rejudge", "--run", bad]]
    writers += [["promote", "--run", also_good, "--replacing", good], ["delete", "--run", doomed]]
    gates = [["compare"], ["report", "--out", "report.html"], ["compare", "--run", bad]] * 2
    commands = [*writers, ["list"], ["log"], *gates]
    results = at_once(machine, tmp_path, seed, commands)

    assert [done.code for done in results] == [int(c in gates) for c in commands], results
    assert not any("unusable" in done.err for done in results)
    made = [
        d.out.strip() for c, d in zip(commands, results, strict=True) if c[0] in ("run", "rejudge")
    ]
    stored = {path.stem: json.loads(path.read_bytes()) for path in (tmp_path / RUNS).glob("*.json")}
    assert set(stored) == {good, also_good, bad, *made} and replay not in stored
    baseline = json.loads((tmp_path / BASELINE).read_bytes())
    assert baseline["created_at"] == stored[also_good]["created_at"]
    assert {document["schema_version"] for document in [baseline, *stored.values()]} == {21}
    entries = (tmp_path / REGISTER).read_bytes().splitlines()
    assert [json.loads(line)["exit_code"] for line in entries] == [1, 1, 1]
    assert (tmp_path / "report.html").read_text("utf-8").rstrip().endswith("</html>")
    assert list(tmp_path.rglob(".*.tmp")) == list(tmp_path.rglob(".pending")) == []


@pytest.mark.parametrize("seed", [0, 100])
def test_many_first_runs_at_once(machine, tmp_path, seed):
    Stage(machine, tmp_path).answering("yes")
    results = at_once(machine, tmp_path, seed, [["run"]] * 10)
    assert [done.code for done in results] == [0] * 10, results
    assert not any("unusable" in done.err for done in results)
    assert len(list((tmp_path / RUNS).glob("*.json"))) == 10


def test_a_journal_that_only_its_owner_can_read_is_not_called_unusable(machine, tmp_path):
    stage = Stage(machine, tmp_path)
    stage.answering("yes")
    stage.digline("run", "--max-cost", "0.015", exits=2)
    [segment] = tmp_path.glob(f"{RUNS}/.pending/*.jsonl")
    segment.chmod(0)
    said = machine(tmp_path, "run", fault="read-only").err
    assert "only its own user can resume it" in said and "delete" not in said


def test_of_many_resumes_at_once_one_pays(machine, tmp_path):
    stage = Stage(machine, tmp_path)
    stage.answering("yes")
    stage.digline("run", "--max-cost", "0.015", exits=2)
    results = at_once(machine, tmp_path, 0, [["run", "--resume"]] * 6)
    assert sorted(done.code for done in results) == [0, 64, 64, 64, 64, 64], results
    [run] = (tmp_path / RUNS).glob("*.json")
    assert json.loads(run.read_bytes())["usage"]["target"]["calls"] == 2


def test_delete_clears_the_temporary_file_of_a_replay_in_another_suite(machine, tmp_path):
    stage = Stage(machine, tmp_path)
    key = stage.run(PRIVATE)
    changes = machine(tmp_path, "rejudge", "--run", key).changes
    rename = max(at for at, (kind, *_) in enumerate(changes) if kind == "rename")
    machine(tmp_path, "rejudge", "--run", key, fault="kill", at=rename, exits=-9)
    [temporary] = (tmp_path / RUNS).glob(".*.tmp")
    (tmp_path / RUNS).with_name("sales").mkdir()
    temporary.rename((tmp_path / RUNS).with_name("sales") / temporary.name)
    stage.digline("delete", "--run", key)
    assert list(tmp_path.rglob(".*.tmp")) == []


def test_a_link_that_is_named_like_a_temporary_file_is_not_followed(machine, tmp_path):
    stage = Stage(machine, tmp_path)
    key = stage.run("yes")
    (tmp_path / ".gitignore").write_text("mine")
    (tmp_path / BASELINE).with_name(f".support.json.{'0' * 12}.tmp").symlink_to(tmp_path)
    stage.digline("promote", "--run", key)
    assert (tmp_path / ".gitignore").read_text() == "mine"


@pytest.mark.parametrize("seed", [0, 100])
def test_trials_adaptive_runs_and_promotions_at_once(machine, tmp_path, seed):
    stage = Stage(machine, tmp_path)
    stage.adaptive()
    old = json.loads(stage.digline("try", "--case", "a", "--json", exits=1))["key"]
    [good] = (path.stem for path in (tmp_path / RUNS).glob("*.json"))
    stage.digline("rejudge", "--run", good, "--max-cost", "0.001", exits=2)
    new = stage.digline("run", "--for-baseline")
    (tmp_path / ".digline/.gitattributes").write_text("")
    promote = ["promote", "--run", new, "--replacing", good]
    promotions = [[*promote, flag] for flag in ("--case=a", "--redacted", "--with-answers")]
    runs = [["run", flag] for flag in ("--changed", "--fail-fast", "--for-baseline")]
    runs += [["rejudge", "--run", good, "--resume"]]
    others = [["delete", "--run", old], ["migrate", "--to", "24"], ["try", "--case=b", "--json"]]
    results = at_once(machine, tmp_path, seed, [*promotions, *runs, *others])

    assert sorted(done.code for done in results[:3]) == [0, 64, 64], results
    assert all("Look at `digline compare`" in done.err for done in results[:3] if done.code)
    assert [done.code for done in results[3:-1]] == [0] * 6, results
    made = {done.out.strip() for done in results[3:7]} | {json.loads(results[-1].out)["key"]}
    assert {path.stem for path in (tmp_path / RUNS).rglob("*.json")} == {good, new, *made}
    assert json.loads((tmp_path / BASELINE).read_bytes())["schema_version"] == 24
    assert "merge=binary" in (tmp_path / BASELINE).with_name(".gitattributes").read_text()
    assert list(tmp_path.rglob(".*.tmp")) == list(tmp_path.rglob(".pending")) == []


def test_of_two_resumes_at_once_that_were_overtaken_one_is_the_latest(machine, tmp_path):
    stage = Stage(machine, tmp_path)
    stage.regressed()
    keys = [stage.unfinished("run"), stage.unfinished("run")]
    stage.digline("run")
    at_once(machine, tmp_path, 0, [["run", "--resume", key] for key in keys])
    assert json.loads(stage.digline("compare", "--json", "full", exits=1))["run_key"] in keys


def test_many_inits_at_once_declare_the_suite_once(machine, tmp_path):
    words = init_beside_pyproject(Stage(machine, tmp_path))
    results = at_once(machine, tmp_path, 0, [words] * 4)
    assert {done.code for done in results} in ({0}, {0, 64}), results
    table = b'\r\n[tool.digline]\r\nsuite = "suite.py"\r\n'
    project = tmp_path / "pyproject.toml"
    assert (project.read_bytes(), project.stat().st_mode & 0o777) == (PYPROJECT + table, 0o640)
    assert project.is_symlink() and (tmp_path / "suite.py").exists()


def test_init_leaves_a_pyproject_that_cannot_take_another_table(machine, tmp_path):
    text = 'tool = { pytest = { ini_options = { testpaths = ["tests"] } } }\n'
    (tmp_path / "pyproject.toml").write_text(text)
    assert "pyproject.toml would not be valid" in machine(tmp_path, "init", exits=64).err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"pyproject.toml": text}
