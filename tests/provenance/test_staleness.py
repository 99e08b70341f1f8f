"""No green on old answers, and no stale for what the answers did not depend on."""

import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from digline import __version__
from support.repository import RUNS, Repository, case
from targets.mock_apis import Server


def add_to_app(repo, code):
    """Have the application execute `code`, a line, on each call."""
    repo.edit(
        "app.py",
        '    called("target", question)\n',
        f'    called("target", question)\n    {code}\n',
    )


def test_an_application_that_was_broken_and_committed(repo):
    repo.edit("app.py", 'else "yes"', 'else "no!"')
    repo.commit()
    sentence = repo.stale()
    assert "app.py changed since this run" in sentence
    assert "`digline run --suite suite.py --changed`" in sentence
    assert "app.py changed" in repo.promote("--run", "latest", exits=64).stderr
    for command in ("explain", "report"):
        assert "app.py changed" in repo.digline(command, exits=2).stdout
    assert "app.py" not in repo.digline("report", "--redacted", exits=2).stdout
    assert "app.py changed" in repo.promote("--run", repo.baseline_key()).stderr
    repo.run()
    head = repo.json("compare", "--json", exits=1)
    assert head["sources_changed"] == ["app.py"]
    assert "1 source differs from the reference's: app.py." in head["sentence"]
    assert "app.py" not in repo.digline("report", "--redacted", exits=1).stdout


def test_a_case_that_was_edited_or_removed(repo):
    repo.set_cases([case(0, expected="impossible"), case(1), case(2)])
    assert "the case c0 was edited; the suite no longer declares c3" in repo.stale()
    assert "no longer declares c3" in repo.promote("--run", repo.baseline_key(), exits=64).stderr
    repo.set_cases([case(0, vars={"q": "other"}), *map(case, (1, 2, 3))])
    assert "older version of c0" in repo.promote("--run", repo.baseline_key(), exits=64).stderr
    repo.run()
    assert repo.json("compare", "--json")["cases_edited"] == ["c0"]


def test_an_edited_expectation_cannot_loosen_the_gate(repo):
    repo.write("wrong.txt", "c1")
    repo.set_cases([case(0), case(1, expected="no"), case(2), case(3)])
    repo.run()
    head = repo.json("compare", "--json", exits=2)
    assert (head["unjudged_causes"], head["unpaired"]) == (["unpaired"], 2)
    assert "The expectation of 1 case was edited, so it was not compared (c1)" in head["sentence"]
    repo.promote("--run", "latest")
    repo.green()


def test_a_run_made_on_another_branch(repo):
    repo.git("switch", "-qc", "broken")
    repo.write("wrong.txt", "c1")
    repo.commit()
    assert "wrong.txt changed" in repo.stale()
    repo.git("switch", "-q", "main")
    repo.green()


def test_a_resumed_run_is_the_latest(repo):
    repo.run(env={"DRIFT": "c0", "INTERRUPT": "c2"}, exits=130)
    repo.run()
    repo.green()
    red = repo.run("--resume")
    assert repo.json("compare", "--json", exits=1)["run_key"] == red
    later = repo.run()
    assert repo.json("compare", "--json")["run_key"] == later


def test_a_run_from_a_clock_that_was_ahead(repo):
    ahead = repo.document(repo.baseline_key()) | {"created_at": "2999-01-01T00:00:00+00:00"}
    repo.write(f"{RUNS}/2999-01-01T00-00-00-00-00-{ahead['config_hash']}.json", json.dumps(ahead))
    assert "dated in the future" in repo.stale()
    for drift, code in (("c0", 1), ("", 0)):
        key = repo.run(env={"DRIFT": drift})
        assert repo.json("compare", "--json", exits=code)["run_key"] == key


