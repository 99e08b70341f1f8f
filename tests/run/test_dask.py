"""A real Dask scheduler and two worker processes, all on loopback."""

import json
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from support.folder import SCRIPTS
from support.repository import Repository
from support.running import Project, wait_until

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")

# Each process leaves its mark, and a call waits until both workers have a case.
ON_WORKERS = """
with open(HERE / f"loaded-by-{os.getpid()}", "a", encoding="utf-8") as mark:
    mark.write("x")


class Model:
    config = {"provider": "p", "model": "m"}

    def __call__(self, case, answer=target):
        (HERE / f"called-by-{os.getpid()}").touch()
        while len(list(HERE.glob("called-by-*"))) < 2:
            time.sleep(0.01)
        self.config = self.config | {"resolved_model": "m-1", "fingerprint": str(os.getpid())}
        return answer(case)


target = Model()
judge.priced"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    home = tmp_path_factory.mktemp("cluster")
    with ExitStack() as stack:

        def start(name, *words):
            log = stack.enter_context((home / name).open("wb"))
            command = [SCRIPTS / "dask", *words, *LOOPBACK]
            process = stack.enter_context(subprocess.Popen(command, cwd=home, stderr=log))
            stack.callback(process.kill)
            return process

        card = home / "scheduler.json"
        start("scheduler.log", "scheduler", "--port", "0", "--scheduler-file", card)
        wait_until(lambda: card.exists() and card.read_bytes().endswith(b"}"))
        address = json.loads(card.read_bytes())["address"]
        flags = ("--nthreads", "2", "--no-nanny", "--local-directory", home)
        workers = [start(name, "worker", address, *flags) for name in ("a.log", "b.log")]
        wait_until(lambda: (home / "scheduler.log").read_bytes().count(b"Register worker") == 2)
        yield SimpleNamespace(flags=("--scheduler", address), workers=workers)


@pytest.fixture
def project(folder):
    project = Project(folder, cases=30)
    folder.edit("suite.py", "judge.priced", ON_WORKERS)
    return project


def outcome(document):
    return [document[part] for part in ("results", "aggregate", "usage")]


def test_usage_and_the_observed_model_come_back(cli, folder, project, cluster):
    spread = project.document(cli("run", *cluster.flags).key)
    assert project.calls().total() == 30
    loads = [(folder.path / f"loaded-by-{worker.pid}").read_bytes() for worker in cluster.workers]
    assert loads == [b"x", b"x"]
    observed = {"provider": "p", "model": "m", "resolved_model": "m-1"}
    assert spread["target_config"]["values"] == observed
    assert spread["per_answer"].keys() >= {"latency_ms", "target"}
    assert outcome(spread) == outcome(project.document(cli("run").key))


def test_workers_answered_by_different_models_do_not_make_one_run(cli, folder, project, cluster):
    folder.edit("suite.py", '"m-1"', 'f"m-{os.getpid()}"')
    results = project.document(cli("run", *cluster.flags).key)["results"]
    assert 0 < sum("one system" in case["verdicts"][0]["reason"] for case in results) < 30


def test_the_cap_stops_a_cluster_too_and_a_resume_finishes_there(cli, project, cluster):
    assert "cost cap" in cli("run", *cluster.flags, "--max-cost", "0.05", exits=2).err
    assert project.calls().total() <= 5 + 8
    resumed = project.document(cli("run", "--resume", *cluster.flags).key)
    assert resumed["usage"]["target"]["calls"] == project.calls().total()
    assert outcome(resumed)[:2] == outcome(project.document(cli("run").key))[:2]


def test_workers_fold_samples_as_the_stores_schema_does(cli, folder, project, cluster):
    folder.edit("suite.py", "run_assertions=", 'samples=2, min_agreement="2/2", run_assertions=')
    folder.write(".digline/acme/baselines/other.json", '{"schema_version": 24}')
    verdict = project.document(cli("run", *cluster.flags).key)["results"][0]["verdicts"][0]
    assert (verdict["origin"], verdict["metadata"]["judgements"]) == ("builtin", 2)


def test_workers_take_the_samples_of_a_baseline_and_ask_again(tmp_path, cluster):
    repo = Repository.create(tmp_path / "project")
    # Other tests' workers may hold a module named app, and they have no variables of ours.
    (repo.path / "app.py").rename(repo.path / "drifting.py")
    repo.edit("suite.py", "import app", "import drifting as app")
    repo.edit("drifting.py", 'os.environ["CALLS"]', repr(str(repo.log)))
    repo.digline("promote", "--run", repo.run("--for-baseline", *cluster.flags))
    assert repo.calls() == (20, 20)
    repo.write("wrong.txt", "c1")
    run = repo.document(repo.run(*cluster.flags))
    assert repo.calls() == (14, 14) and run["usage"]["target"]["calls"] == 14
    repo.digline("compare", exits=1)


REVOKED = """
from digline.targets import ProviderTarget, free


