"""Which suites a server loads, what they cannot do to it, and what it lets an agent spend."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise

import anyio
import pytest

from digline_mcp import dispatch
from digline_mcp.scope import Scope
from mcp_server.client import serving
from support.folder import Folder
from support.running import Project, wait_until

SUITE = """
import os, subprocess, sys
from digline.core import Contains
from digline.run import Case, Response, Suite

suite = Suite("{tenant}", "test", "support", [Contains("yes")], [Case("a")])

def target(case):
    {in_target}
    return Response("yes")

{on_load}
"""


def write_suite(root, tenant, on_load="", in_target=""):
    root.write(f"{tenant}.py", SUITE.format(tenant=tenant, on_load=on_load, in_target=in_target))
    return f"{tenant}.py"


def test_a_suite_outside_the_root_is_refused_and_not_executed(agent, root, tmp_path):
    outside = tmp_path / "suite.py"
    outside.write_text("open(__file__ + '.ran', 'w')")
    (root.path / "link.py").symlink_to(outside)
    (root.path / "linked").symlink_to(tmp_path)
    climbing = os.path.relpath(outside, root.path)
    for spec in (str(outside), climbing, f"{climbing}:suite", "link.py", "linked/suite.py"):
        for tool in ("compare", "run"):
            assert f"{spec} leads outside the server's root" in agent.refused(tool, spec)
    assert list(tmp_path.iterdir()) == [outside]


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ("json.tool", "'json.tool' is not a file"),
        ("", "'' is not a file"),
        ("a\0.py", "is not a file"),
        ("absent.py", "there is no .py or .toml file at absent.py"),
        ("./", "there is no .py or .toml file at ."),
    ],
)
def test_what_is_no_suite_file_is_refused(agent, spec, said):
    assert said in agent.refused("compare", spec)


def test_a_suite_that_prints_or_reads_does_not_break_the_protocol(agent, root):
    noise = (
        "print('{printed', end=''); os.write(1, b'written\\xff\\n'); sys.stdin.read(); "
        "subprocess.run([sys.executable, '-c', 'print(\"spawned\")'])"
    )
    suite = write_suite(root, "noisy", noise, noise)
    made = agent.ask("run", suite, acknowledge_calls=1)
    assert (made["tenant"], made["errored_checks"]) == ("noisy", 0)
    log = agent.log.read_bytes()
    assert [log.count(word) for word in (b"{printed", b"written", b"spawned")] == [2, 2, 2]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_that_outlives_the_call_does_not_hold_it_up(agent, root):
    lingering = """
import time
if not os.fork():
    for _ in range(15000):
        if not os.path.exists("linger"): break
        time.sleep(0.01)
    os._exit(0)