def last_command(repo, exits):
    """Type the command that a stale gate ends with, which every format names."""
    text = repo.digline("compare", exits=exits).stdout
    command = text.splitlines()[-1].partition(":")[2].strip()
    markdown = repo.digline("compare", "--markdown", exits=exits).stdout
    assert markdown.endswith(f"`{command}`\n") and markdown.count(f" `{command}`") == 2
    assert "Before" not in text + markdown
    assert f"`{command}`" in repo.json("compare", "--json", exits=exits)["sentence"]
    repo.calls()
    return repo.call(*command.split())


def test_a_stale_run_that_is_red_ends_with_a_command_that_is_free_after_a_revert(repo):
    repo.write("wrong.txt", "c1")
    key = repo.run()
    repo.write("wrong.txt", "")
    assert f"compare --suite suite.py --run {key}\n" in repo.digline("compare", exits=1).stdout
    assert "Before" in repo.digline("compare", "--run", key, exits=1).stdout
    assert "--changed" in repo.promote("--run", "latest", exits=64).stderr
    last_command(repo, 1)
    assert repo.calls() == (0, 0)
    repo.green()


@pytest.mark.parametrize("edit", ["", "c9"])
def test_a_newer_run_that_was_killed_is_to_be_resumed(repo, edit):
    repo.write("wrong.txt", edit)
    repo.run(env={"KILL": "c3"}, exits=9)
    assert "is unfinished" in repo.stale()
    last_command(repo, 2)
    assert repo.calls() == (1, 1)
    repo.green()


@pytest.mark.parametrize(("edited", "calls"), [("source", 4), ("case", 1)])
def test_a_killed_run_that_cannot_be_resumed_is_passed_over(repo, edited, calls):
    repo.run(env={"KILL": "c3"}, exits=9)
    if edited == "source":
        repo.write("wrong.txt", "c9")
    else:
        repo.set_cases(map(case, range(5)))
    last_command(repo, 2)
    assert repo.calls() == (calls, calls)
    repo.green()


@pytest.mark.parametrize("in_git", [True, False])
@pytest.mark.parametrize(
    ("flag", "fault", "code"), [("--retry-errors", "RAISE", 0), ("--resume", "INTERRUPT", 130)]
)
def test_reuse_goes_by_the_record_and_not_by_the_commit(repo, in_git, flag, fault, code):
    repo.write("README.md", "dirty")
    repo.run(env={fault: "c2"}, exits=code)
    repo.write("wrong.txt", "c0")
    if not in_git:
        shutil.rmtree(repo.path / ".git")
    assert "wrong.txt changed" in repo.refused("run", flag)
    repo.write("wrong.txt", "")
    if in_git:
        repo.commit()
    repo.calls()
    repo.run(flag)
    assert repo.calls()[0] == (1 if fault == "RAISE" else 2)
    repo.green()


def test_a_run_keeps_the_sources_of_the_results_that_it_reuses(new):
    new.write("first.txt", "")
    add_to_app(new, 'question == "c0" and (HERE / "first.txt").read_text()')
    new.approved()
    for flag, env, code in (
        ("--retry-errors", "RAISE", 0),
        ("--resume", "KILL", 9),
        ("--changed", "", 0),
    ):
        new.run(env={env or "NOTHING": "c2"}, exits=code)
        assert "first.txt" in new.document(new.run(flag))["sources"]["files"]


def test_retrying_errors_asks_an_edited_case_again(repo):
    repo.write("wrong.txt", "hard")
    repo.run(env={"RAISE": "c2"})
    repo.set_cases([case(0, vars={"q": "hard"}), *map(case, (1, 2, 3))])
    repo.run("--retry-errors")
    repo.digline("compare", exits=1)


def test_a_run_of_one_case_is_not_promoted(repo):
    repo.set_cases([case(0)])
    key = repo.run()
    repo.set_cases(map(case, range(100)))
    for run in (key, "latest"):
        assert "it lacks c1, c10" in repo.promote("--run", run, exits=64).stderr