class Unauthorized(Exception):
    status_code = 401


class Revoked(ProviderTarget):
    def _complete(self, prompt, system, answer=target):
        answer(Case("c0", {"n": 0}))
        raise Unauthorized("revoked")


target = Revoked(HERE / "prompt.txt", "m", pricing=free("m"))
judge.priced"""


def test_a_bad_key_on_a_worker_stops_the_run(cli, folder, cluster):
    project = Project(folder, cases=30)
    folder.write("prompt.txt", "")
    folder.edit("suite.py", "judge.priced", REVOKED)
    said = cli("run", *cluster.flags, exits=2).err
    assert "its credentials are refused (status 401) [Unauthorized: revoked]" in said
    assert project.calls().total() <= 8 and project.segments()


def test_workers_report_what_they_read_and_take_trials(cli, folder, project, cluster):
    folder.write("late.txt", "a")
    folder.edit(
        "suite.py",
        '    n = case.vars["n"]',
        '    n = case.vars["n"]\n    (HERE / "late.txt").read_text()',
    )
    cli("promote", "--run", cli("run", *cluster.flags).key)
    assert cli("try", "--case", "c4", *cluster.flags).out.startswith("c4\n  > yes 4\n")
    cli("run", "--changed", *cluster.flags)
    assert project.calls().total() == 31
    cli("compare")
    folder.write("late.txt", "b")
    assert "late.txt changed" in cli("compare", exits=2).out


def test_a_worker_with_another_suite_is_refused(cli, folder, project, cluster):
    folder.edit("suite.py", "range(CASES)", "range(CASES + ('--no-nanny' in sys.argv))")
    assert "differs from this one in cases_digest" in cli("run", *cluster.flags, exits=64).err
    assert not project.calls()


# Last, as it leaves the cluster a worker short.
def test_a_lost_worker_loses_no_case(cli, folder, project, cluster, start):
    project.order(*(f"wait c{n}" for n in range(10, 30)))
    running = start("digline", "run", "--suite", "suite.py", *cluster.flags)
    wait_until(lambda: project.calls().total() >= 10 + 4)  # Every thread of both has a case.
    cluster.workers[0].kill()
    cluster.workers[0].wait()
    project.order()
    key, err = running.communicate(timeout=120)
    assert running.returncode == 0, err
    assert 30 < project.calls().total() <= 30 + 8
    assert outcome(project.document(key.strip())) == outcome(project.document(cli("run").key))


def test_workers_hold_the_judge_to_reviewed_answers_across_a_resume(folder, cluster):
    source = """
        from digline.core import JudgeReply, LlmRubric, Never, RecordedStep, RecordedToolCall
        from digline.run import Case, Response, ReviewedAnswer, Suite

        def judge(prompt):
            return JudgeReply(0.9, "fine")

        def target(case):
            return Response("yes", cost_usd=1.0, metadata={"tools": []})

        target.priced = judge.priced = True
        steps = [RecordedStep(0, "tool", call=RecordedToolCall("delete"))]
        cases = [
            Case("no", reviewed_answer=ReviewedAnswer("Go away", "llm_rubric", False, "Hi")),
            *(Case(str(n)) for n in range(20)),
            Case("yes", reviewed_answer=ReviewedAnswer("Done", "llm_rubric", True, "Hi", steps)),
        ]
        checks = [LlmRubric("Be kind.", judge, 0.5, 0.1), Never("delete")]
        suite = Suite("acme", "test", "support", checks, cases, samples=2, min_agreement="2/2")
    """
    folder.write("suite.py", source)
    folder.digline("run", *cluster.flags, "--max-cost", "1", exits=2)
    said = folder.digline("run", "--resume", *cluster.flags).stderr
    assert "that a person rejected: no" in said and "that a person approved: yes" in said
    assert folder.json("explain", "--json", exits=1)["output_version"] == 5
