import json
import os
import random
import signal
import sys
from pathlib import Path

import pytest

from digline import host
from digline.store import FileResultStore, journal
from support.folder import Folder
from support.running import Project, wait_until

RUN = ("digline", "run", "--suite", "suite.py")
ONCE = {f"c{n}": 1 for n in range(6)}


@pytest.fixture
def interrupted(cli, project):
    """The key of a run that errored on c1 and was interrupted at c4."""
    project.order("raise c1", "interrupt c4")
    message = cli("run", "--meta", "by=ci", "--meta", "leg=1", exits=130).err
    key = project.segments()[0].name.removesuffix(".1.jsonl")
    assert f"`digline run --suite suite.py --resume {key}`" in message
    project.order()
    return key


def test_the_journal(project, interrupted):
    lines = project.segments()[0].read_text("ascii").splitlines()
    records = [json.loads(line) for line in lines]
    assert lines == [json.dumps(r, sort_keys=True, separators=(",", ":")) for r in records]
    assert [record["kind"] for record in records] == ["header", "observed", *["case"] * 4]
    assert (records[0]["journal_version"], records[0]["leg"]) == (3, 1)
    assert [record["cause"] for record in records[2:]] == ["", "target", "", ""]
    assert (records[2]["usage"]["spent_usd"], records[2]["judge_usage"]["spent_usd"]) == (
        0.01,
        0.002,
    )
    assert sys.platform == "win32" or project.segments()[0].stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("seconds", "syncs"), [(0, 4 + 1), (3600, 1)])
def test_cases_are_synced_in_groups_and_on_the_way_out(cli, project, monkeypatch, seconds, syncs):
    synced = []
    monkeypatch.setattr(journal, "SYNC_SECONDS", seconds)
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    project.order("interrupt c4")
    cli("run", exits=130)
    assert synced.count(project.segments()[0].stat().st_ino) == 1 + syncs  # the header has its own


def test_a_resume_pays_only_for_what_is_left_and_for_errors(cli, project, interrupted):
    done = cli("run", "--resume", "--meta", "leg=2", "--json")
    payload = json.loads(done.out)
    assert (payload["key"], payload["resumed"], payload["reused"]) == (interrupted, True, 3)
    assert "3 calls to the target; 3 finished cases reused; 1 errored case retried" in done.err
    assert "1 × target" in done.err
    assert project.calls() == ONCE | {"c1": 2, "c4": 2}
    assert not project.pending.exists()
    resumed, whole = project.document(interrupted), project.document(cli("run").key)
    assert (resumed["results"], resumed["aggregate"]) == (whole["results"], whole["aggregate"])
    assert resumed["usage"]["judge"] == whole["usage"]["judge"]
    assert resumed["usage"]["target"] == whole["usage"]["target"] | {"every_call_seen": False}
    assert resumed["metadata"] == {"by": "ci", "leg": "2"}
    assert len(resumed["resumed_at"]) == 1


def test_keep_errors(cli, project, interrupted):
    cli("run", "--resume", interrupted, "--keep-errors")
    assert project.calls() == ONCE | {"c4": 2}
    assert project.document(interrupted)["results"][1]["error_kind"] == "raised"


def test_the_resume_hint_repeats_the_flags_but_not_a_cap_that_was_reached(cli, project):
    flags = ("--jobs", "1", "--timeout", "30.0", "--max-cost", "0.03")
    assert " --jobs 1 --timeout 30.0`" in cli("run", *flags, exits=2).err
    project.order("interrupt c0")
    assert f" {' '.join(flags)}`" in cli("run", *flags, exits=130).err.splitlines()[-2]


def test_a_new_run_mentions_the_unfinished_one(cli, project, interrupted):
    done = cli("run")
    assert done.key != interrupted
    assert (
        f"note: run {interrupted} is unfinished, with 4 cases journalled; its process has ended"
        in done.err
    )
    assert interrupted in cli("run", "--resume", "2020-01-01-0123", exits=64).err


def test_the_journal_of_a_written_run_is_removed(cli, project, interrupted):
    segment = project.segments()[0]
    data = segment.read_bytes()
    cli("run", "--resume")
    project.pending.mkdir()
    segment.write_bytes(data)
    assert f"note: removed the journal of run {interrupted}" in cli("run").err
    assert not project.pending.exists()


