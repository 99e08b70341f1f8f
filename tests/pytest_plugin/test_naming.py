"""Naming suites, runs and the root, and what a session does with no suite."""

import shutil
import sys

import pytest

from support.sessions import Evals

ROWS = {f"{case}::{check}" for case in ("alpha", "beta") for check in ("contains", "llm_rubric")}


def labels(ended):
    return list(dict.fromkeys(nodeid.partition("::")[0] for nodeid in ended.rows))


@pytest.mark.parametrize("flags", [(), ("--digline-run",)])
def test_with_no_suite_it_is_silent_and_imports_only_its_hooks(pytester, red, flags):
    pytester.makeini("[pytest]\nasyncio_default_fixture_loop_scope = function")
    pytester.makepyfile("""
        import sys

        def test_modules():
            ours = {name for name in sys.modules if "digline" in name}
            assert ours == {"pytest_digline", "pytest_digline.hooks"}
    """)
    result = pytester.runpytest_subprocess(*flags)
    assert (result.ret, result.parseoutcomes()["passed"]) == (0, 1)
    assert not [line for line in result.outlines if "digline:" in line or "= digline" in line]


def test_gating_imports_no_library_that_a_test_might_want_to_set_up_first(session, red, pytester):
    pytester.makeconftest("import sys\nbefore = set(sys.modules)")
    pytester.makepyfile("""
        import sys, conftest

        def test_modules():
            new = {name.partition(".")[0] for name in set(sys.modules) - conftest.before}
            others = new - sys.stdlib_module_names - {"conftest", __name__, "_pytest"}
            assert others == {"digline", "pytest_digline"}
    """)
    assert session(apart=True).names("FAILED") == ["alpha::llm_rubric"]


def test_it_can_be_turned_off(pytester):
    result = pytester.runpytest_subprocess("-p", "no:digline", "--digline-suite=suite.py")
    assert result.ret == 4
    assert "unrecognized arguments: --digline-suite" in result.stderr.str()


def test_its_only_options_name_what_to_compare(session):
    words = {word.split("=")[0] for word in session("--help").out.split()}
    assert {word for word in words if word.startswith("--digline")} == {
        "--digline-fail-fast",
        "--digline-for-baseline",
        "--digline-key",
        "--digline-root",
        "--digline-run",
        "--digline-suite",
        "--digline-try",
    }
    assert session("--markers").out.count("@pytest.mark.digline") == 1
    assert "pytest_digline" not in session("--fixtures", "-odigline_suites=").out


def test_ini_paths_are_relative_to_the_ini_file(session, green, monkeypatch, pytester):
    monkeypatch.chdir(pytester.mkdir("elsewhere"))
    ended = session()
    assert (ended.code, labels(ended), set(ended.names())) == (0, ["../eval/suite.py"], ROWS)
    assert ended.section("digline")[0].startswith("eval/suite.py: Nothing got worse")


def test_a_flag_is_relative_to_the_working_directory(session, green, monkeypatch):
    monkeypatch.chdir("eval")
    ended = session("--digline-suite=suite.py", "--collect-only", "-qq")
    assert {line for line in ended.lines if "::" in line} == {f"eval/suite.py::{r}" for r in ROWS}


def test_pyproject_can_name_suites(session, green, pytester):
    (pytester.path / "pytest.ini").unlink()
    pytester.makepyprojecttoml(
        '[tool.pytest.ini_options]\ndigline_suites = ["eval/suite.py:suite"]'
    )
    assert labels(session()) == ["eval/suite.py:suite"]


def test_flags_replace_the_ini_list_and_keep_their_order(session, red, pytester):
    for name in ("zulu", "billing"):
        Evals(pytester, f"{name}/suite.py", name).declare().approve()
    pytester.makepyfile(test_z="def test_ok(): pass")
    ended = session("--digline-suite=zulu/suite.py", "--digline-suite=billing/suite.py")
    assert (ended.code, labels(ended)) == (0, ["test_z.py", "zulu/suite.py", "billing/suite.py"])
    assert "digline: comparing 2 suite(s) against the committed baseline" in ended.lines


def test_two_suites_of_one_file(session, red):
    red.append('billing = Suite("acme", "staging", "billing", [hello], [Case("invoice")])')
    red.run(alpha=0.2)
    red.approve(":billing", alpha=0.2)
    ended = session("--digline-suite=eval/suite.py:billing", "--digline-suite=eval/suite.py")
    assert ended.rows["eval/suite.py:billing::invoice::contains"] == "PASSED"
    assert ended.counts() == {"passed": 4, "failed": 1}
    exits = [line for line in ended.lines if "digline exits" in line]
    assert exits == ["eval/suite.py: digline exits 1, so this session does not end green."]


def test_a_module(session, red, pytester):
    pytester.syspathinsert(red.path.parent)
    ended = session("--digline-suite=suite", "--nf", "suite::alpha")
    assert ended.rows == {"suite::alpha::contains": "PASSED", "suite::alpha::llm_rubric": "FAILED"}


@pytest.mark.parametrize(
    "twin", ["./eval/suite.py", "eval/suite.py:suite", "eval/../eval/suite.py"]
)
def test_one_suite_named_twice_is_refused_before_it_loads(session, green, twin):
    ended = session("--digline-suite=eval/suite.py", f"--digline-suite={twin}")
    assert (ended.code, green.events("load")) == (4, 0)
    assert f"eval/suite.py and {twin} are the same suite" in ended.err


def test_the_root_is_relative_to_the_working_directory(session, red, pytester, monkeypatch):
    shutil.move(".digline", pytester.mkdir("store"))
    assert session().names() == ["<no-run>"]
    red.root = pytester.path / "store"
    red.run(alpha=0.2)
    monkeypatch.chdir("eval")
    assert session("--digline-root=../store").names("FAILED") == ["alpha::llm_rubric"]


def test_a_key_names_an_older_run(session, evals):
    older = evals.approve().run(beta=0.1)
    evals.run()
    assert session().code == 0
    ended = session(f"--digline-key={older}")
    assert (ended.code, ended.names("FAILED")) == (1, ["beta::llm_rubric"])
    assert f"  run {older}, " in ended.out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--digline-suite=a.py", "--digline-suite=b.py"], "a run of one suite, but 2 are named"),
        (["--digline-run"], "leave --digline-key out"),
        (["-o", "digline_suites="], "--digline-key needs a suite"),
        ([], "RunNotFoundError"),
    ],
)
def test_a_key_that_cannot_apply_is_refused(session, green, flags, message):
    ended = session("--digline-key=2020-01-01T00-00-00-000000-00-00-0123456789abcdef", *flags)
    assert (ended.code, green.events("call")) == (4, 0)
    assert message in ended.err


def test_a_program_that_imported_digline_can_call_pytest_twice(session, green, pytester):
    code = "import digline, pytest; print([int(pytest.main(['-Werror'])) for _ in range(2)])"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTEST_ADDOPTS", "-p digline")
        assert pytester.run(sys.executable, "-c", code).outlines[-1] == "[0, 0]"
