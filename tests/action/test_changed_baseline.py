"""The comment on a pull request that changes the baseline, in a checkout as GitHub makes it."""

import pytest

from action.job import Job
from support.repository import Repository, case

STEPS = ("base", "gate", "comment")


@pytest.fixture
def origin(tmp_path):
    origin = Repository.create(tmp_path / "origin").approved()
    origin.git("config", "uploadpack.allowAnySHA1InWant", "true")
    origin.git("checkout", "-qb", "change")
    return origin


def pull_request(origin, github, tmp_path):
    """A job in a shallow clone of the merge commit. The event's base is an older commit."""
    origin.commit()
    origin.git("checkout", "-qb", "merge", "main")
    origin.git("merge", "-q", "--no-ff", "-m", "merge", "change")
    workspace = tmp_path / "workspace"
    origin.git("clone", "-q", "--depth=1", origin.path.as_uri(), str(workspace))
    (tmp_path / "runner").mkdir()
    job = Job(workspace, tmp_path / "runner", github.url)
    job.base_sha = origin.git("rev-parse", "main~").stdout.strip()
    merge = origin.git("rev-parse", "HEAD").stdout.strip()
    job.env |= {"GITHUB_SHA": merge, "GITHUB_REF": job.ref, "CALLS": str(origin.log)}
    return job


def test_a_worse_baseline_is_green_and_the_comment_says_what_it_accepts(origin, github, tmp_path):
    origin.write("wrong.txt", "c1")
    origin.promote("--run", origin.run())
    job = pull_request(origin, github, tmp_path).take(STEPS)
    assert job.codes == dict.fromkeys(STEPS, 0)
    assert github.titles == ["### The new baseline accepts worse results"]
    accepted, verdict = job.summary.split("### Not worse")
    assert "`c1`" in accepted and "`c1`" not in verdict
    assert github.comments[0]["body"].endswith(job.summary)


def test_a_baseline_that_loses_a_case_says_so(origin, github, tmp_path):
    origin.set_cases(map(case, range(3)))
    origin.promote("--case", "c3")
    pull_request(origin, github, tmp_path).take(STEPS)
    assert github.titles == ["### The new baseline cannot be compared in full"]


def test_a_baseline_under_a_new_name_is_not_passed_over(origin, github, tmp_path):
    origin.edit("suite.py", '"support"', '"renamed"')
    origin.run_and_promote()
    pull_request(origin, github, tmp_path).take(STEPS)
    assert github.titles == ["### A first baseline"]


def test_an_untouched_baseline_starts_no_comment(origin, github, tmp_path):
    job = pull_request(origin, github, tmp_path).take(STEPS)
    assert (github.comments, job.commands) == ([], [])
    assert job.summary.startswith("### Not worse") and "base branch" not in job.summary


def test_a_base_that_cannot_be_fetched_is_a_warning(origin, github, tmp_path):
    job = pull_request(origin, github, tmp_path)
    Repository(job.workspace).git("remote", "remove", "origin")
    assert job.take(STEPS).codes == dict.fromkeys(STEPS, 0)
    assert [line[:9] for line in job.commands] == ["::warning"]
    assert "a change of the baseline is not shown" in job.summary
