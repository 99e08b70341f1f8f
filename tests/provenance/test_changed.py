"""`run --changed` pays for what changed, and never buys a false green."""

import json
import re
import sys
from datetime import datetime, timedelta

import pytest

from digline.core import run_from_json
from digline.store import FileResultStore
from support.repository import BASELINE, RUNS, Repository, case


def test_the_calls_of_the_daily_loop_on_2000_cases(tmp_path):
    origin = Repository.create(tmp_path / "origin", cases=2000).approved()
    repo = origin.clone(tmp_path / "clone")
    repo.write("README.md", "Another text.")
    done = repo.digline("run", "--changed")
    assert (repo.calls(), "2000 cases carried over" in done.stderr) == ((0, 0), True)
    head = repo.json("compare", "--json")
    assert head["carried_over"] == 2000 and "2000 cases of 2000 were carried" in head["sentence"]

    repo.set_cases(map(case, range(2050)))
    carried = repo.document(repo.run("--changed"))
    assert repo.calls() == (50, 50)
    fresh = repo.document(repo.run())
    assert all(carried[part] == fresh[part] for part in ("results", "aggregate", "sources"))
    repo.promote("--run", "latest")
    repo.commit()

    repo.write("wrong.txt", " ".join(f"c{n}" for n in range(12)))
    assert "wrong.txt changed: all 2050 cases" in repo.digline("run", "--changed").stderr
    repo.digline("compare", exits=1)
    repo.write("wrong.txt", "c0 c1 c2")
    repo.calls()
    repo.digline("try", "--worse", exits=1)
    assert repo.calls() == (12, 12)

    repo.run("--changed")
    repo.promote("--case", "c[012]")
    added, removed, _ = repo.git("diff", "--numstat", BASELINE).stdout.split()
    assert max(int(added), int(removed)) <= 3 + 10
    repo.green()

    repo.set_cases(map(case, range(2040)))
    repo.calls()
    repo.run("--changed")
    assert repo.json("compare", "--json", exits=2)["dropped"] == 20
    repo.promote("--case", "c204?")
    repo.green()
    assert repo.calls() == (0, 0)


def test_a_red_result_is_carried_as_red_and_an_error_is_asked_again(repo):
    repo.run(env={"DRIFT": "c0", "RAISE": "c1"})
    repo.calls()
    repo.run("--changed")
    assert repo.calls() == (1, 1)
    assert repo.json("compare", "--json", exits=1)["carried_over"] == 3


def test_an_edited_case_alone_is_paid_for(repo):
    repo.set_cases([case(0, vars={"q": "other"}), case(1, suspended="flaky"), case(2), case(3)])
    repo.run("--changed")
    assert repo.calls() == (1, 1)
    repo.green()


def test_a_revert_goes_back_to_the_baseline(repo):
    repo.write("wrong.txt", "c0")
    repo.run()
    repo.git("checkout", "wrong.txt")
    repo.calls()
    assert "no source changed since the baseline" in repo.digline("run", "--changed").stderr
    assert repo.calls() == (0, 0)


MODEL = """import os
target.config = {'provider': 'p', 'model': os.environ.get('M', 'a')}
other = lambda case: target(case)
other.config = target.config
suite = """


@pytest.mark.parametrize(
    ("flags", "env", "named"),
    [
        ((), {"M": "b"}, "the settings of the target or a judge changed"),
        ((), {"REGION": "eu"}, "$REGION changed"),
        (("--target", "suite.py:other"), {}, "--target changed"),
    ],
)
def test_nothing_is_carried_under_other_conditions(new, flags, env, named):
    new.edit("suite.py", "suite = ", MODEL)
    new.edit("suite.py", "    run_assertions=", "    env=['REGION'], run_assertions=")
    new.approved()
    assert f"{named}: all 4 cases" in new.digline("run", "--changed", *flags, env=env).stderr
    assert new.calls() == (4, 4)


def test_a_canary_is_never_carried(new):
    new.set_cases(
        [case(0), {"id": "canary", "vars": {"q": "c"}, "expected": "yes", "canary": True}]
    )
    new.edit("suite.py", "    run_assertions=", "    samples=2, min_agreement=1, run_assertions=")
    new.approved().run("--changed")
    assert new.calls() == (2, 2)


