"""A session that has no verdict to give, and what the plugin cannot do."""

import pytest


@pytest.fixture
def refused(session, pytester):
    """The line on stderr of a session that ended 4 without running a test."""
    pytester.makepyfile(test_a="def test_ok(): pass")

    def line(*args):
        ended = session(*args)
        assert (ended.code, ended.rows) == (4, {})
        assert "Traceback" not in ended.out + ended.err
        return ended.err.strip()

    return line


def test_no_such_file(refused):
    message = refused()
    assert message.startswith("ERROR: digline: ")
    assert "suite.py" in message


def test_no_run_of_a_suite_that_a_flag_names(refused, evals):
    assert refused("--digline-suite=eval/suite.py").startswith("ERROR: digline: RunNotFoundError: ")


def test_no_baseline_is_refused_in_the_commands_words(refused, evals, folder, pytester):
    evals.run()
    folder.path = pytester.path
    printed = folder.refused("compare", suite="eval/suite.py").strip()
    assert "NoBaselineError" in printed
    assert refused() == f"ERROR: {printed}"


def test_a_torn_run(refused, green):
    green.runs()[-1].write_text('{"schema_version": 21, "res', "utf-8")
    message = refused()
    assert "DocumentRefusedError" in message
    assert green.runs()[-1].name in message


def test_a_folder_in_place_of_the_baseline(refused, green):
    green.baseline.unlink()
    green.baseline.mkdir()
    assert "support.json" in refused()


@pytest.mark.parametrize(
    ("code", "printed"),
    [("raise KeyError('\\x1b[2J')", "KeyError at"), ("sys.exit(0)", "sys.exit() was called at")],
)
def test_a_suite_that_does_not_load(refused, green, code, printed):
    green.append(code)
    line = len(green.path.read_text("utf-8").splitlines())
    message = refused()
    assert f"{printed} {green.path.resolve()}:{line}" in message
    assert message.isprintable()


def test_a_toml_suite_is_read(refused, pytester):
    pytester.makefile(".toml", suite="tenant = ")
    assert "suite.toml" in refused("--digline-suite=suite.toml")
    assert "takes no attribute" in refused("--digline-suite=suite.toml:name")


def test_an_unanticipated_failure_ends_3(session, green, monkeypatch):
    monkeypatch.setattr("digline.host.commands.compare.compare", lambda *_: 1 / 0)
    ended = session()
    assert (ended.code, ended.rows) == (3, {})
    assert "Traceback" in ended.err
    assert ended.err.strip().splitlines()[-2:] == [
        "ZeroDivisionError: division by zero",
        "digline: the failure above was not anticipated. It is not a verdict on the suite",
    ]
    assert "INTERNALERROR" not in ended.out + ended.err


def test_it_cannot_promote_or_register(session, evals, pytester):
    evals.approve().answer(alpha=0.1)
    baseline = evals.baseline.read_bytes()
    pytester.makepyfile("""
        import importlib, pkgutil, re, sys
        import pytest_digline

        def test_modules():
            for module in pkgutil.iter_modules(pytest_digline.__path__):
                importlib.import_module(f"pytest_digline.{module.name}")
            deciding = r"digline\\.(cli|(host|store)\\.(promot|regist|recording))"
            assert not [name for name in sys.modules if re.match(deciding, name)]
    """)
    ended = session("--digline-run", apart=True)
    assert ended.counts() == {"passed": 4, "failed": 1}
    assert ended.names("FAILED") == ["alpha::llm_rubric"]
    assert evals.baseline.read_bytes() == baseline
    assert not list(pytester.path.glob(".digline/*/register*/*"))