@pytest.mark.parametrize(
    ("old", "new", "field"),
    [
        ('{"n": n}', '{"n": n + 1}', "cases_digest"),
        ("judge, 0.5", "judge, 0.6", "config_hash"),
        ('"test"', '"staging"', "environment"),
        ("record_responses=True", "record_responses=True, artifacts=['suite.py']", "artifacts"),
        (
            "judge.priced",
            "target.config = {'provider': 'p', 'model': 'm'}\njudge.priced",
            "target_config",
        ),
    ],
)
def test_a_run_is_not_resumed_under_other_conditions(
    cli, folder, project, interrupted, old, new, field
):
    folder.edit("suite.py", old, new)
    before = project.calls()
    assert f"{field} changed" in cli("run", "--resume", exits=64).err
    assert project.calls() == before


def test_a_torn_last_line_costs_one_case(cli, project, interrupted):
    segment = project.segments()[0]
    segment.write_bytes(segment.read_bytes()[:-40])
    project.order("interrupt c5")
    cli("run", "--resume", exits=130)
    project.order()
    cli("run", "--resume")
    assert project.calls() == ONCE | {"c1": 2, "c3": 2, "c4": 2, "c5": 2}
    assert len(project.document(interrupted)["resumed_at"]) == 2


@pytest.mark.parametrize(
    ("position", "line"),
    [
        (2, b"{torn"),
        (2, b""),
        (2, b"[]"),
        (2, b"\xff"),
        (2, b'{"kind":"other"}'),
        (2, b'{"kind":"case"}'),
        (2, b'{"kind":"case","case":{"case_id":"c0"},"usage":{},"cause":""}'),
        (2, b'{"kind":"observed","target_config":3,"judge_config":{}}'),
        (0, b'{"kind":"header","journal_version":4}'),
        (0, b'{"kind":"observed","target_config":{},"judge_config":{}}'),
    ],
)
def test_a_damaged_journal_is_unusable_and_blocks_nothing(
    cli, project, interrupted, position, line
):
    segment = project.segments()[0]
    lines = segment.read_bytes().split(b"\n")
    lines[position] = line
    segment.write_bytes(b"\n".join(lines))
    message = cli("run", "--resume", exits=64).err
    assert f"unusable: {segment.name}, line {position + 1}" in message
    assert f"digline delete --suite suite.py --run {interrupted}" in message
    assert "--resume" not in cli("run").err


def test_an_exit_in_the_target_is_refused_with_the_resume_hint(cli, project):
    project.order("exit c2")
    message = cli("run", "--jobs", "2", exits=64).err
    assert "sys.exit() was called at" in message
    assert "suite.py:" in message
    assert "--resume" in message


def test_the_cap_stops_a_run_that_a_higher_one_finishes(cli, project):
    stopped = cli("run", "--max-cost", "0.03", exits=2)
    assert (stopped.out, list(project.runs.glob("*.json"))) == ("", [])
    assert "0.034000 USD spent, 2 of 6 cases done" in stopped.err
    cli("run", "--resume", "--max-cost", "0.03", exits=2)
    assert project.calls().total() == 3
    document = project.document(cli("run", "--resume", "--keep-errors", "--max-cost", "1").key)
    assert all(
        "error" not in (v["status"] for v in case["verdicts"]) for case in document["results"]
    )
    assert (project.calls(), document["usage"]["target"]["spent_usd"]) == (ONCE, 0.06)


def test_a_finished_run_is_completed_by_paying_for_its_errors_alone(cli, project):
    project.order("raise c1", "raise c4")
    first = cli("run", "--meta", "by=ci").key
    project.order("interrupt c4")
    cli("run", "--retry-errors", exits=130)
    project.order()
    second = cli("run", "--resume").key
    assert project.calls() == ONCE | {"c1": 2, "c4": 3}
    completed = project.document(second)
    assert second > first
    assert completed["metadata"] == {"by": "ci", "completed_from": first}
    assert completed["usage"]["target"]["calls"] == 2
    assert "none of the suite's cases errored" in cli("run", "--retry-errors", exits=64).err
    cli("promote", "--run", second)
    whole = project.document(cli("run").key)
    assert (completed["results"], completed["aggregate"]) == (whole["results"], whole["aggregate"])


@pytest.mark.parametrize("interrupt", ["", "interrupt c5"], ids=["retry-errors", "resume"])
def test_a_recorded_answer_is_not_paid_for_again_when_its_judge_failed(
    cli, folder, project, interrupt
):
    failing = (
        "    if os.path.exists('down') and prompt.endswith('2'):\n        raise OSError('down')\n"
    )
    folder.edit("suite.py", "    record_judge_call(Usage", f"{failing}    record_judge_call(Usage")
    down = folder.write("down", "")
    project.order(interrupt)
    first = cli("run", exits=130 if interrupt else 0)
    assert interrupt or "1 case errored, 'c2' first: the judge raised OSError: down" in first.err
    down.unlink()
    project.order()
    done = cli("run", "--resume" if interrupt else "--retry-errors")
    assert "the recorded answers of 1 case judged again" in done.err
    assert project.calls() == ONCE | ({"c5": 2} if interrupt else {})
    assert project.document(done.key)["results"] == project.document(cli("run").key)["results"]


