"""A judge's key that is refused, as the command, pytest and the MCP server report it."""

import json
import os

import pytest

from mcp_server.client import serving
from targets.mock_apis import KEY, VERDICT, Answer, openai_reply

SUITE = """
    import os
    os.environ.update(OPENAI_BASE_URL={url!r}, OPENAI_API_KEY={key!r})

    from digline.core import LlmRubric
    from digline.run import Case, Response, Suite
    from digline_openai import OpenAIJudge

    def target(case):
        with open("calls.log", "a", encoding="utf-8") as log:
            log.write(".")
        return Response("yes")

    check = LlmRubric("Kind.", OpenAIJudge("gpt-6-luna"), 0.1, 0.1)
    suite = Suite("acme", "test", "support", [check], [Case(str(n)) for n in range(6)])
"""
REFUSED = Answer({"error": {"message": f"Incorrect API key {KEY} for Ms Rossi"}}, 401)
WHY = "the judge cannot be called, as its credentials are refused (status 401)"


@pytest.fixture(autouse=True)
def _suite(folder, server):
    folder.write("suite.py", SUITE.format(url=server.url, key=KEY))


def test_the_command_exits_2_and_the_run_can_be_resumed(folder, server):
    server.answers(openai_reply(VERDICT), REFUSED, openai_reply(VERDICT))
    done = folder.digline("run", exits=2)
    assert (done.stdout, os.path.getsize("calls.log")) == ("", 2)
    assert WHY in done.stderr and "Incorrect API key *** for" in done.stderr
    assert "once that is fixed: `digline run" in done.stderr and KEY not in done.stderr
    key = folder.run("--resume")
    run = json.loads((folder.path / f".digline/acme/runs/support/{key}.json").read_bytes())
    assert [case["verdicts"][0]["status"] for case in run["results"]] == ["pass"] * 6
    assert len(server.posts) == 7


def test_pytest_exits_2(folder, server):
    server.answers(*[openai_reply(VERDICT)] * 6, REFUSED)
    folder.run_and_promote()
    done = folder.call("pytest", "--digline-suite", "suite.py", "--digline-run", exits=2)
    said = done.stdout + done.stderr
    assert WHY in said and "--resume" in said
    assert KEY not in said and "Traceback" not in said
    assert len(server.posts) == 7


def test_an_agent_is_told_why_but_not_what_the_server_said(folder, server):
    server.answers(REFUSED)
    with serving(folder.path) as agent:
        said = agent.refused("run", acknowledge_calls=6)
    assert WHY in said and "--resume" in said
    assert "Rossi" not in said
    assert len(server.posts) == 1
