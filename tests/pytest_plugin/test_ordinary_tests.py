"""The user's own tests, fixtures and hooks, beside rows."""

import sys

import pytest

FIXTURES = """
import pytest

@pytest.fixture(scope="session")
def database():
    print("database up")
    yield
    print("database down")

@pytest.fixture(scope="module")
def table(database):
    yield
    print("table down")

def test_one(table): pass
def test_two(table): pass
"""


def lifecycle(ended):
    return [word for line in ended.lines for word in ("up", "down") if line.endswith(f"e {word}")]


def test_fixtures_are_torn_down_by_the_last_test(session, green, pytester, either_way):
    pytester.makepyfile(test_a=FIXTURES)
    ended = session("-s")
    assert lifecycle(ended) == ["up", "down", "down"]
    assert ended.out.index("database down") < ended.out.index("eval/suite.py::alpha")


def test_a_failing_teardown_belongs_to_the_test(session, green, pytester, either_way):
    pytester.makepyfile(test_a=FIXTURES.replace('print("database down")', "1 / 0"))
    ended = session()
    assert ended.counts() == {"passed": 6, "errors": 1}
    assert "ERROR at teardown of test_two" in ended.out


def test_a_row_between_two_tests_leaves_the_sessions_fixtures_up(
    session, green, pytester, either_way
):
    pytester.makepyfile(test_a=FIXTURES)
    pytester.makepyfile(
        shuffle="def pytest_collection_modifyitems(items): items.append(items.pop(1))"
    )
    pytester.syspathinsert()
    ended = session("-s", "-p", "shuffle")
    assert (ended.counts(), ended.out.count("database up")) == ({"passed": 6}, 1)
    assert ended.out.index("test_two") < ended.out.index("database down")


def test_teardown_output_of_a_failed_test_is_still_shown(session, red, pytester, either_way):
    pytester.makepyfile(test_a=FIXTURES + "def test_bad(table): assert 0")
    assert "Captured stdout teardown" in session().out


def test_maxfail_stops_before_the_rows(session, green, pytester):
    pytester.makepyfile(test_a="def test_bad(): assert 0\ndef test_ok(): pass")
    assert session("-x").counts() == {"failed": 1}


def test_pdb_opens_for_a_test_and_not_for_a_row(session, red, pytester):
    pytester.makepyfile(test_a="def test_bad(): assert 0")
    result = pytester.run(sys.executable, "-m", "pytest", "-pdigline", "--pdb", stdin=b"c\n")
    assert result.stdout.str().count("entering PDB") == 1
    assert result.parseoutcomes() == {"failed": 2, "passed": 3}


def test_the_suites_folder_does_not_shadow_what_tests_import(session, green, pytester):
    green.write("app.py", "WHOSE = 'suite'")
    green.append("import app\nassert app.WHOSE == 'suite'")
    green.run()
    pytester.makepyfile(app="WHOSE = 'tests'")
    pytester.makepyfile(test_a="def test_app():\n    import app\n    assert app.WHOSE == 'tests'")
    assert session().counts() == {"passed": 5}


def test_a_conftest_that_listens_hears_every_phase_of_a_row(session, red, pytester):
    pytester.makeconftest("""
        def pytest_runtest_logreport(report):
            if report.nodeid.endswith("alpha::llm_rubric"):
                print(f"\\nheard {report.when} {report.outcome}\\n")
    """)
    heard = [line for line in session("-s").lines if line.startswith("heard")]
    assert heard == ["heard setup passed", "heard call failed", "heard teardown passed"]


def test_a_conftest_of_another_folder_hears_only_its_own_tests(session, green, pytester):
    pytester.makepyfile(
        **{
            "tests/conftest": "def pytest_runtest_setup(item): item.function",
            "tests/test_a": "def test_ok(): pass",
        }
    )
    assert session().counts() == {"passed": 5}


@pytest.mark.parametrize(
    ("marking", "counts"),
    [
        ("if 'alpha::llm' in item.nodeid: item.add_marker('xfail')", {"passed": 3, "xfailed": 1}),
        ("if 'alpha' in item.nodeid: item.add_marker('skip')", {"passed": 2, "skipped": 2}),
        ("item.parent.add_marker('skip')", {"skipped": 4}),
    ],
)
def test_markers_apply_but_cannot_make_the_suite_green(session, red, pytester, marking, counts):
    pytester.makeconftest(f"def pytest_itemcollected(item):\n    {marking}")
    ended = session("--junit-xml=junit.xml")
    assert (ended.code, ended.counts()) == (1, counts)
    assert "&lt;gate&gt;" in (pytester.path / "junit.xml").read_text("utf-8")


def test_properties_reach_junit(session, green, pytester):
    pytester.makeconftest("def pytest_itemcollected(item): item.user_properties.append(('a', 1))")
    session("--junit-xml=junit.xml")
    assert (pytester.path / "junit.xml").read_text("utf-8").count('name="a" value="1"') == 4


def test_another_plugins_loop_runs_the_rows(session, mixed, pytester):
    pytester.makeconftest("""
        def pytest_runtestloop(session):
            print("my own loop")
            for item, nextitem in zip(session.items, [*session.items[1:], None]):
                session.config.hook.pytest_runtest_protocol(item=item, nextitem=nextitem)
            return True
    """)
    pytester.makepyfile(test_a=FIXTURES)
    ended = session()
    assert "my own loop" in ended.out
    assert ended.rows == mixed | {f"test_a.py::test_{n}": "PASSED" for n in ("one", "two")}


def test_rows_take_one_report_each_where_nobody_listens(session, red, pytester):
    pytester.makeconftest("""
        def pytest_report_teststatus(report):
            if report.passed:
                print(f"\\nphase {report.when}\\n")
    """)
    ended = session("-s", apart=True)
    assert [line for line in ended.lines if line.startswith("phase")] == ["phase call"] * 3