def test_a_run_is_not_completed_under_other_rules(cli, folder, project):
    project.order("raise c1")
    key = cli("run").key
    folder.edit("suite.py", 'Contains("yes")', 'Contains("no")')
    assert "config_hash changed" in cli("run", "--retry-errors", key, exits=64).err


OBSERVING = """
class Model:
    config = {"provider": "p", "model": "m"}

    def seed_observed(self, values):
        self.config = dict(values)

    def __call__(self, case, answer=target):
        self.config = {"resolved_model": f"as of {case.id}"} | self.config
        return answer(case)


target = Model()
judge.priced"""


def test_a_resume_carries_on_from_the_model_that_was_observed(cli, folder, project):
    folder.edit("suite.py", "judge.priced", OBSERVING)
    project.order("interrupt c2")
    cli("run", exits=130)
    project.order()
    config = project.document(cli("run", "--resume").key)["target_config"]
    assert config["values"]["resolved_model"] == "as of c0"


def test_an_id_with_a_lone_surrogate_is_resumed_like_any_other(cli, folder, project):
    folder.edit("suite.py", 'Case(f"c{n}"', 'Case(f"c{n}" + "\\ud800" * (n == 0)')
    folder.edit("suite.py", "log.write(case.id", "log.write(case.id[:2]")
    project.order("interrupt c2")
    cli("run", exits=130)
    project.order()
    assert project.document(cli("run", "--resume").key)["results"][0]["case_id"] == "c0\\ud800"
    assert project.calls() == ONCE | {"c2": 2}


def test_a_driver_script_can_resume(cli, project, interrupted):
    suite, loaded = host.load_suite("suite.py")
    target, store = host.load_target(None, loaded, "suite.py"), FileResultStore(Path())
    artifacts = host.read_artifacts(suite, target, Path())
    (pending,) = store.pending(suite.tenant, suite.name)
    now = host.utc_now_iso()
    prepared = host.prepare(
        suite, target, now=now, git_commit=None, artifacts=artifacts, resume=pending
    )
    measured = host.measure(suite, target, store=store, prepared=prepared, artifacts=artifacts)
    assert (measured.ref.key, measured.plan.target_calls) == (interrupted, 3)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_a_live_run_cannot_be_resumed_and_ctrl_c_does_not_wait_for_its_calls(cli, project, start):
    project.order("hang c1")
    process = start(
        *RUN, "--jobs", "2", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    wait_until(
        lambda: (
            project.segments() and project.segments()[0].read_bytes().count(b'"kind":"case"') == 5
        )
    )
    assert "another process" in cli("run", "--resume", exits=64).err
    project.order()
    assert f"still running, as pid {process.pid}" in cli("run").err
    process.send_signal(signal.SIGINT)
    out, err = process.communicate(timeout=30)
    assert (process.returncode, out, "Traceback" in err, "--resume" in err) == (
        130,
        "",
        False,
        True,
    )
    cli("run", "--resume")
    assert project.calls() == {f"c{n}": 2 for n in range(6)} | {"c1": 3}


@pytest.mark.parametrize("jobs", [1, 4])
def test_killed_at_random_points_and_resumed(folder, tmp_path_factory, start, jobs):
    project, kills = Project(folder, cases=150, delay=0.004 * jobs), 3
    project.order("hang c149")
    for segment, point in enumerate(sorted(random.Random(jobs).sample(range(1, 140), kills)), 1):
        process = start(*RUN, "--jobs", str(jobs), *["--resume"] * (segment > 1))
        wait_until(
            lambda n=segment, at=point: (
                len(project.segments()) == n and project.calls().total() >= at
            )
        )
        process.kill()
        process.wait()
    project.order()
    resumed = project.document(folder.run("--resume", "--jobs", str(jobs)))
    assert 150 <= project.calls().total() <= 150 + kills * jobs
    other = Project(Folder(tmp_path_factory.mktemp("uninterrupted")), cases=150)
    whole = other.document(other.folder.run())
    assert [resumed[part] for part in ("results", "aggregate", "usage")] == [
        whole[part] for part in ("results", "aggregate", "usage")
    ]
