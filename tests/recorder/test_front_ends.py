"""A project whose application has a wrapped client, run by each front end."""

import json

import pytest

from mcp_server.client import serving
from recorder.agents import COST, GPT
from recorder.mock_agent import answer
from run.test_dask import cluster  # noqa: F401
from targets.mock_apis import Answer

APP = """
    import openai
    from digline import recorder

    sdk = openai.OpenAI(base_url="URL", api_key="dummy", max_retries=0)
    client = recorder.wrap(sdk, app="shop", tenant="acme")
    TOOLS = [{"type": "function", "function": {"name": "find"}}]


    def reply(question, model):
        messages = [{"role": "user", "content": question}]
        client.chat.completions.create(model=model, messages=messages, tools=TOOLS, suite="support")
        return "done"
"""
SUITE = """
    from digline.core import CostBudget, MaxSteps, Never
    from digline.run import Case, Response, Suite


    def target(case):
        import app  # Only now is the recorder imported.

        return Response(app.reply(f"ask:find:{case.id}", case.vars["model"]))


    cases = [Case("a", {"model": "gpt-4o-mini"}), Case("b", {"model": "gpt-4o"})]
    checks = [Never("delete"), MaxSteps(1, "tool"), CostBudget(0.01, 0.1)]
    suite = Suite("acme", "test", "support", checks, cases, record_responses=True)
"""


@pytest.fixture
def project(folder, server):
    folder.write("app.py", APP.replace("URL", server.url))
    folder.write("suite.py", SUITE)
    return folder


def latest(project):
    return json.loads(max(project.path.glob(".digline/acme/runs/support/*.json")).read_bytes())


def assert_whole(project, models="gpt-4o, gpt-4o-mini"):
    run = latest(project)
    assert run["target_config"]["values"]["model"] == models
    for case in run["results"]:
        assert [verdict["status"] for verdict in case["verdicts"]] == ["pass"] * 3
        [call] = case["responses"][0]["tool_calls"]
        assert json.loads(call["arguments"]) == {"order": case["case_id"]}


def test_a_run_is_promoted_rejudged_and_added_to(project, server):
    key = project.run_and_promote()
    assert_whole(project)
    project.digline("rejudge", "--run", key)
    project.edit("suite.py", "cases = [", 'cases = [Case("c", {"model": "gpt-4.1"}), ')
    project.run("--jobs", "3", "--timeout", "100")
    assert_whole(project, "gpt-4.1, gpt-4o, gpt-4o-mini")
    assert project.json("compare", "--json")["target_config_changed"]


def test_carried_cases_keep_their_models(project, server):
    project.edit("suite.py", "cases = [", 'cases = read_cases("cases.json")  # [')
    project.edit("suite.py", "import Case,", "import read_cases,")
    cases = [{"id": "a", "vars": {"model": GPT}}, {"id": "b", "vars": {"model": "gpt-4o"}}]
    project.write("cases.json", json.dumps(cases[:1]))
    project.run()
    project.write("cases.json", json.dumps(cases))
    project.run("--changed")
    assert len(server.posts) == 2
    assert_whole(project)


def test_a_run_that_is_stopped_at_its_cap_is_resumed(project):
    assert "cost cap" in project.digline("run", "--max-cost", str(COST[GPT]), exits=2).stderr
    project.run("--resume")
    assert_whole(project)
    assert latest(project)["usage"]["target"]["calls"] == 2


def test_errors_are_retried(project, server):
    server.answers(answer, Answer({}, 400), answer)
    project.digline("run", exits=None)
    project.run("--retry-errors", "latest")
    assert len(server.posts) == 3
    assert_whole(project)


def test_under_pytest(project, server):
    project.run_and_promote()
    project.call("pytest", "--digline-suite", "suite.py", "--digline-run", "-p", "no:asyncio")
    assert len(server.posts) == 4
    assert_whole(project)


def test_through_mcp(project):
    with serving(project.path) as agent:
        assert not agent.raw("run", suite="suite.py", acknowledge_calls=2).is_error
    assert_whole(project)


def test_on_dask(project, cluster):  # noqa: F811
    project.run(*cluster.flags)
    assert_whole(project)