"""
    flag = root.write("linger", "")
    try:
        assert agent.ask("list_runs", write_suite(root, "forking", lingering))["runs"] == []
    finally:
        flag.unlink()


@pytest.mark.parametrize(
    ("where", "said"),
    [
        ({"on_load": "sys.exit(0)"}, "sys.exit() was called at exiting.py:12"),
        ({"on_load": "os._exit(0)"}, "ended with status 0, and gave no answer"),
        ({"in_target": "os._exit(3)"}, "ended with status 3, and gave no answer"),
    ],
)
def test_a_suite_that_exits_is_an_error_and_the_server_goes_on(agent, root, where, said):
    assert said in agent.refused("run", write_suite(root, "exiting", **where), acknowledge_calls=1)
    assert agent.ask("list_runs", write_suite(root, "exiting"))["runs"] == []


def test_a_run_reports_its_progress(agent, root):
    heard = []

    async def hear(*notification):
        heard.append(notification)

    arguments = {"suite": write_suite(root, "watched"), "acknowledge_calls": 1}
    call = partial(agent.client.call_tool, "run", arguments, progress_callback=hear)
    assert not agent.portal.call(call).is_error
    wait_until(lambda: heard[-1:] == [(1, 1, "1/1 cases")])
    assert heard[-2][1:] == (1, "0/1 cases")


def test_progress_keeps_rising_while_a_slow_case_is_under_way(root, monkeypatch):
    slow = "while not os.path.exists('heard'): __import__('time').sleep(0.01)"
    suite, figures = write_suite(root, "slow", in_target=slow), []

    async def hear(figure, total, message):
        figures.append((figure, message))
        if sum(message == "0/1 cases" for _, message in figures) == 3:
            root.write("heard", "")

    monkeypatch.setattr(dispatch, "HEARTBEAT_SECONDS", 0.02)
    spend = dispatch.Dispatcher(Scope(root.path), None, None, None).spend
    anyio.run(partial(spend, "run", suite, hear, acknowledged=1, changed=False))
    assert all(a < b for (a, _), (b, _) in pairwise(figures))


def test_with_no_baseline_the_error_leaves_the_command_to_a_person(agent, root):
    error = agent.refused("get_baseline", write_suite(root, "fresh"))
    assert "has no baseline" in error and "digline promote --suite fresh.py" in error


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    """A server for two files of the tenant acme. A run of suite.py costs 3 + 3 calls of its 14."""
    folder = Folder(tmp_path_factory.mktemp("narrow").resolve())
    project = Project(folder, cases=3)
    flags = ["--suite", "suite.py", "--suite", write_suite(folder, "other"), "--tenant", "acme"]
    with serving(folder.path, *flags, "--max-calls", "14", mode="legacy") as agent:
        yield agent, project


def test_the_flags_narrow_what_is_loaded(narrow):
    agent, project = narrow
    project.folder.write("script.py", "open('ran', 'w')")
    assert "loads only suite.py, other.py, not script.py" in agent.refused("log", "script.py")
    assert "not suite.py:judge" in agent.refused("log", "suite.py:judge")
    assert not (project.folder.path / "ran").exists()
    assert "--tenant is 'acme', but other.py declares 'other'" in agent.refused("log", "other.py")


def test_a_run_needs_its_calls_acknowledged_and_a_budget_for_them(narrow):
    agent, project = narrow
    for wrong in ({}, {"acknowledge_calls": 6}):
        error = agent.refused("run", **wrong)
        assert "3 calls to judges besides. To spend that, pass acknowledge_calls=3" in error
    assert not project.calls()

    made = agent.ask("run", "./suite.py", acknowledge_calls=3)
    assert project.calls() == {"c0": 1, "c1": 1, "c2": 1}
    assert len(project.document(made["key"])["results"]) == 3

    # A run that is cancelled has spent too, and one that is waiting sees that.
    project.order("wait c1")
    arguments = {"suite": "suite.py", "acknowledge_calls": 3}
    cancelled = agent.portal.start_task_soon(agent.client.call_tool, "run", arguments)
    wait_until(lambda: project.calls()["c1"] == 2)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(agent.refused, "run", **arguments)
        cancelled.cancel()
        assert "more than the 2 left of this server's --max-calls" in waiting.result()
    assert project.calls() == {"c0": 2, "c1": 2, "c2": 1}

    project.order()
    resumed = project.folder.json("run", "--resume", "--json")
    assert (resumed.keys(), resumed["reused"]) == (made.keys(), 1)
    assert resumed["usage"] == made["usage"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ([], "Missing option '--root'"),
        (["--root", "absent"], "'absent' does not exist"),
        (["--root", ".", "--suite", "../suite.py"], "leads outside the server's root"),
        (["--root", ".", "--names", "project"], "`--names project` is part of digline 1.x"),
        (["--root", ".", "--name-table", "names:table"], "`--name-table` is part of digline 1.x"),
        (["--root", ".", "--names", "other"], "Invalid value for '--names'"),
    ],
)
def test_a_usage_error_exits_64(folder, flags, said):
    done = folder.call("python", "-m", "digline_mcp", *flags, exits=64)
    assert said in done.stderr and done.stdout == ""
