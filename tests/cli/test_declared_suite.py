"""Commands without `--suite`, and prefixes of keys."""

import json

import pytest

from support.folder import Folder

SUITE = """
    from pathlib import Path

    from digline.core import Equals
    from digline.run import Case, Response, Suite

    suite = Suite("acme", "dev", "desk", [Equals()], [Case("one", expected="yes")])

    def target(case):
        return Response(Path("answer.txt").read_text("utf-8"))
"""
DECLARATIONS = [
    ("pyproject.toml", '[tool.digline]\nsuite = "my evals/suite.py"'),
    ("pyproject.toml", '\ufeff[tool.digline]\r\nsuite = "my evals/suite.py:suite"\r\n'),
    ("pyproject.toml", '[tool.pytest.ini_options]\ndigline_suites = ["my evals/suite.py"]'),
    ("pyproject.toml", '[tool.pytest]\ndigline_suites = ["my evals/suite.py"]'),
    ("pytest.toml", '[pytest]\ndigline_suites = ["my evals/suite.py"]'),
    ("pytest.ini", '[pytest]\nlog_format = %(name)s\ndigline_suites =\n  "my evals/suite.py"'),
    ("tox.ini", "[tox]\n[pytest]\ndigline_suites = 'my evals/suite.py'"),
    ("setup.cfg", "[tool:pytest]\ndigline_suites = 'my evals/suite.py'"),
]


@pytest.fixture
def below(folder):
    folder.write("my evals/suite.py", SUITE)
    folder.write("answer.txt", "yes")
    folder.write(*DECLARATIONS[0])
    return Folder(folder.write("src/deep/app.py", "").parent)


@pytest.mark.parametrize(("name", "text"), DECLARATIONS)
def test_the_declared_suite_runs_from_a_subfolder_into_the_projects_store(
    folder, below, name, text
):
    (folder.path / "pyproject.toml").unlink()
    folder.write(name, text.encode())
    key = below.call("digline", "run").stdout.strip()
    assert list(folder.path.rglob(f"{key}.json")) == [
        folder.path / f".digline/acme/runs/desk/{key}.json"
    ]


def test_the_gate_is_the_same_from_every_folder_and_paths_are_the_users(folder, below):
    below.call("digline", "run")
    refused = below.call("digline", "compare", exits=64).stderr
    assert "digline promote --run 2" in refused
    folder.call("digline", "promote", "--run", "latest")
    folder.digline("compare", suite="my evals/suite.py")
    below.call("digline", "report", "--out", "report.html")
    assert (below.path / "report.html").exists()

    folder.write("answer.txt", "no")
    assert "digline run" in below.call("digline", "compare", exits=2).stdout
    below.write("other.py", 'from digline.run import Response\ntarget = lambda _: Response("yes")')
    below.call("digline", "run", "--target", "other.py")
    below.call("digline", "compare")


def test_the_root_may_be_declared_or_given(folder, below):
    folder.edit("pyproject.toml", "suite =", 'root = "my evals"\nsuite =')
    below.call("digline", "run")
    below.call("digline", "run", "--root", "store")
    stores = {path.parent for path in folder.path.rglob(".digline")}
    assert stores == {folder.path / "my evals", below.path / "store"}


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("pytest.ini", "[pytest]\ndigline_suites = a.py b.py", "2 suites: name one with --suite"),
        ("pyproject.toml", '[tool.digline]\nsuites = "a.py"', "Did you mean `suite`?"),
        ("pyproject.toml", "[tool.digline]\nsuite = 1", "`suite` must be a string"),
        ("pyproject.toml", "[tool.digline\n", "not valid TOML"),
        ("pyproject.toml", '[tool]\ndigline = "a.py"', "must be a table"),
        ("pytest.ini", "digline_suites = a.py", "not a valid INI file"),
        ("pytest.ini", "[pytest]\ndigline_suites = 'a.py", "a list of paths"),
    ],
)
def test_a_bad_declaration_is_refused_with_its_file(folder, name, text, said):
    path = folder.write(name, text)
    refused = folder.call("digline", "list", exits=64).stderr
    assert said in refused and str(path) in refused


def test_nothing_is_found_by_its_name_or_outside_the_repository(below):
    below.write("suite.py", SUITE)
    (below.path / ".git").mkdir()
    assert "[tool.digline]" in below.call("digline", "run", exits=64).stderr


def test_a_unique_prefix_names_a_run(folder, below):
    def digline(*words, **options):
        return folder.call("digline", *words, **options)

    first = digline("run").stdout.strip()
    digline("promote", "--run", "", exits=64)
    digline("promote", "--run", first[:4])
    second = digline("run").stdout.strip()
    assert (
        json.loads(digline("explain", "--run", second[:26], "--json").stdout)["run_key"] == second
    )
    digline("diff", first[:26], second[:26])
    for words in (
        ["compare", "--run", "2"],
        ["delete", "--run", "2"],
        ["promote", "--run", "latest", "--replacing", "2"],
    ):
        refused = digline(*words, exits=64).stderr
        assert first in refused and second in refused
    digline("promote", "--run", "latest", "--replacing", second[:26], exits=64)
    digline("promote", "--run", "latest", "--replacing", first[:26])
    assert f"removed the run {first}" in digline("delete", "--run", first[:26]).stdout
