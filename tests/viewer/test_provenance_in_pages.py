"""Trials, staleness and carried cases, in the viewer, the report, the summary and `explain`."""

import shutil

import pytest

from digline._i18n import words_in
from digline.core import compare
from digline.report.markdown import render_markdown
from digline.store import FileResultStore, RunRef
from support.pages import Page, viewing
from support.repository import RUNS, Repository, case


@pytest.fixture(scope="module")
def approved(tmp_path_factory):
    return Repository.create(tmp_path_factory.mktemp("approved") / "project").approved()


@pytest.fixture
def repo(approved, tmp_path):
    return Repository(shutil.copytree(approved.path, tmp_path / "project"))


def page(web, path="/compare", **query):
    return Page(web.get(path, params=query).raise_for_status().text)


def markdown(repo, key, sentence):
    store = FileResultStore(repo.path)
    run = store.read_run(RunRef("acme", "support", key))
    baseline = store.read_baseline("acme", "support")
    return render_markdown(run, baseline, compare(run, baseline), sentence, 0, words_in("en"))


def promote(web, repo, key):
    form = {"run": key, "replacing": repo.baseline_key()}
    return Page(web.post("/promote", data=form).text).text("outcome")


def test_a_trial_is_marked_as_one_and_cannot_be_promoted(repo):
    key = repo.json("try", "--case", "c1", "--json")["key"]
    heading = "Trial, not the gate: these cases held"
    report = Page(repo.digline("report", "--run", key).stdout)
    assert report.text("verdict").startswith(heading)
    assert "good" not in report.attributes("verdict")["class"]
    assert markdown(repo, key, "").startswith(f"### {heading}")
    with viewing(repo, "--allow-promote") as web:
        web.get(web.printed)
        shown = page(web, run=key)
        assert shown.text("verdict") == report.text("verdict")
        assert "Make it the baseline" not in shown.text()
        refusal = repo.promote("--run", key, exits=64).stderr
        assert refusal.removeprefix("digline: ").strip() in promote(web, repo, key)
    shutil.rmtree(repo.path / ".digline/acme/baselines")
    alone = Page(repo.digline("report", "--run", key).stdout)
    assert alone.text("verdict").startswith("Trial, not the gate There is no baseline")


def test_the_viewer_does_not_thin_out_an_adaptive_baseline(repo):
    repo.promote("--run", repo.run("--for-baseline"))
    key, before = repo.run(), repo.baseline()
    with viewing(repo, "--allow-promote") as web:
        web.get(web.printed)
        assert "--for-baseline --changed" in promote(web, repo, key)
    assert repo.baseline() == before


def test_the_viewer_follows_edits_as_the_commands_do(repo):
    first = repo.run()
    with viewing(repo, "--allow-promote") as web:
        web.get(web.printed)
        assert "stale" not in page(web, "/").text()
        repo.set_cases([case(0, vars={"q": "other"}), *map(case, range(1, 4))])
        assert repo.stale() in page(web, run=first).text("verdict")
        assert page(web, run=first).attributes("verdict")["data-exit-code"] == "2"
        assert "the case c0 was edited" in page(web, "/").text("stale")
        refusal = repo.promote("--run", first, exits=64).stderr
        assert refusal.removeprefix("digline: ").strip() in promote(web, repo, first)

        second = repo.run()
        assert "stale" not in page(web, "/").text()
        assert page(web, run=second).text("verdict").startswith("Not worse")
        assert "the case c0 was edited" in page(web, run=first).text()

        repo.write("wrong.txt", "c9")
        outcome = promote(web, repo, second)
        assert outcome.startswith("Promoted") and "wrong.txt changed since this run" in outcome

        repo.edit("suite.py", "import app", "import app(")
        assert web.get("/").status_code == 400
        repo.edit("suite.py", "import app(", "import app")
        assert web.get("/").status_code == 200


def test_the_lists_start_with_the_run_that_the_gate_takes(repo):
    repo.digline("run", env={"KILL": "c2"}, exits=9)
    overtaking, resumed = repo.run(), repo.run("--resume")
    assert resumed < overtaking and repo.json("compare", "--json")["run_key"] == resumed
    listed = repo.json("list", "--json")
    assert listed["latest_key"] == listed["runs"][0]["key"] == resumed
    assert resumed in repo.digline("list").stdout.splitlines()[2]
    with viewing(repo) as web:
        home = page(web, "/")
    assert next(attrs["id"] for tag, attrs in home.elements if tag == "tr" and attrs) == resumed
    assert "latest" in home.text(resumed) and "latest" not in home.text(overtaking)
    repo.write(f"{RUNS}/{resumed}.json", "{")
    assert f"the latest run, {resumed}, is not among these" in repo.json("list", "--json")["note"]


def test_what_was_carried_over_is_always_told(repo):
    repo.set_cases(map(case, range(5)))
    key, told = repo.run("--changed"), "4 cases of 5 were carried over"
    for flags in ((), ("--redacted",)):
        report = Page(repo.digline("report", *flags).stdout)
        assert told in report.text("verdict") and "carried over 4" in report.text("origin")
    assert repo.digline("compare", "--markdown").stdout.count(told) == 1
    assert told in markdown(repo, key, "A long headline. " * 200)
    facts = repo.json("explain", "--json")["facts"]
    assert [fact["count"] for fact in facts if fact["kind"] == "carried_over"] == [4]


def test_explain_lists_every_changed_source_and_edited_case(repo):
    repo.set_cases(map(case, range(30)))
    repo.promote("--run", repo.run())
    repo.set_cases(case(n, vars={"q": "other"}) for n in range(30))
    repo.write("wrong.txt", "nothing")
    repo.run()
    facts = repo.json("explain", "--json")["facts"]
    assert [(fact["kind"], fact["name"]) for fact in facts if fact["about"] == "setting"] == [
        ("source", "wrong.txt"),
        *(("case", f"c{n}") for n in range(30)),
    ]
    assert "source: wrong.txt · changed\n  case: c0 · changed" in repo.digline("explain").stdout


def test_explain_tells_a_source_that_came_or_went_from_one_that_changed(repo):
    repo.write("other.txt", "")
    repo.edit("app.py", "wrong.txt", "other.txt")
    repo.run()
    facts = repo.json("explain", "--json")["facts"]
    outcomes = {fact["name"]: fact["outcome"] for fact in facts if fact["kind"] == "source"}
    assert outcomes == {"app.py": "changed", "other.txt": "new", "wrong.txt": "missing"}
    lines = repo.digline("explain").stdout
    assert "other.txt · newly used" in lines and "wrong.txt · no longer used" in lines
