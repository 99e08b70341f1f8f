"""Sessions beside popular plugins. Each test is skipped where its plugin is not installed."""

import html
import json
import re
from importlib.metadata import entry_points

import pytest

from support.sessions import LISTENER, junit_cases

INSTALLED = {entry.name for entry in entry_points(group="pytest11")}
ENTRY_POINTS = {"cov": ["pytest_cov"], "html": ["html", "html_fixtures", "metadata"]}
ASYNCIO_SCOPE = "-o", "asyncio_default_fixture_loop_scope=function"


@pytest.fixture
def beside(session):
    """A session in a process of its own, with these plugins."""

    def start(plugins, *args):
        flags = []
        for plugin in plugins.split():
            names = ENTRY_POINTS.get(plugin, [plugin])
            if not INSTALLED.issuperset(names):
                pytest.skip(f"pytest-{plugin} is not installed")
            flags += [f"-p{name}" for name in names]
        return session(*flags, *args, apart=True)

    return start


def html_results(path):
    blob = re.search(r'data-jsonblob="(.*?)"', path.read_text("utf-8"))[1]
    tests = json.loads(html.unescape(blob))["tests"]
    return {nodeid: (rows[0]["result"].upper(), rows[0]["log"]) for nodeid, rows in tests.items()}


def test_xdist_gives_the_same_rows_summary_and_report(beside, session, mixed, evals):
    shared = beside("xdist", "-n2", "--junit-xml=shared.xml")
    assert evals.events("load") == 1
    alone = session("--junit-xml=alone.xml")
    assert (shared.code, shared.rows) == (1, mixed)
    assert shared.section("digline") == alone.section("digline")
    summary = "short test summary info"
    assert sorted(shared.section(summary)) == sorted(alone.section(summary))
    assert junit_cases("shared.xml") == junit_cases("alone.xml")


def test_xdist_keeps_a_drifted_pin_red(beside, drifted):
    ended = beside("xdist", "-n2", "--junit-xml=junit.xml")
    assert (ended.code, ended.counts()) == (1, {"passed": 4})
    assert "digline exits 2" in ended.out
    assert junit_cases("junit.xml")["eval.suite", "<gate>"][0] == "error"


def test_xdist_runs_the_suite_once(beside, green):
    green.answer(beta=0.1)
    ended = beside("xdist", "-n2", "--digline-run")
    assert (ended.code, ended.names("FAILED")) == (1, ["beta::llm_rubric"])
    assert (green.events("call"), len(green.runs())) == (2, 3)
    assert ended.err.count("calls to the target") == 1


def test_xdist_refuses_with_4(beside, evals):
    ended = beside("xdist", "-n2", "--digline-suite=eval/suite.py")
    assert ended.code == 4
    assert ended.err.count("RunNotFoundError") == 1


def test_xdist_selects_by_id_and_by_last_failure(beside, red):
    only = {"eval/suite.py::alpha::llm_rubric": "FAILED"}
    assert beside("xdist", "-n1", *only).rows == only
    assert beside("xdist", "-n1", "--lf").rows == only


def test_xdist_knows_that_no_row_of_a_stale_run_was_selected(beside, green, pytester):
    pytester.makepyfile(test_a="def test_ok(): pass")
    green.declare('["alpha", "beta", "gamma"]')
    assert beside("xdist", "-n1", "-k", "test_ok").code == 0
    ended = beside("xdist", "-n2", "-k", "beta")
    assert (ended.code, ended.rows) == (1, {"eval/suite.py::<stale>": "ERROR"})
    assert beside("xdist", "-n1", "-m", "not digline").counts() == {"passed": 1}


def test_xdist_tries_the_last_failures_once(beside, session, red, pytester):
    session()
    red.answer(alpha=0.3)
    ended = beside("xdist", "-n2", "--lf", "--digline-try")
    assert (ended.code, ended.rows) == (1, {"eval/suite.py::alpha::llm_rubric": "FAILED"})
    assert "  > hello score=0.3" in ended.lines
    assert "This was a trial of 1 case, and not the gate." in ended.out
    assert [red.events(kind) for kind in ("load", "call", "judge")] == [2, 1, 1]
    red.answer()
    pytester.makeconftest(LISTENER)
    assert beside("xdist", "-n1", "--lf", "--digline-try").counts() == {"passed": 1}
    assert beside("xdist", "-n1", "--lf", "--digline-try").code == 5
    assert red.events("call") == 2


