"""`try`, `run` with `changed`, and what an agent is told of a stale run."""

import json
from functools import partial

import pytest

from mcp_server.client import serving
from support.repository import Repository, case
from support.running import wait_until


@pytest.fixture
def repo(tmp_path):
    repo = Repository.create(tmp_path.resolve() / "project")
    # The server is given few variables.
    repo.edit("app.py", 'os.environ["CALLS"]', repr(str(repo.log)))
    repo.edit("suite.py", '"fair"', '"secret reason"')
    repo.edit("app.py", '"no" if', '"secret answer" if')
    return repo.approved()


def test_a_trial_pays_for_its_cases_alone_and_is_not_the_gate(repo):
    repo.write("wrong.txt", "c1")
    red = repo.run()
    repo.calls()
    heard = []

    async def hear(*notification):
        heard.append(notification)

    with serving(repo.path, "--max-calls", "7") as agent:
        plan = agent.refused("try", worse=True)
        assert "1 call to judges" in plan and plan.endswith("acknowledge_calls=1")
        assert "the nearest: c1" in agent.refused("try", cases=["c11"], acknowledge_calls=1)
        assert "choose the cases" in agent.refused("try")
        assert repo.calls() == (0, 0)

        arguments = {"suite": "suite.py", "worse": True, "acknowledge_calls": 1}
        call = partial(agent.client.call_tool, "try", arguments, progress_callback=hear)
        text = agent.portal.call(call).content[0].text
        assert text.startswith(
            '{"exit_code":1,"sentence":"Something got worse. This was a trial of 1 case, and not'
        )
        wait_until(lambda: heard[-1:] == [(1, 1, "1/1 cases")])
        assert "secret" not in text and repo.calls() == (1, 1)
        assert (
            json.loads(text)["checks"] == repo.json("try", "--worse", "--json", exits=1)["checks"]
        )

        repo.write("wrong.txt", "")
        tried = agent.ask("try", groups=["odd"], acknowledge_calls=2)
        assert (tried["exit_code"], tried["cases"]) == (0, 2)
        assert "more than the 1 left" in agent.refused("try", sample=1, acknowledge_calls=1)

        scores, explained = (agent.ask(tool, run=tried["key"]) for tool in ("get_run", "explain"))
        assert scores["trial"] and [row["case_id"] for row in scores["results"]] == ["c1", "c3"]
        assert explained["exit_code"] == 0 and "not the gate" in explained["sentence"]
        assert "secret" not in json.dumps([scores, explained])
        assert "is a trial of some cases" in agent.refused("compare", run=tried["key"])
        assert agent.ask("compare")["run_key"] == red


def test_a_long_trial_starts_with_the_worst_and_points_to_what_is_free(repo):
    repo.set_cases(case(n, id=f"{n}-{'x' * 300}") for n in range(120))
    repo.promote("--run", repo.run())
    repo.write("wrong.txt", "c119")
    with serving(repo.path) as agent:
        text = (
            agent.raw("try", suite="suite.py", cases=["*"], acknowledge_calls=120).content[0].text
        )
    tried = json.loads(text)
    assert len(text) < 40_000 and text.startswith('{"exit_code":1,')
    assert [row["outcome"] for row in tried["checks"][:3]] == [*["regressed"] * 2, "unchanged"]
    assert (tried["omitted"]["total"], tried["omitted"]["next_offset"]) == (240, None)
    assert f"give run={tried['key']} to `get_run`" in tried["omitted"]["sentence"]


def test_a_changed_run_plans_and_charges_only_the_calls_that_it_makes(repo):
    with serving(repo.path, "--max-calls", "4") as agent:
        assert agent.ask("run", changed=True, acknowledge_calls=0)["carried_over"] == 4
        repo.set_cases(map(case, range(6)))
        plan = agent.refused("run", changed=True, acknowledge_calls=6)
        assert "4 cases carried over" in plan and "2 calls to judges" in plan
        assert plan.endswith("acknowledge_calls=2") and repo.calls() == (0, 0)
        agent.ask("run", changed=True, acknowledge_calls=2)
        assert repo.calls() == (2, 2) and agent.ask("get_run")["carried_over"] == 4
        repo.write("wrong.txt", "c1")
        plan = agent.refused("run", changed=True, acknowledge_calls=6)
        assert "wrong.txt changed: all 6 cases" in plan and "more than the 0 left" in plan


def test_an_agent_is_told_what_made_a_run_stale_and_no_text(repo):
    key = repo.run()
    repo.write("wrong.txt", "secret file")
    repo.set_cases([case(0, vars={"q": "secret variable"}), *map(case, range(1, 4))])
    changes = "wrong.txt changed since this run; the case c0 was edited"
    with serving(repo.path) as agent:
        for tool in ("compare", "explain"):
            latest, by_key = agent.ask(tool), agent.ask(tool, run=key)
            assert latest["exit_code"] == 2 and changes in latest["sentence"]
            assert "--changed`" in latest["sentence"]
            assert by_key["stale"] and changes in by_key["note"]
            said = json.dumps([latest, by_key])
            assert "secret" not in said and str(repo.path) not in said


def test_reasks_are_in_the_plan_and_end_with_the_budget(repo):
    repo.edit("suite.py", '[Accuracy("equals", 0.1, 0.01)]', "[]")
    with serving(repo.path, "--max-calls", "60") as agent:
        assert agent.refused("run", for_baseline=True).endswith("acknowledge_calls=20")
        repo.promote("--run", agent.ask("run", for_baseline=True, acknowledge_calls=20)["key"])
        assert repo.calls() == (20, 20)
        repo.write("wrong.txt", "c1")
        plan = agent.refused("run")
        assert "at most 44" in plan and plan.endswith("acknowledge_calls=4")
        agent.ask("run", acknowledge_calls=4)
        assert repo.calls() == (10, 10)
        assert agent.ask("compare")["unjudged_causes"] == ["unconfirmed"]
        assert "the 0 left" in agent.refused("try", worse=True, acknowledge_calls=1)
    repo.write("wrong.txt", "c0 c1 c2 c3")
    with serving(repo.path) as agent:
        agent.ask("run", fail_fast=True, acknowledge_calls=4)
        assert repo.calls() == (11, 11) and agent.ask("compare")["exit_code"] == 1
