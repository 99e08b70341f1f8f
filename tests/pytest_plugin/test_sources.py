"""What a run depends on, when pytest has imported the application before the suite."""

import json

import pytest

from support.repository import RUNS, Repository

ENV = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
OWN = {"app.py", "suite.py", "wrong.txt"}
READ = "from pathlib import Path\nPROMPT = Path({!r}).read_text('utf-8')\n"


@pytest.fixture
def repo(tmp_path):
    repo = Repository.create(tmp_path / "repo", cases=1)
    repo.write("pytest.ini", "[pytest]\ndigline_suites = suite.py\npythonpath = .")
    repo.write("prompt.txt", "Be kind.")
    return repo.approved()


def session(repo, *flags, exits=0):
    return repo.call("pytest", "-p", "digline", *flags, exits=exits, env=ENV)


def at_import(repo, code):
    repo.edit("app.py", "import os\n", f"import os\n{code}\n")


def sources(repo, *flags):
    """Of the run that `--digline-run` makes."""
    assert "out of sight" not in session(repo, "--digline-run", *flags).stderr
    return recorded(repo, RUNS)


def recorded(repo, runs):
    return set(json.loads(max((repo.path / runs).glob("*.json")).read_bytes())["sources"]["files"])


@pytest.mark.parametrize("importer", ["conftest.py", "tests/conftest.py", "tests/test_first.py"])
def test_a_prompt_read_at_import_is_a_source_and_tests_are_not(repo, importer):
    at_import(repo, READ.format("prompt.txt"))
    repo.write("tests/factories.py", READ.format("README.md"))
    repo.write(importer, READ.format("prompt.txt") + "import app, tests.factories\n")
    assert sources(repo) == OWN | {"prompt.txt"}
    for name in (importer, "tests/test_app.py", "tests/factories.py", "README.md"):
        repo.write(name, "# edited\n")
    session(repo)
    repo.write("prompt.txt", "Be brief.")
    assert "prompt.txt changed since this run" in session(repo, exits=1).stdout


def test_the_ini_file_says_what_a_test_module_is(repo):
    repo.write("check_app.py", "import app\ndef test_ok(): pass")
    assert sources(repo, "-opython_files=check_*.py") == OWN


def test_test_code_that_the_suite_imports_is_a_source(repo):
    repo.write("tests/__init__.py", "")
    repo.write("tests/fakes.py", "from . import (\n    data,\n)")
    repo.write("tests/data.py", READ.format("prompt.txt"))
    repo.write("tests/unused.py", "")
    repo.write("ab_test.py", "")
    repo.write("conftest.py", "import app, tests.unused")
    at_import(repo, "import ab_test\n__import__('tests.fakes')  # Not unused or conftest.")
    used = {"tests/__init__.py", "tests/fakes.py", "tests/data.py", "ab_test.py", "prompt.txt"}
    assert sources(repo) == OWN | used


def test_a_suite_among_the_tests_is_a_source_though_a_test_imported_it(repo):
    suite = (repo.path / "suite.py").read_text("utf-8")
    repo.write("tests/evals.py", suite.replace("Path(__file__)", "Path(app.__file__)"))
    repo.write("conftest.py", "import tests.evals")
    assert sources(repo, "--digline-suite=tests.evals") == {"app.py", "wrong.txt", "tests/evals.py"}


def test_package_data_counts_and_a_database_that_it_writes_does_not(repo):
    at_import(
        repo,
        "import pkgutil, sqlite3\n"
        "PROMPT = pkgutil.get_data(__name__, 'prompt.txt')\n"
        "cache = sqlite3.connect('cache.db', isolation_level=None, check_same_thread=False)\n"
        "cache.execute('create table if not exists seen (question)')",
    )
    repo.edit(
        "app.py", "    wrong = (", "    cache.execute('insert into seen values (1)')\n    wrong = ("
    )
    repo.write("conftest.py", "import app")
    assert sources(repo) == OWN | {"prompt.txt"}
    session(repo)


def test_a_case_file_that_a_test_had_read_is_still_no_source(repo):
    repo.write("data.py", "from digline.run import read_cases\nCASES = read_cases('cases.jsonl')")
    repo.edit("suite.py", 'read_cases(Path(__file__).with_name("cases.jsonl"))', "data.CASES")
    repo.edit("suite.py", "import app", "import app, data")
    repo.write("conftest.py", "import data")
    assert sources(repo) == OWN | {"data.py"}


def test_each_service_of_a_monorepo_has_its_own_sources(tmp_path):
    repo = Repository(tmp_path / "repo")
    repo.write("pytest.ini", "[pytest]\ndigline_suites = billing/suite.py search/suite.py")
    repo.write("shared.txt", "Be kind.")
    for name in ("billing", "search"):
        repo.write(f"{name}/prompt.txt", name)
        repo.write(f"{name}/app.py", READ.format("shared.txt") + READ.format(f"{name}/prompt.txt"))
        repo.write(
            f"{name}/suite.py",
            f"""
            import app
            from digline.core import Contains
            from digline.run import Case, Response, Suite

            suite = Suite("acme", "ci", "{name}", [Contains("{name}")], [Case("one")])
            target = lambda case: Response(app.PROMPT)
            """,
        )
        repo.run_and_promote(suite=f"{name}/suite.py")
    repo.write("billing/test_billing.py", "import app\ndef test_ok(): pass")
    repo.git("init", "-q")
    assert "out of sight" not in session(repo, "--digline-run").stderr
    for name in ("billing", "search"):
        own = {f"{name}/{file}" for file in ("app.py", "suite.py", "prompt.txt")}
        assert recorded(repo, f".digline/acme/runs/{name}") == own | {"shared.txt"}
