import pytest

from action.github_api import GitHub
from action.job import Job
from targets.mock_apis import Server

SUITE = """
    import os

    from digline.core import Equals
    from digline.run import Case, Response, Suite

    suite = Suite(
        tenant=os.environ.get("TENANT", "acme"),
        environment="dev",
        name="triage",
        cases=[Case(id="refund", expected="yes"), Case(id="parcel", expected="yes")],
        assertions=[Equals()],
    )

    def target(case):
        return Response(output=os.environ.get("ANSWER", "yes"))
"""


@pytest.fixture
def github():
    with Server() as server:
        yield GitHub(server)


@pytest.fixture
def job(folder, github, tmp_path_factory):
    """A job on a suite that has no baseline yet. It knows no API but the mock."""
    folder.write("suite.py", SUITE)
    return Job(folder.path, tmp_path_factory.mktemp("runner"), github.url)


@pytest.fixture
def baseline(job, folder):
    return folder.run_and_promote()
