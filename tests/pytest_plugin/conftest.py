from importlib import import_module
from pkgutil import walk_packages

import pytest

from support.sessions import LISTENER, Ended, Evals

# pytester forgets each module that a test imports, and a second import would double its classes.
for name in ("digline.core", "digline.run", "digline.store", "pytest_digline"):
    for module in walk_packages(import_module(name).__path__, f"{name}."):
        import_module(module.name)


@pytest.fixture
def session(pytester, monkeypatch):
    """Starts pytest with `-v` and no plugin but this one, in this process unless `apart`."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("COLUMNS", "250")
    monkeypatch.setenv("PYTHONUTF8", "1")
    pytester.makefile(".ini", pytest="[pytest]\ndigline_suites = eval/suite.py")

    def start(*args, apart=False):
        run = pytester.runpytest_subprocess if apart else pytester.runpytest_inprocess
        return Ended(run("-p", "digline", "-v", *args))

    return start


@pytest.fixture
def evals(pytester):
    """Two cases and two checks, never run."""
    return Evals(pytester).declare()


@pytest.fixture
def green(evals):
    evals.approve().run()
    return evals


@pytest.fixture
def red(evals):
    """Only alpha::llm_rubric got worse."""
    evals.approve().run(alpha=0.2)
    return evals


@pytest.fixture
def drifted(evals):
    """Red by a pinned file, with every row passing."""
    evals.write("prompt.txt", "Be polite.")
    evals.declare(more='artifacts=["prompt.txt"], pinned=["prompt.txt"]').approve()
    evals.write("prompt.txt", "Be brief.")
    evals.run()
    return evals


@pytest.fixture
def mixed(evals):
    """A row in each state."""
    evals.declare('["bad", "down", "fine", "off"]', "[rubric]").approve()
    evals.declare('["bad", "down", "fine", Case("off", suspended="on hold")]', "[rubric]")
    evals.run(bad=0.2, down=None)
    return {
        "eval/suite.py::bad::llm_rubric": "FAILED",
        "eval/suite.py::down::llm_rubric": "ERROR",
        "eval/suite.py::fine::llm_rubric": "PASSED",
        "eval/suite.py::off": "SKIPPED",
    }


@pytest.fixture(params=["short way", "ordinary protocol"])
def either_way(request, pytester):
    if request.param == "ordinary protocol":
        pytester.makeconftest(LISTENER)
