"""`promote --case` and `--redacted`, and baselines under git."""

import json

import pytest

from support.repository import BASELINE, Repository, case


@pytest.fixture
def repo(tmp_path):
    return Repository.create(tmp_path / "project").approved()


def scores(repo):
    baseline = repo.baseline()
    cases = {one["case_id"]: one["verdicts"][0]["score"] for one in baseline["results"]}
    return cases, baseline["aggregate"][0]["score"]


def test_some_changes_are_accepted_and_the_rest_stay_red(repo):
    before = repo.baseline_key()
    repo.write("wrong.txt", "c1 c2")
    repo.run()
    assert "took 1 case: c1" in repo.promote("--case", "c1").stdout
    assert scores(repo) == ({"c0": 1, "c1": 0, "c2": 1, "c3": 1}, 0.75)
    rows = repo.json("compare", "--json", "full", exits=1)["deltas"]
    assert {row["case_id"] for row in rows if row["outcome"] == "regressed"} == {"c2", ""}
    assert repo.baseline_key() in repo.refused("promote", "--case", "c2", "--replacing", before)


def test_cases_that_were_measured_on_other_sources_are_not_carried(repo, tmp_path):
    repo.write("wrong.txt", "c1 c2")
    key = repo.json("try", "--case", "c1", "--json", exits=1)["key"]
    repo.promote("--run", key, "--case", "c1")
    repo.commit()
    clone = repo.clone(tmp_path / "clone")
    clone.run("--changed")
    assert clone.calls() == (3, 3)
    clone.digline("compare", exits=1)


def test_a_removal_needs_no_run_and_keeps_the_others_carried(repo, tmp_path):
    clone = repo.clone(tmp_path / "clone")
    clone.set_cases(map(case, (0, 1, 4)))
    assert "removed 1 case: c2" in clone.promote("--case", "c2").stdout
    assert scores(clone) == ({"c0": 1, "c1": 1, "c3": 1}, 1)
    clone.run("--changed")
    assert clone.json("compare", "--json", exits=2)["dropped"] == 2
    clone.promote("--case", "c[34]")
    clone.green()
    assert clone.calls() == (1, 1) and "only_cases" not in clone.baseline()["sources"]


def test_refusals_name_the_case_and_write_nothing(repo):
    committed = (repo.path / BASELINE).read_bytes()
    trial = repo.json("try", "--case", "c0", "--json")["key"]
    repo.run(env={"RAISE": "c1"})
    for flags, named in [
        (("--case", "c0", "--case", "c11"), "'c11' matches nothing (the nearest: c1"),
        (("--case", "c*"), "could not judge c1"),
        (("--case", "c2", "--run", trial), "lacks c2 (the nearest: c0)"),
    ]:
        assert named in repo.promote(*flags, exits=64).stderr
    repo.write("wrong.txt", "c3")
    assert "wrong.txt changed" in repo.promote("--case", "c0", exits=64).stderr
    repo.edit("suite.py", "judge, 0.5", "judge, 0.4")
    repo.run()
    assert "other checks" in repo.promote("--case", "c0", exits=64).stderr
    assert (repo.path / BASELINE).read_bytes() == committed


def test_a_redacted_baseline_has_no_reason_and_no_prompt_and_stays_so(repo):
    repo.write("prompt.txt", "Be brief.")
    repo.edit("suite.py", "    run_assertions=", "    artifacts=['prompt.txt'], run_assertions=")
    repo.promote("--run", repo.run(), "--redacted")
    repo.green()
    repo.run(env={"DRIFT": "c1"})
    repo.promote("--case", "c1")
    text = (repo.path / BASELINE).read_text("utf-8")
    assert not any(private in text for private in ("fair", "Be brief", "digest", '"reason"'))
    assert scores(repo)[1] == 0.75
    repo.green()


def test_two_promotions_give_one_conflict_and_a_file_that_reads(repo):
    repo.write(".digline/.gitattributes", "*/register/*.jsonl merge=union")
    repo.commit()
    for branch, drift in (("one", "c0"), ("other", "c3")):
        repo.git("switch", "-qc", branch, "main")
        repo.promote("--run", repo.run(env={"DRIFT": drift}))
        repo.commit()
    assert repo.git("merge", "one", check=False).stdout.count("CONFLICT") == 1
    assert scores(repo)[0]["c3"] == 0


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (
            '{\n<<<<<<< HEAD\n"a": 1\n=======\n"a": 2\n>>>>>>> one\n}\n',
            "conflict markers, from line 2",
        ),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n", "git lfs pull"),
    ],
)
def test_every_command_names_what_git_left_in_a_baseline(repo, text, named):
    repo.write(BASELINE, text)
    promote = ("promote", "--run", "latest")
    for command in (
        ("compare",),
        ("run",),
        ("try", "--sample", "1"),
        ("log",),
        ("explain",),
        promote,
    ):
        assert named in repo.refused(*command)
    assert named in repo.digline("list").stdout
    assert named in repo.digline("migrate", exits=64).stderr


@pytest.mark.parametrize("cases", [500, 501])
def test_a_long_baseline_has_a_case_to_a_line(tmp_path, cases):
    repo = Repository.create(tmp_path / "project", cases)
    run = repo.document(repo.run_and_promote())
    lines = (repo.path / BASELINE).read_text("utf-8").splitlines()
    compact = [json.loads(line.rstrip(",")) for line in lines if line.startswith('    {"')]
    assert compact == (run["results"] if cases > 500 else [])
    assert repo.baseline()["results"] == run["results"]
