"""An edited expectation is no greener against a redacted baseline than against any other."""

import json

import pytest

from digline.core import project, run_from_json, run_to_json
from support.documents import Names
from support.repository import BASELINE, Repository, case


@pytest.fixture
def repo(tmp_path):
    repo = Repository.create(tmp_path / "project")
    repo.digline("promote", "--run", repo.run(), "--redacted")
    repo.commit()
    return repo


def compared(repo, *cases, exits):
    repo.set_cases(cases)
    repo.run()
    return repo.json("compare", "--json", exits=exits)


def loosen(repo, *names):
    """The application goes wrong on these cases, and they are made to expect that."""
    repo.edit("suite.py", ', LlmRubric("Be kind.", judge, 0.5, 0.1)', "")
    repo.promote("--run", repo.run(), "--redacted")
    repo.commit()
    repo.write("wrong.txt", " ".join(names))
    return [case(n, expected="no") if f"c{n}" in names else case(n) for n in range(4)]


def test_an_edit_that_hides_a_regression_is_not_green_until_it_is_promoted(repo):
    answer = compared(repo, *loosen(repo, "c1"), exits=2)
    assert "unpaired" in answer["unjudged_causes"]
    assert "do not match the redacted reference" in answer["sentence"]
    repo.call("pytest", "--digline-suite", "suite.py", exits=1)
    repo.promote("--run", "latest", "--redacted")
    repo.green()


def test_other_edits_to_the_cases_stay_green(repo):
    cases = [case(4), case(3), case(2, metadata={"ticket": 7}), case(1, suspended="down"), case(0)]
    assert compared(repo, *cases, exits=0)["unpaired"] == 0


def test_an_edited_variable_that_a_check_reads_counts_too(repo):
    repo.edit("suite.py", "[Equals(),", '[Equals(), Contains(FromCase("word")),')
    repo.edit("suite.py", "import Accuracy,", "import Contains, FromCase, Accuracy,")
    cases = [case(n, vars={"q": f"c{n}", "word": "yes"}) for n in range(4)]
    repo.set_cases(cases)
    repo.promote("--run", repo.run(), "--redacted")
    repo.green()
    compared(repo, *cases[:3], case(3, vars={"q": "c3", "word": "y"}), exits=2)


def test_no_checksum_can_be_recomputed_without_an_input_or_leaves_in_a_projection(repo):
    before = repo.baseline()["expectations"]["checksums"]
    repo.set_cases(case(n, vars={"q": f"other {n}"}) for n in range(4))
    repo.promote("--run", repo.run(), "--redacted")
    assert len({*before, *repo.baseline()["expectations"]["checksums"]}) == 8
    assert "digest" not in json.dumps(repo.baseline())
    baseline = run_from_json((repo.path / BASELINE).read_bytes())
    assert "checksums" not in run_to_json(project(baseline, Names().mint))


def test_promoting_a_case_approves_its_edit_and_no_other(repo, tmp_path):
    cases = loosen(repo, "c1", "c2")
    clone = repo.clone(tmp_path / "clone")
    compared(repo, *cases, exits=2)
    repo.promote("--case", "c1")
    repo.json("compare", "--json", exits=2)
    repo.set_cases([*cases[:2], case(2), cases[3]])
    repo.write("wrong.txt", "c1")
    repo.run()
    repo.green()

    compared(clone, *cases, exits=1)
    assert "promote a whole" in clone.promote("--case", "c1", exits=64).stderr


def test_a_trial_or_a_removal_is_promoted_where_the_checksums_can_be_kept(repo, tmp_path):
    clone = repo.clone(tmp_path / "clone")
    clone.promote("--run", clone.json("try", "--case", "c1", "--json")["key"], "--case", "c1")
    assert clone.baseline()["expectations"] == repo.baseline()["expectations"]
    for folder, exits in ((repo, 0), (clone, 64)):
        folder.set_cases(map(case, range(3)))
        folder.promote("--case", "c3", exits=exits)
    compared(repo, *map(case, range(3)), exits=0)
    assert compared(repo, case(0), case(1), case(2, label="negative"), exits=2)["unpaired"] == 6