def test_what_the_answers_did_not_depend_on(new, tmp_path):
    new.write("cache/old", "")
    add_to_app(new, 'open(HERE / "app.log", "a").close(); os.listdir(HERE / "cache")')
    add_to_app(
        new, 'c = HERE / "cache" / question; c.exists() and c.read_text(); c.write_text("x")'
    )
    add_to_app(new, 'import subprocess; subprocess.run(["git", "--version"], capture_output=True)')
    moving = "{'q': str(app.HERE / 'a'), 'set': {'x', 'y', app.HERE}}"
    extra = f"[Case('file', {moving}, 'yes', label='positive')]"
    new.edit("suite.py", "    read_cases(", f"    {extra} + read_cases(")
    new.edit("suite.py", "import Response,", "import Case, Response,")
    repo = new.approved()
    repo.write("README.md", "Another text.")
    repo.write("tests/test_app.py", "def test_other():\n    pass\n")
    for name in ("app.log", "cache/c0", "cache/new", "new.txt"):
        repo.write(name, "more")
    repo.green()
    repo.commit()
    repo.green()
    other = repo.clone(tmp_path / "elsewhere", "--config", "core.autocrlf=true")
    assert b"\r\n" in (other.path / "app.py").read_bytes()
    shutil.copytree(repo.path / RUNS, other.path / RUNS)
    other.green()
    shutil.rmtree(other.path / ".git")
    other.green()


@pytest.mark.parametrize("how", ["gone", "a folder", "a pipe"])
def test_a_source_that_cannot_be_read_is_a_change(repo, how):
    (path := repo.path / "wrong.txt").unlink()
    {"gone": str, "a folder": os.mkdir, "a pipe": os.mkfifo}[how](path)
    assert "wrong.txt changed" in repo.stale()


def test_a_file_that_is_edited_while_the_run_works(repo):
    edit = 'import ctypes; question == "c1" and ctypes.CDLL(None).system(b"echo >>wrong.txt")'
    add_to_app(repo, edit)
    repo.run()
    assert "wrong.txt changed" in repo.stale()
    repo.write("wrong.txt", "")
    assert "wrong.txt changed" in repo.stale()


def test_a_folder_that_was_listed_cannot_gain_a_file(new):
    new.write("docs/a.md", "a")
    add_to_app(new, '[page.read_text() for page in HERE.glob("docs/**/*.md")]')
    new.approved()
    for name in ("docs/.DS_Store", "docs/debug.log"):
        new.write(name, "")
    new.green()
    new.write("docs/b.md", "b")
    assert "docs/ changed" in new.stale()


@pytest.mark.parametrize("mode", ["delete", "wal"])
def test_a_database_is_a_source_unless_the_application_writes_it(new, mode):
    def insert(name):
        with closing(sqlite3.connect(new.path / name)) as database, database:
            database.executescript(f"pragma journal_mode={mode}; create table if not exists t(x)")
            database.execute("insert into t values (1)")

    insert("facts.db"), insert("usage.db")
    new.edit(
        "app.py",
        "HERE = ",
        "import sqlite3\nFACTS, USAGE = map(sqlite3.connect, ('facts.db', 'usage.db'))\nHERE = ",
    )
    add_to_app(new, 'FACTS.execute("select * from t")')
    add_to_app(new, 'USAGE.execute("insert into t values (2)"); USAGE.commit()')
    new.approved()
    insert("usage.db")
    new.green()
    new.run("--changed")
    insert("usage.db")
    new.green()
    insert("facts.db")
    assert "facts.db changed" in new.stale()


def test_lock_files_declared_sources_and_variables(new):
    new.write("models/weights.bin", b"\0a")
    new.edit(
        "suite.py",
        "    run_assertions=",
        "    sources=['models/*.bin'], env=['MODEL'], run_assertions=",
    )
    new.run_and_promote(env={"MODEL": "small"})
    new.green()
    assert "$MODEL changed" in new.stale(env={"MODEL": "large"})
    for name in ("uv.lock", "requirements-dev.txt", "models/more.bin"):
        path = new.write(name, "new")
        assert f"{name} changed" in new.stale()
        path.unlink()
    (new.path / "models/weights.bin").unlink()
    assert "matches no file" in new.refused("run")


