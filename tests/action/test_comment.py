import pytest

from action.github_api import BOT, TOKEN
from action.job import STEPS
from targets.mock_apis import Answer

RED, GREEN = "### Worse: `acme/triage`", "### Not worse: `acme/triage`"


@pytest.fixture
def red(job, baseline):
    job.env["ANSWER"] = "no"
    return job


def comment_again(job):
    """The last step alone, on what the gate has already found."""
    job.log = ""
    job.run(STEPS["comment"])


def test_one_comment_follows_the_verdict(job, github, baseline):
    job.take()
    assert github.comments == []
    job.env["ANSWER"] = "no"
    assert job.take().codes == {"gate": 1, "comment": 0}
    assert github.titles == [RED]
    assert github.comments[0]["body"].endswith(f" -->\n{job.summary}")
    del job.env["ANSWER"]
    assert job.take(suite="./suite.py").codes == {"gate": 0, "comment": 0}
    assert github.titles == [GREEN]


def test_a_green_result_starts_a_comment_if_asked(job, github, baseline):
    job.take(comment_on_success="true")
    assert github.titles == [GREEN]


def test_github_is_not_called_if_not_wanted_or_outside_a_pull_request(red, github):
    assert red.take(comment="false").codes == {"gate": 1}
    red.pull_request = ""
    assert red.take().codes == {"gate": 1}
    assert github.requests == []


def test_two_tenants_of_one_file_have_a_comment_each(red, folder, github):
    red.take()
    red.env["TENANT"] = "acme-eu"
    red.take()
    both = [RED, "### No verdict: `acme-eu/triage`"]
    assert github.titles == both
    folder.write("suite.py", "import missing")
    red.take()
    assert github.titles == both


def test_a_suite_that_stops_loading_does_not_stay_green(job, folder, github, baseline):
    job.take(comment_on_success="true")
    good = (folder.path / "suite.py").read_bytes()
    folder.write("suite.py", "raise ValueError('private words')")
    assert job.take().codes == {"gate": 64, "comment": 0}
    assert github.titles == ["### No verdict"]
    assert "private words" in job.log
    assert "private words" not in github.comments[0]["body"] + job.summary
    assert f"({github.url}/OWNER/REPO/actions/runs/99)" in github.comments[0]["body"]
    folder.write("suite.py", good)
    job.take()
    assert github.titles == [GREEN]


@pytest.mark.parametrize("login", [BOT, "release-account"])
def test_its_own_comment_is_found_on_any_page_and_no_other_is_edited(red, github, login):
    github.login = login
    red.take()
    body = github.comments.pop()["body"]
    github.add("contributor", body)
    github.add("another-app[bot]", body)
    github.add(None, body)
    github.add(login, f"> {body}")
    for number in range(246):
        github.add("contributor", f"remark {number}")
    others = [dict(comment) for comment in github.comments]
    comment_again(red)
    github.comments[250]["body"] += "an earlier result"
    comment_again(red)
    assert github.comments == [*others, {"id": 250, "user": {"login": login}, "body": body}]
    assert red.log == ""


def test_a_failed_comment_only_warns(red, github):
    github.to_writes = Answer({"message": "Resource not accessible by integration"}, 403)
    red.take()
    assert (red.codes, red.outputs["exit-code"]) == ({"gate": 1, "comment": 0}, "1")
    assert red.commands[-1].startswith("::warning title=digline::The comment was not written")
    assert "`pull-requests: write`" in red.commands[-1]

    for answer, token, reason in [
        (Answer("", 502), TOKEN, "answered 502"),
        (Answer("", 0), TOKEN, "RemoteProtocolError"),
        (None, "expired", "answered 401"),
        (None, f"{TOKEN}\n", "LocalProtocolError"),
    ]:
        github.to_writes, red.context["inputs.github-token"] = answer, token
        comment_again(red)
        [warning] = red.commands
        assert warning.startswith("::warning") and reason in warning and TOKEN not in warning
        assert red.codes["comment"] == 0
    assert github.comments == []
