"""`changed: true`: jobs in fresh clones that share nothing but the Actions cache."""

import json
import shutil
from itertools import count

import pytest

from action.job import Cache, Job
from support.repository import RUNS, Repository, case
from targets.mock_apis import Server, openai_reply

STEPS = ("entry", "restore", "gate", "save")


class Hosted:
    """A repository on GitHub. `job` gives a finished job, with its `clone` and its `calls`."""

    def __init__(self, tmp_path):
        self.repo = Repository.create(tmp_path / "origin")
        self.cache, self._folder, self._numbers = Cache(), tmp_path, count()
        self.inputs = {"changed": "true"}

    def job(self, event="pull_request", edit=None, **env):
        self.repo.commit()
        clone = self.repo.clone(self._folder / f"clone{next(self._numbers)}")
        if edit:
            edit(clone)
            clone.commit()
        temp = self._folder / "runner"
        shutil.rmtree(temp, ignore_errors=True)
        temp.mkdir()
        job = Job(clone.path, temp, "http://127.0.0.1")  # no step here makes a request
        job.cache, job.clone = self.cache, clone
        job.env |= {"GITHUB_EVENT_NAME": event, "CALLS": str(clone.log)} | env
        if event != "pull_request":
            job.ref = "main"
        job.take(STEPS, **self.inputs)
        job.calls, job.code = clone.calls(), job.codes["gate"]
        return job

    def cached(self):
        [content] = self.cache.entries[-1][-1].values()
        return content.decode()


@pytest.fixture
def hosted(tmp_path):
    return Hosted(tmp_path)


def comment(repo):
    repo.write("app.py", (repo.path / "app.py").read_bytes() + b"# edited\n")


def add_cases(repo):
    repo.set_cases(map(case, range(6)))


def test_a_change_that_was_merged_unpromoted_is_paid_for_once(hosted):
    hosted.repo.approved()
    assert hosted.job().calls == (0, 0)  # from the baseline
    comment(hosted.repo)
    assert hosted.job("push").calls == (4, 4)

    job = hosted.job(edit=lambda repo: repo.write("README.md", "Edited."))
    assert (job.code, job.calls) == (0, (0, 0))
    assert "4 cases of 4 were carried over" in job.summary
    assert [file.stem for file in (job.clone.path / RUNS).glob("*.json")] == [
        job.outputs["run-key"]
    ]
    job.clone.green()
    assert job.clone.git("status", "--porcelain").stdout == ""

    job = hosted.job(edit=add_cases)
    assert (job.code, job.calls) == (0, (2, 2))
    assert hosted.job(edit=comment).calls == (4, 4)
    assert len(hosted.cache.entries) == 1

    add_cases(hosted.repo)
    assert hosted.job("push").calls == (2, 2)
    assert hosted.job().calls == (0, 0)


def test_drift_that_the_nightly_job_finds_stays_red_until_a_fresh_run_is_green(hosted):
    hosted.repo.approved()
    nightly = hosted.job("schedule", DRIFT="c1")
    assert (nightly.code, nightly.calls) == (1, (4, 4))
    for event in ("push", "pull_request"):
        job = hosted.job(event)
        assert (job.code, job.calls) == (1, (0, 0))
    assert hosted.job("workflow_dispatch").calls == (4, 4)
    assert hosted.job().code == 0


def test_only_a_finished_run_of_the_branch_itself_is_saved(hosted):
    hosted.repo.approved()
    assert hosted.job("schedule", KILL="c2").code == 255
    assert hosted.job("schedule", RAISE="c0 c1 c2 c3").code == 2
    assert hosted.job("pull_request_target").code == 0
    assert hosted.cache.entries == []
    assert hosted.job("schedule", RAISE="c2").code == 2
    job = hosted.job()
    assert (job.code, job.calls) == (0, (1, 1))


def test_the_cached_run_is_never_left_for_a_gate_to_answer_about(hosted):
    hosted.repo.approved()
    hosted.job("push")
    job = hosted.job(edit=add_cases, KILL="c4")
    assert (job.code, job.outputs["run-key"]) == (255, "")
    assert "has no run" in job.clone.refused("compare")


def test_an_entry_that_cannot_be_used_is_left_out(hosted):
    hosted.repo.approved()
    comment(hosted.repo)
    hosted.job("push")
    text, files = hosted.cached(), hosted.cache.entries[-1][-1]
    for damaged in (text[:200], text.replace('"acme"', '"other"')):
        files["run.json"] = damaged.encode()
        job = hosted.job()
        assert (job.code, job.calls) == (0, (4, 4))
        assert "the cached run was left out" in job.log


