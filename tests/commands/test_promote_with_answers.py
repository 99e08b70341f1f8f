"""`promote --with-answers`: the baseline holds the very answers that it scored."""

import shutil

import pytest

from digline.host import gate, open_project
from support.documents import baseline, document, lay_out
from support.documents import case as stored
from support.pages import answered, viewing
from support.repository import RUNS, Repository, case


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """Each answer ends in the `MOOD` of its run, which no check and no source sees."""
    repo = Repository.create(tmp_path_factory.mktemp("recording") / "project")
    repo.edit("suite.py", "    run_assertions=", "    record_responses=True,\n    run_assertions=")
    repo.edit("suite.py", "[Equals(), ", '[Contains("yes", name="equals"), ')
    repo.edit("suite.py", "Accuracy, Equals,", "Accuracy, Contains,")
    repo.edit("app.py", 'return "no" if', 'return os.environ.get("MOOD", "") + "no" if')
    repo.edit("app.py", 'else "yes"', 'else os.environ.get("MOOD", "") + "yes"')
    repo.commit()
    repo.digline("run", env={"MOOD": "first "})
    return repo


@pytest.fixture
def repo(recording, tmp_path):
    return Repository(shutil.copytree(recording.path, tmp_path / "project"))


def committed(repo):
    return [[r["output"] for r in c.get("responses", ())] for c in repo.baseline()["results"]]


def test_answers_are_committed_only_when_asked_for(repo):
    done = repo.digline("promote", "--run", "latest", "--with-answers")
    assert committed(repo) == [["first yes"]] * 4
    assert "the inputs and the answers" in done.stderr
    repo.green()
    assert "the old baseline held answers" in repo.promote("--run", "latest").stderr
    assert committed(repo) == [[]] * 4


def test_it_is_refused_where_there_is_nothing_to_commit(repo):
    promote = "promote", "--run", "latest", "--with-answers"
    assert "pass only one" in repo.refused(*promote, "--redacted")
    repo.digline("promote", "--run", "latest", "--redacted")
    assert "redacted" in repo.promote("--case", "c1", "--with-answers", exits=64).stderr
    repo.edit("suite.py", "record_responses=True", "record_responses=False")
    repo.run()
    assert "record_responses=True" in repo.promote(*promote[1:], exits=64).stderr


def test_promoting_a_case_keeps_the_choice(repo):
    repo.digline("promote", "--run", "latest", "--with-answers")
    shutil.rmtree(repo.path / RUNS)
    repo.digline("run", env={"MOOD": "second "})
    repo.promote("--case", "c1")
    assert committed(repo) == [["first yes"], ["second yes"], ["first yes"], ["first yes"]]
    repo.set_cases(map(case, range(3)))
    repo.promote("--case", "c3")
    assert committed(repo) == [["first yes"], ["second yes"], ["first yes"]]
    repo.promote("--case", "c1", "--redacted")
    assert committed(repo) == [[]] * 3


def test_answers_added_later_come_from_the_runs_that_were_scored(repo):
    repo.digline("promote", "--run", "latest")
    for mood, flags in (("second ", ["--case=c1"]), ("third ", ["--case=c2", "--with-answers"])):
        repo.digline("run", env={"MOOD": mood})
        repo.promote(*flags)
    assert committed(repo) == [["first yes"], ["second yes"], ["third yes"], ["first yes"]]


@pytest.mark.parametrize("flag", ["--with-answers", "--redacted"])
def test_the_viewer_keeps_the_choice(repo, flag):
    repo.digline("promote", "--run", "latest", flag)
    key = repo.json("run", "--json", env={"MOOD": "second "})["key"]
    with viewing(repo, "--allow-promote") as web:
        web.get(web.printed)
        web.post("/promote", data={"run": key, "replacing": repo.baseline_key()}).raise_for_status()
    assert repo.baseline()["redacted"] is (flag == "--redacted")
    assert committed(repo) == [[] if flag == "--redacted" else ["second yes"]] * 4


def test_the_gate_keeps_no_answer_of_a_large_run_and_still_checks_each(folder):
    long = answered("x" * 60_000)
    now, before = (
        [stored(f"c{n}", score, responses=long) for n in range(40)] for score in (0.1, 1)
    )
    lay_out(folder, document(*now), baseline(*before))
    project = open_project(str(folder.path / "suite.py"), folder.path)
    lean, whole = gate(project, answers=False), gate(project)
    assert lean.headline == whole.headline and lean.exit_code == 1
    for side in ("run", "baseline"):
        outputs = [getattr(one, side).results[0].responses[0].output for one in (lean, whole)]
        assert outputs == [None, "x" * 60_000]
    now[39]["responses"] = [{"kind": "text"}]
    lay_out(folder, document(*now), baseline(*before))
    assert "results[39]" in folder.refused("compare")