def test_a_git_ignored_source_is_checked_where_it_is_and_never_committed(new):
    path = new.write("private/customers.txt", "a")
    add_to_app(new, '(HERE / "private/customers.txt").read_text()')
    new.approved()
    assert "customers" not in json.dumps(new.baseline())
    path.write_text("b")
    assert "private/customers.txt changed" in new.stale()
    path.unlink()
    new.green()


@pytest.mark.parametrize("flags", [(), ("--jobs", "3")], ids=["async", "threads"])
def test_a_module_that_the_target_imports_late(new, flags):
    new.write("late.py", "")
    add_to_app(new, "import late")
    if not flags:
        new.edit("suite.py", "def target", "async def target")
    new.digline("promote", "--run", new.run(*flags))
    new.write("late.py", "edited = True")
    assert "late.py changed" in new.stale()


TOML = """
    [suite]
    tenant = "acme"
    environment = "test"
    name = "support"
    cases = "cases.jsonl"
    {more}
    [target]
    type = "http"
    url = "{url}"
    body = {{ q = "case.vars.q" }}
    output_path = "answer"
    [[assertions]]
    type = "equals"
"""


def test_code_behind_a_url_is_all_that_git_tracks_unless_sources_are_declared(new):
    toml = {"suite": "suite.toml"}
    with Server() as server:
        server.answers({"answer": "yes"})
        new.write("suite.toml", TOML.format(url=server.url, more=""))
        assert "any file that git tracks" in new.digline("run", **toml).stderr
        new.digline("promote", "--run", "latest", **toml)
        new.commit()
        new.green(**toml)
        assert "out of sight" in new.digline("run", "--changed", **toml).stderr
        assert len(server.posts) == 8
        new.write("README.md", "Another text.")
        assert "README.md changed" in new.stale(**toml)
        new.write("suite.toml", TOML.format(url=server.url, more='sources = ["app.py"]'))
        assert "out of sight" not in new.digline("run", **toml).stderr
        new.write("README.md", "A third text.")
        new.run("--changed", **toml)
        assert len(server.posts) == 12
        server.shutdown()
    new.green(**toml)
    new.write("app.py", "")
    assert "app.py changed" in new.stale(**toml)


@pytest.mark.parametrize("how", ["subprocess", "site-packages"])
def test_other_code_that_is_out_of_sight(new, tmp_path, how):
    new.write("src/engine/__init__.py", "")
    env = {"PYTHONPATH": str(shutil.copytree(new.path / "src", tmp_path / "site-packages"))}
    running = (
        'import subprocess, sys; subprocess.run([sys.executable, "-S", "src/engine/__init__.py"])'
    )
    add_to_app(new, running if how == "subprocess" else "import engine")
    new.commit()
    assert "out of sight" in new.digline("run", env=env).stderr
    new.digline("promote", "--run", "latest")
    new.commit()
    new.green()
    new.write("src/engine/__init__.py", "edited = True")
    assert "src/engine/__init__.py changed" in new.stale()


def test_a_suite_below_the_root_and_gated_from_elsewhere(new):
    (new.path / "evals").mkdir()
    for name in ("suite.py", "cases.jsonl"):
        new.git("mv", name, "evals")
    new.edit(
        "evals/suite.py",
        "import app",
        "import sys; sys.path.append(str(Path(__file__).parents[1]))\nimport app",
    )
    new.run_and_promote(suite="evals/suite.py")
    below = Repository(new.path / "evals")
    below.digline("compare", "--root", "..")
    new.edit("app.py", '"yes"', '"yes "')
    assert "app.py changed" in below.digline("compare", "--root", "..", exits=2).stdout


def test_a_case_that_differs_on_every_load_is_not_stale_for_that(new):
    new.edit("suite.py", "import app", "import app, dataclasses, uuid")
    stamping = "[dataclasses.replace(c, metadata={'id': uuid.uuid4()}) for c in read_cases("
    new.edit("suite.py", "    read_cases(", f"    {stamping}")
    new.edit("suite.py", '"cases.jsonl"))', '"cases.jsonl"))]')
    new.approved().green()
    new.set_cases([case(0, vars={"q": "other"}), *map(case, (1, 2, 3))])
    assert "c0" in new.stale()