@pytest.mark.parametrize(("name", "calls"), [(".env", 0), ("private/facts.txt", 4)])
def test_a_baseline_that_read_git_ignored_data(new, tmp_path, name, calls):
    new.write(name, "a")
    new.edit("app.py", "def called", f"(HERE / {name!r}).read_text()\n\n\ndef called")
    clone = new.approved().clone(tmp_path / "clone")
    clone.write(name, "b")
    clone.run("--changed")
    assert clone.calls()[0] == calls
    new.write(name, "b")
    new.run("--changed")
    assert new.calls()[0] == 4


def test_an_interrupted_run_goes_on_carrying(repo):
    repo.set_cases(map(case, range(7)))
    stopped = repo.digline("run", "--changed", env={"INTERRUPT": "c5"}, exits=130)
    assert " --changed`" in stopped.stderr
    repo.calls()
    assert repo.document(repo.run("--resume"))["carried_over"] == 4
    assert repo.calls() == (2, 2)
    repo.green()


def test_an_edit_and_its_revert_do_not_bring_back_an_old_green(repo):
    repo.run(env={"DRIFT": "c1"})
    repo.write("wrong.txt", "something else")
    repo.run("--changed")
    repo.write("wrong.txt", "")
    repo.calls()
    repo.run("--changed")
    assert repo.calls() == (0, 0)
    repo.digline("compare", exits=1)


def test_a_group_that_comes_or_goes_costs_only_its_cases(new):
    new.edit("suite.py", "0.1, 0.01)", "0.1, 0.01, by_group=True)")
    new.approved().set_cases([*map(case, range(4)), case(4, group="new")])
    carried = new.document(new.run("--changed"))
    assert new.calls() == (1, 1)
    assert carried["aggregate"] == new.document(new.run())["aggregate"]
    new.promote("--case", "c4")
    new.set_cases(map(case, (0, 2, 4)))
    new.promote("--case", "c[13]")
    new.calls()
    new.run("--changed")
    assert new.calls() == (1, 1)
    assert "odd" not in str(new.baseline()["aggregate"])


def with_long_answers(repo, length):
    """Each call's answer is recorded, with an input of this length that no other has."""
    text = f'input=case.vars["q"] + os.urandom({length // 2}).hex()'
    repo.edit("suite.py", 'input=case.vars["q"]', text)
    repo.edit("suite.py", "import app", "import os\nimport app")
    repo.edit("suite.py", "run_assertions=", "record_responses=True, run_assertions=")


def answers(document):
    return {one["case_id"]: one.get("responses") for one in document["results"]}


@pytest.mark.parametrize("origin", ["run", "baseline", "edited baseline", "run behind it"])
def test_carried_cases_keep_the_answers_of_a_large_run(tmp_path, origin):
    repo = Repository.create(tmp_path / "project", cases=12)
    with_long_answers(repo, 30_000)
    key = repo.run()
    before = answers(repo.document(key))
    repo.digline("promote", "--run", key, *["--with-answers"] * origin.endswith("baseline"))
    if origin.endswith("baseline"):
        repo.commit()
        repo = repo.clone(tmp_path / "clone")
    if origin == "edited baseline":
        repo.write(BASELINE, json.dumps(repo.baseline(), separators=(",", ":")))
    if origin == "run behind it":  # Only the cases that the latest run lacks come from there.
        repo.set_cases(map(case, range(1, 11)))
        before |= answers(repo.document(repo.run()))
    repo.set_cases(map(case, reversed(range(13))))
    repo.calls()
    now = answers(repo.document(repo.run("--changed")))
    assert repo.calls() == (1, 1) and now.pop("c12")[0]["input"].startswith("c12")
    assert now == before and len(now["c0"][0]["input"]) > 30_000