QUOTING = """
    import os

    from digline.core import Equals, JudgeReply, LlmRubric
    from digline.run import Case, Suite
    from digline_openai import OpenAITarget

    target = OpenAITarget("prompt.txt", "gpt-4o-mini", 50, base_url=os.environ["MODEL_URL"])
    cases = [
        Case(f"c{n}", vars={"q": "secret question"}, expected="secret expectation")
        for n in range(int(os.environ.get("CASES", 2)))
    ]
    cases.append(Case("off", vars={"q": ""}, expected="x", suspended="secret suspension"))
    judge = lambda prompt: JudgeReply(0.9, prompt)
    checks = [Equals(), LlmRubric("Be kind.", judge, 0.5, 0.1)]
    sampling = {"samples": 3, "min_agreement": "2/3"}
    suite = Suite("acme", "test", "support", checks, cases, record_responses=True, **sampling)
"""


def test_the_cache_holds_no_text_and_a_providers_results_are_carried_over(hosted):
    hosted.repo.write("suite.py", QUOTING)
    hosted.repo.write("prompt.txt", "secret prompt {q}")
    with Server() as model:
        model.answers(openai_reply("secret answer"))
        env = {"MODEL_URL": model.url}
        hosted.repo.run_and_promote(env=env)
        hosted.repo.edit("prompt.txt", "{q}", "{q}!")
        first = hosted.job("push", **env)
        assert "secret answer" in json.dumps(first.clone.document(first.outputs["run-key"]))
        assert "secret" not in hosted.cached()
        for cases, requests in (("2", 0), ("3", 3)):
            model.posts.clear()
            job = hosted.job(**env, CASES=cases)
            assert (job.code, len(model.posts)) == (0, requests)
        job.clone.promote("--run", "latest", env=env | {"CASES": "3"})


def test_the_cache_holds_no_digest_of_a_git_ignored_file(hosted):
    hosted.repo.approved()
    hosted.repo.edit("app.py", "def called", '(HERE / ".env").read_text()\n\n\ndef called')
    job = hosted.job("push", edit=lambda repo: repo.write(".env", "PASSWORD=short"))
    digest = job.clone.document(job.outputs["run-key"])["sources"]["ignored"][".env"]
    assert digest not in hosted.cached()


OWN_AGGREGATE = """
from dataclasses import dataclass
from digline.core import RunAssertionBase, build_matrix

@dataclass(frozen=True)
class Fair(RunAssertionBase):
    over: str = "llm_rubric"
    name: str = "fair"
    threshold: float = 0.9
    tolerance: float = 0.0

    def __call__(self, outcomes):
        fair = sum(outcome.verdict.reason == "fair" for outcome in outcomes)
        return self._ratio(fair, len(outcomes), "fair", build_matrix(outcomes))

suite = Suite("""


def test_an_aggregate_is_never_computed_from_reasons_that_were_left_out(hosted):
    hosted.repo.edit("suite.py", "\nsuite = Suite(", OWN_AGGREGATE)
    hosted.repo.edit("suite.py", "run_assertions=[", "run_assertions=[Fair(), ")
    hosted.repo.approved()
    hosted.job("push")
    assert hosted.job().calls == (0, 0)
    job = hosted.job(edit=add_cases)
    assert (job.code, job.calls) == (0, (6, 6))


SERVICE = """
    import os

    from digline.core import Equals
    from digline.run import Suite, read_cases
    from digline.targets import HttpTarget

    target = HttpTarget(os.environ["SERVICE_URL"], body={"q": "{q}"}, output_path="text")
    suite = Suite("acme", "test", "support", [Equals()], read_cases("cases.jsonl"))
"""


def test_a_service_is_asked_again_unless_its_sources_are_declared_and_is_never_stale(hosted):
    hosted.repo.write("suite.py", SERVICE)
    with Server() as service:
        service.answers({"text": "yes"})
        env = {"SERVICE_URL": service.url}
        hosted.repo.run_and_promote(env=env)
        for sources, requests in (("", 4), (', sources=["app.py"]', 0)):
            hosted.repo.edit("suite.py", '.jsonl")', f'.jsonl"){sources}')
            hosted.job("push", **env)
            service.posts.clear()
            job = hosted.job(**env)
            assert (job.code, len(service.posts)) == (0, requests)
            job.clone.green(env=env)
            assert job.take(["gate"], run="false").codes == {"gate": 0}


def test_a_job_that_failed_fast_keeps_later_ones_red(hosted):
    hosted.repo.approved("--for-baseline")
    hosted.inputs["fail-fast"] = "true"
    nightly = hosted.job("schedule", DRIFT="c0 c1 c2 c3")
    assert (nightly.code, nightly.calls) == (1, (11, 11))
    assert hosted.job().code == 1
    hosted.inputs["fail-fast"] = "false"
    job = hosted.job()
    assert (job.code, job.calls) == (1, (3, 3))