def test_xdist_tries_nothing_in_a_session_that_cannot_start(beside, green, pytester):
    assert beside("xdist", "-n1", "--digline-try", "-k", "alpha and").code != 0
    pytester.makepyfile(test_a="import nowhere")
    ended = beside("xdist", "-n1", "--digline-try")
    assert (ended.code, ended.rows, green.events("call")) == (1, {}, 0)


def test_xdist_ends_with_4_if_the_trial_is_refused(beside, green):
    green.append("del target")
    ended = beside("xdist", "-n2", "--digline-try")
    assert (ended.code, ended.rows) == (4, {})
    assert "has no `target`" in ended.err


def test_xdist_carries_awkward_ids(beside, evals):
    ids = ["书架", "zero\0byte", "up\ndown", "left::right", "row[7]", "lone\udc80"]
    evals.declare(ascii(ids), "[hello]").approve().run(others="bye")
    ended = beside("xdist", "-n2", "--junit-xml=junit.xml")
    assert len(set(ended.section("short test summary info"))) == len(junit_cases("junit.xml")) == 6


def test_xdist_reports_a_failing_teardown_that_rows_follow(beside, green, pytester):
    pytester.makepyfile("""
        import pytest

        @pytest.fixture(scope="session")
        def database():
            yield
            1 / 0

        def test_one(database): pass
    """)
    assert beside("xdist", "-n1").counts() == {"passed": 5, "errors": 1}


def test_cov_measures_and_can_fail_the_session(beside, green, pytester):
    pytester.makepyfile(app="def unused():\n    pass", test_a="import app\ndef test_ok(): pass")
    ended = beside("cov", "--cov=app", "--cov-fail-under=90")
    assert (ended.code, ended.counts()) == (1, {"passed": 5})
    assert "Total coverage: 50.00%" in ended.out


@pytest.mark.parametrize(("plugins", "flags"), [("html", []), ("html xdist", ["-n1"])])
def test_html_has_every_row(beside, mixed, pytester, plugins, flags):
    assert beside(plugins, "--html=report.html", *flags).rows == mixed
    results = html_results(pytester.path / "report.html")
    assert {nodeid: state for nodeid, (state, _) in results.items()} == mixed
    assert "reason: worth 0.2" in results["eval/suite.py::bad::llm_rubric"][1]


def test_randomly_leaves_the_rows_last_and_in_order(beside, mixed, pytester):
    pytester.makepyfile(test_a="\n".join(f"def test_{n}(): pass" for n in range(5)))
    ended = beside("randomly", "-p", "no:cacheprovider", "--randomly-seed=3")
    assert list(ended.rows.items())[5:] == list(mixed.items())


def test_reruns_replay_tests_and_never_the_suite(beside, green, pytester):
    pytester.makepyfile(test_a="tries = []\ndef test_flaky():\n    assert tries or tries.append(1)")
    green.answer(alpha=0.1)
    ended = beside("rerunfailures", "--reruns=2", "--digline-run")
    assert (ended.code, ended.counts()) == (1, {"passed": 4, "failed": 1, "rerun": 1})
    assert green.events("call") == 2


def test_timeout_still_ends_a_test(beside, mixed, pytester):
    pytester.makepyfile(test_a="import time\ndef test_slow(): time.sleep(60)")
    rows = beside("timeout", "--timeout=0.5").rows
    assert rows == mixed | {"test_a.py::test_slow": "FAILED"}


def test_asyncio_runs_its_tests_after_an_async_target(beside, green, pytester):
    green.append("async def target(case, ask=target):\n    return ask(case)")
    pytester.makepyfile(test_a="import asyncio\nasync def test_ok(): await asyncio.sleep(0)")
    ended = beside("asyncio", "--asyncio-mode=auto", *ASYNCIO_SCOPE, "--digline-run")
    assert (ended.code, ended.counts(), green.events("call")) == (0, {"passed": 5}, 2)


def test_all_at_once(beside, mixed):
    flags = "-n2", "--cov=eval", "--reruns=1", "--timeout=60", *ASYNCIO_SCOPE
    ended = beside("asyncio cov randomly rerunfailures timeout xdist", *flags)
    assert (ended.code, ended.rows) == (1, mixed)


def test_the_gate_holds_if_pytest_renames_its_junit_internals(session, red, pytester):
    pytester.makeconftest("""
        import sys, types
        sys.modules["_pytest.junitxml"] = types.ModuleType("_pytest.junitxml")
    """)
    plain, reported = session(apart=True), session("--junit-xml=out.xml", apart=True)
    assert plain.counts() == {"failed": 1, "passed": 3}
    assert "the JUnit report lacks" in reported.out and "1 failed, 3 passed" in reported.out