def test_carried_answers_outlive_the_deletion_of_their_run(tmp_path):
    repo = Repository.create(tmp_path / "project", cases=12)
    with_long_answers(repo, 30_000)
    remove = '    if "GONE" in os.environ:\n        os.remove(os.environ["GONE"])\n'
    repo.edit("app.py", "def answer(question):\n", f"def answer(question):\n{remove}")
    before = answers(repo.document(key := repo.run()))
    repo.set_cases(map(case, range(13)))
    now = answers(repo.document(repo.run("--changed", env={"GONE": f"{RUNS}/{key}.json"})))
    assert now.pop("c12") and now == before


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_memory_does_not_grow_with_the_answers_that_are_carried(tmp_path):
    repo = Repository.create(tmp_path / "project", cases=1000)
    with_long_answers(repo, 50_000)
    show = 'atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))'
    repo.edit("suite.py", "import app\n", f"import app, atexit, sys\n{show}\n")

    def peak_mb(*flags):
        return int(re.search(r"VmHWM:\s+(\d+)", repo.digline("run", *flags).stderr)[1]) / 1024

    assert peak_mb() + 25 > peak_mb("--changed")  # The answers take 50.
    assert repo.calls() == (1000, 1000)


@pytest.mark.parametrize("between", [[0, 2, 3], [0, case(1, vars={"q": "other"}), 2, 3]])
def test_a_run_without_the_red_case_does_not_bring_back_its_old_green(repo, between):
    repo.run(env={"DRIFT": "c1"})
    repo.set_cases(one if isinstance(one, dict) else case(one) for one in between)
    repo.run("--changed")
    repo.git("checkout", "cases.jsonl")
    repo.calls()
    repo.run("--changed")
    assert repo.calls() == (0, 0)
    repo.digline("compare", exits=1)


def edit_run_and_revert(repo):
    repo.write("wrong.txt", "something else")
    repo.run("--changed")
    repo.git("checkout", "wrong.txt")
    repo.calls()
    return repo.digline("run", "--changed").stderr


def test_a_resumed_run_comes_before_those_that_were_stored_meanwhile(repo):
    repo.digline("run", env={"INTERRUPT": "c2"}, exits=130)
    repo.run("--changed")
    repo.run("--resume", env={"DRIFT": "c3"})
    edit_run_and_revert(repo)
    repo.digline("compare", exits=1)


def test_accepting_one_case_does_not_bring_back_the_old_green_of_another(repo):
    repo.run(env={"DRIFT": "c1 c2"})
    repo.promote("--case", "c1")
    edit_run_and_revert(repo)
    assert "c2" in repo.digline("compare", exits=1).stdout


def run_many_times(repo):
    other = repo.document(repo.run())
    for n in range(50):
        made = datetime.fromisoformat(other["created_at"]) + timedelta(microseconds=n + 1)
        copy = run_from_json(json.dumps(other | {"created_at": made.isoformat()}))
        FileResultStore(repo.path).write_run(copy)


def test_the_baseline_does_not_stand_in_for_runs_too_old_to_be_searched(repo):
    repo.run(env={"DRIFT": "c1"})
    repo.write("wrong.txt", "something else")
    run_many_times(repo)
    edit_run_and_revert(repo)
    assert repo.calls() == (4, 4)


def test_many_runs_since_the_baseline_cost_only_the_cases_that_they_lack(repo):
    repo.set_cases(map(case, range(3)))
    run_many_times(repo)
    repo.git("checkout", "cases.jsonl")
    repo.calls()
    repo.run("--changed")
    assert repo.calls() == (1, 1)


@pytest.mark.parametrize("is_latest", [True, False])
def test_a_teammates_newer_baseline_does_not_hide_a_red_result(new, tmp_path, is_latest):
    new.edit("suite.py", '[Accuracy("equals", 0.1, 0.01)]', "[]")
    repo = new.approved()
    teammate = repo.clone(tmp_path / "teammate")
    repo.run(env={"DRIFT": "c1"})
    teammate.promote("--run", teammate.run("--changed"))
    repo.write(BASELINE, (teammate.path / BASELINE).read_bytes())
    if not is_latest:
        repo.write("wrong.txt", "something else")
        repo.run()
        repo.git("checkout", "wrong.txt")
    repo.calls()
    done = repo.digline("run", "--changed", env={"DRIFT": "c1"})
    assert "worse in a run before the baseline" in done.stderr
    assert repo.calls() == (1, 1)
    repo.digline("compare", exits=1)


def test_an_old_red_result_does_not_outlive_a_teammates_newer_green(repo, tmp_path):
    teammate = repo.clone(tmp_path / "teammate")
    repo.run(env={"DRIFT": "c1"})
    teammate.promote("--run", teammate.run())
    repo.write(BASELINE, (teammate.path / BASELINE).read_bytes())
    # An aggregate fell, and asking only the cases that fell again would favour green.
    assert "before the baseline was worse: all 4" in repo.digline("run", "--changed").stderr
    repo.green()


