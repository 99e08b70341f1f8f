"""`--against REV`, in a real repository."""

import pytest

from support.repository import BASELINE, Repository


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    """A branch that broke c1 and promoted that."""
    repo = Repository.create(tmp_path_factory.mktemp("against"))
    repo.git("tag", "empty")
    repo.approved()
    repo.git("checkout", "-qb", "change")
    repo.write("wrong.txt", "c1")
    repo.promote("--run", repo.run())
    repo.commit()
    return repo


def test_a_promoted_regression_is_red_against_the_base_branch(repo):
    repo.green()
    repo.digline("compare", "--against", "HEAD")
    for command in ("compare", "explain", "report"):
        done = repo.digline(command, "--against", "main", exits=1)
        assert "c1" in done.stdout
        assert "the baseline is the one in main, commit " in done.stderr
    assert "main" in repo.json("compare", "--against=main", "--json", exits=1)["note"]


def test_two_baselines_compare_without_any_run_whatever_the_code_is_now(repo, tmp_path):
    clone = repo.clone(tmp_path / "clone")
    clone.write("wrong.txt", "c2")
    done = clone.digline("compare", "--run", "baseline", "--against", "HEAD~", exits=1)
    assert "c1" in done.stdout and "c2" not in done.stdout and "stale" not in done.stderr
    assert "--against" in clone.refused("compare", "--run", "baseline")


def test_a_stale_run_is_no_answer_against_a_revision_either(repo):
    repo.write("wrong.txt", "c1 c2")
    try:
        assert repo.json("compare", "--against=HEAD", "--json", exits=2)["stale"]
    finally:
        repo.write("wrong.txt", "c1")


@pytest.mark.parametrize(
    ("revision", "said"),
    [
        ("nowhere", "git knows no commit 'nowhere'"),
        ("", "git knows no commit"),
        ("--output=x", "git knows no commit"),
        ("^main", "git knows no commit"),
        ("main..change", "git knows no commit"),
        ("empty", f"the revision empty has no {BASELINE}"),
    ],
)
def test_a_revision_without_a_baseline_is_refused(repo, revision, said):
    for command in ("compare", "report"):
        assert said in repo.refused(command, f"--against={revision}")


def test_a_damaged_baseline_is_named_with_its_revision(repo, tmp_path):
    clone = repo.clone(tmp_path / "clone")
    clone.write(BASELINE, "{")
    clone.commit()
    clone.git("revert", "-n", "HEAD")
    refused = clone.refused("compare", "--run=baseline", "--against=HEAD")
    assert f"{BASELINE} in HEAD: " in refused and "Name another revision" in refused


def test_outside_a_repository_it_is_refused(folder):
    folder.call("digline", "init")
    folder.run_and_promote()
    assert "needs git" in folder.refused("compare", "--against=main")