def test_a_replay_carries_the_record_of_the_run_that_it_judged(new):
    new.edit("suite.py", "    run_assertions=", "    record_responses=True, run_assertions=")
    source = new.approved().baseline_key()
    new.edit("suite.py", '"fair"', '"fairer"')
    new.digline("rejudge", "--run", source)
    new.green()
    new.write("wrong.txt", "c0")
    new.set_cases([case(0), case(1, vars={"q": "other"}), case(2), case(3)])
    new.digline("rejudge", "--run", source)
    assert "wrong.txt changed since this run; the case c1 was edited" in new.stale()


def test_a_run_with_no_record_is_gated_as_before_with_a_note(repo):
    key = repo.baseline_key()
    run = repo.document(key)
    del run["sources"]
    repo.write(f"{RUNS}/{key}.json", json.dumps(run))
    repo.write("wrong.txt", "c0")
    assert "does not record what it depended on" in repo.digline("compare").stderr


def test_the_order_of_a_questions_options_is_part_of_the_case(new):
    def cases(options, expected):
        return [case(0, vars={"q": "c0", "options": options}, expected=expected)]

    new.edit("suite.py", "Equals(), ", "")
    new.edit("suite.py", '[Accuracy("equals", 0.1, 0.01)]', "[]")
    new.set_cases(cases({"a": 1, "b": 2}, {"x": {"a": 1, "b": 2}}))
    new.approved()
    new.set_cases(cases({"a": 1, "b": 2}, {"x": {"b": 2, "a": 1}}))
    new.green()
    new.set_cases(cases({"b": 2, "a": 1}, {"x": {"a": 1, "b": 2}}))
    assert "the case c0 was edited" in new.stale()


@pytest.mark.parametrize("slots", ["", "__slots__ = ('_text',)"])
def test_a_value_that_keeps_its_text_private(new, slots):
    wrapping = (
        f"class Page:\n    {slots}\n    def __init__(self, text):\n        self._text = text\n"
        "for one in suite.cases:\n    one.vars['page'] = Page(one.vars.pop('text'))\n"
    )
    new.write("suite.py", (new.path / "suite.py").read_text("utf-8") + wrapping)
    new.set_cases([case(0, vars={"q": "c0", "text": "old"})])
    new.approved().green()
    new.set_cases([case(0, vars={"q": "c0", "text": "new"})])
    assert "the case c0 was edited" in new.stale()


def test_the_context_that_a_judge_reads_is_an_expectation(new):
    new.set_cases([case(0, context=["Refunds take a week."]), case(1)])
    new.approved()
    new.set_cases([case(0, context=["Refunds take a year."]), case(1)])
    new.run()
    assert new.json("compare", "--json", exits=2)["unjudged_causes"] == ["unpaired"]


def test_an_upgrade_of_digline_alone_costs_no_call(repo, tmp_path):
    def as_by_an_earlier_release():
        for path in (repo.path / ".digline").rglob("*.json*"):
            path.write_bytes(path.read_bytes().replace(f'"{__version__}"'.encode(), b'"0.0.1"'))
        repo.calls()

    as_by_an_earlier_release()
    repo.green()
    repo.commit()
    for checkout in (repo, repo.clone(tmp_path / "clone")):
        checkout.run("--changed")
        assert checkout.calls() == (0, 0)
    repo.run(env={"RAISE": "c1"})
    as_by_an_earlier_release()
    repo.run("--retry-errors")
    assert repo.calls() == (1, 1)
    repo.run(env={"KILL": "c2"}, exits=9)
    as_by_an_earlier_release()
    repo.run("--resume", env={"KILL": "c3"}, exits=9)  # Its segments now have two versions.
    repo.run("--resume")
    assert repo.calls() == (3, 2)
    repo.green()
