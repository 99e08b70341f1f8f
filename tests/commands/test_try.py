import pytest

from support.repository import RUNS, Repository, case


@pytest.fixture
def repo(tmp_path):
    return Repository.create(tmp_path / "project", cases=6)


def tried(repo, *flags, **options):
    payload = repo.json("try", *flags, "--json", **options)
    return sorted({row["case_id"] for row in payload["checks"]})


def test_a_trial_shows_answers_and_scores_and_is_never_the_gate(repo):
    repo.approved().write("wrong.txt", "c1")
    red = repo.run()
    repo.write("wrong.txt", "c2")
    lines = repo.digline("try", "--worse", "--case", "c2", exits=1).stdout.splitlines()
    assert lines[:3] == [
        "c1",
        "  > yes",
        "  equals      pass   1.000  (baseline 1.000, unchanged)",
    ]
    assert "  llm_rubric  fail   0.200  (baseline 0.900, regressed)  fair" in lines
    assert lines[-1] == "Something got worse. This was a trial of 2 cases, and not the gate."
    repo.write("wrong.txt", "c1")
    key = repo.json("try", "--case", "*", "--json", env={"DRIFT": ""}, exits=1)["key"]
    assert repo.json("compare", "--json", exits=1)["run_key"] == red
    assert not repo.git("status", "--porcelain", "--", ".digline").stdout
    for command in ("compare", "rejudge"):
        assert "is a trial" in repo.refused(command, "--run", key)
    assert "is a trial" in repo.promote("--run", key, exits=64).stderr
    for command in ("explain", "report"):
        assert "a trial of 6 cases" in repo.digline(command, "--run", key, exits=1).stdout
    repo.digline("delete", "--run", key)
    assert not (repo.path / RUNS / ".trials" / f"{key}.json").exists()


def test_nothing_is_carried_over_from_a_trial(repo):
    repo.approved().run(env={"DRIFT": "c1"})
    repo.digline("try", "--worse")
    repo.run("--changed")
    repo.digline("compare", exits=1)


def test_selecting_needs_no_baseline(repo):
    assert tried(repo, "--group", "o*", "--case", "c0") == ["c0", "c1", "c3", "c5"]
    sample = tried(repo, "--sample", "2")
    assert len(sample) == 2 and sample == tried(repo, "--sample", "2")
    assert len(tried(repo, "--group", "odd", "--sample", "9")) == 3
    repo.run(env={"RAISE": "c4"})
    assert tried(repo, "--worse", env={"RAISE": "c4"}, exits=2) == ["c4"]


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ((), "--case, --group, --worse or --sample"),
        (("--case", "c1", "--case", "c33"), "'c33' matches nothing (the nearest: c3"),
        (("--group", "od"), "the nearest: odd"),
        (("--case", "c0"), "suspended: c0"),
        (("--worse",), "has no run"),
    ],
)
def test_an_empty_selection_is_refused(repo, flags, named):
    repo.set_cases([case(0, suspended="flaky"), *map(case, range(1, 6))])
    assert named in repo.refused("try", *flags)
    assert repo.calls() == (0, 0) and not (repo.path / ".digline").exists()


def test_an_unfinished_trial_is_resumed_and_makes_no_run_stale(repo):
    repo.approved()
    stopped = repo.digline("try", "--group", "odd", env={"INTERRUPT": "c3"}, exits=130)
    assert "`digline try --suite suite.py --resume " in stopped.stderr
    repo.green()
    repo.calls()
    assert tried(repo, "--group", "odd", "--resume") == ["c1", "c3", "c5"]
    assert repo.calls() == (2, 2)


def test_worse_leaves_out_the_noise_that_an_adaptive_run_did_not_ask_again(folder):
    suite = """
        import os
        import random

        from digline.core import JudgeReply, LlmRubric
        from digline.run import Case, Response, Suite

        noise, broken = random.Random(os.environ["SEED"]), int(os.environ["BROKEN"])

        def target(case):
            return Response("bad" if int(case.id) < broken else "good")

        def judge(prompt):
            return JudgeReply((0.2 if prompt.endswith("bad") else 0.8) + noise.gauss(0, 0.02), "So")

        checks = [LlmRubric("It helps.", judge, 0.5, 0.0)]
        suite = Suite("acme", "dev", "desk", checks, [Case(str(n)) for n in range(600)])
    """
    folder.write("suite.py", suite)
    env = {"SEED": "1", "BROKEN": "0"}
    folder.digline("promote", "--run", folder.run("--for-baseline", env=env), env=env)
    folder.run(env=env | {"SEED": "2", "BROKEN": "8"})
    assert folder.json("compare", "--json", exits=1, env=env)["counts"]["regressed"] > 50
    said = folder.digline("try", "--worse", exits=None, env=env).stdout
    assert "a trial of 8 cases" in said