def test_an_old_green_result_does_not_replace_a_teammates_newer_red(repo, tmp_path):
    teammate = repo.clone(tmp_path / "teammate")
    teammate.promote("--run", teammate.run(env={"DRIFT": "c1"}))
    repo.write(BASELINE, (teammate.path / BASELINE).read_bytes())
    carried = repo.document(repo.run("--changed"))
    assert (carried["results"], repo.calls()) == (repo.baseline()["results"], (0, 0))


def test_a_red_result_is_found_behind_a_baselines_run_on_other_sources(repo, tmp_path):
    teammate = repo.clone(tmp_path / "teammate")
    repo.run(env={"DRIFT": "c1"})
    repo.write("wrong.txt", "something else")
    repo.promote("--run", repo.run())
    repo.git("checkout", "wrong.txt")
    green = teammate.run("--changed")
    teammate.write(BASELINE, (repo.path / BASELINE).read_bytes())
    teammate.promote("--run", green, "--case", "c1")
    repo.write(BASELINE, (teammate.path / BASELINE).read_bytes())
    repo.run("--changed", env={"DRIFT": "c1"})
    repo.digline("compare", exits=1)


def test_a_run_that_began_before_the_baselines_and_ended_after_it_counts(repo):
    repo.digline("run", env={"INTERRUPT": "c2"}, exits=130)
    repo.promote("--run", repo.run())
    repo.run("--resume", env={"DRIFT": "c3"})
    repo.write("wrong.txt", "something else")
    repo.run()
    repo.git("checkout", "wrong.txt")
    repo.run("--changed", env={"DRIFT": "c3"})
    repo.digline("compare", exits=1)


def test_an_edited_env_file_counts_after_a_case_was_promoted(new):
    new.write(".env", "a")
    new.edit("app.py", "def called", "(HERE / '.env').read_text()\n\n\ndef called")
    new.approved().promote("--run", new.run(env={"DRIFT": "c1"}), "--case", "c1")
    new.write(".env", "b")
    new.write("wrong.txt", "something else")
    new.run()
    new.git("checkout", "wrong.txt")
    new.calls()
    new.run("--changed")
    assert new.calls() == (4, 4)


def test_a_replay_does_not_make_the_next_run_pay_again(new):
    new.edit("suite.py", "run_assertions=", "record_responses=True, run_assertions=")
    new.approved().write("wrong.txt", "something else")
    new.digline("rejudge", "--run", new.run())
    new.calls()
    new.run("--changed")
    assert new.calls() == (0, 0)


def test_cases_that_a_branch_added_are_paid_for_once(repo):
    for cases, calls in [(6, 2), (4, 0), (6, 0)]:
        repo.set_cases(map(case, range(cases)))
        repo.run("--changed")
        assert repo.calls() == (calls, calls)


def test_a_resume_counts_only_the_cases_that_are_left(repo):
    repo.set_cases(map(case, range(7)))
    repo.digline("run", "--changed", env={"INTERRUPT": "c6"}, exits=130)
    assert "paying for 1 case " in repo.digline("run", "--resume").stderr


def test_answers_that_were_not_carried_over_are_not_said_to_be_committed(new, tmp_path):
    new.edit("suite.py", "run_assertions=", "record_responses=True, run_assertions=")
    clone = new.approved().clone(tmp_path / "clone")
    clone.run("--changed")
    assert "make a whole run" in clone.promote("--run=latest", "--with-answers", exits=64).stderr
    assert "run without --changed" in clone.refused("rejudge", "--run", "latest")
    clone.set_cases(map(case, range(5)))
    promoted = clone.promote("--run", clone.run("--changed"), "--with-answers")
    assert "no answer for 4 cases" in promoted.stderr


def test_the_run_behind_a_baseline_is_not_deleted_after_a_case_was_promoted(repo):
    key = repo.baseline_key()
    repo.promote("--run", repo.run(), "--case", "c1")
    assert f"--replacing {repo.baseline_key()}" in repo.refused("delete", "--run", key)
