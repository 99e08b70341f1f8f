import pytest

from support.folder import Folder


def init(folder):
    """The commands that `digline init` prints, and all that it prints."""
    printed = folder.call("digline", "init").stdout
    return [line.strip() for line in printed.splitlines() if line.startswith("  ")], printed


def follow(commands, folder):
    """What the last of the commands prints, each having succeeded."""
    assert len(commands) == 4
    return [folder.call(*command.split()) for command in commands][-1].stdout


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.path.iterdir()}


def test_what_init_prints_ends_in_a_green_session_that_a_regression_turns_red(folder):
    commands, _ = init(folder)
    assert set(contents(folder)) == {"suite.py", "cases.csv", "pytest.ini"}
    assert commands == ["digline run", "digline promote --run latest", "digline compare", "pytest"]
    assert "8 passed" in follow(commands, folder)

    folder.edit("suite.py", '"shipping"', '"billing"')
    folder.run()
    assert "1 failed, 7 passed" in folder.call("pytest", exits=1).stdout


@pytest.mark.parametrize("name", ["suite.py", "cases.csv"])
def test_nothing_is_written_if_a_file_is_in_the_way(folder, name):
    folder.write(name, b"mine")
    done = folder.call("digline", "init", exits=64)
    assert f"{name} exists already" in done.stderr
    assert contents(folder) == {name: b"mine"}


@pytest.mark.parametrize(
    ("name", "text", "setting"),
    [
        ("pytest.ini", b"", "suite.py"),
        ("pytest.toml", b"[pytest]\n", '["suite.py"]'),
        ("pyproject.toml", b"[project]\r\n[tool.pytest.ini_options]\r\n", '["suite.py"]'),
        ("pyproject.toml", b"[tool.pytest]\nminversion = '9'\n", '["suite.py"]'),
        ("tox.ini", b"[tox]\n[pytest]\n", "suite.py"),
        ("setup.cfg", b"[tool:pytest]\n", "suite.py"),
    ],
)
def test_pytests_settings_are_neither_changed_nor_shadowed(folder, name, text, setting):
    folder.write(name, text)
    commands, printed = init(folder)
    files = contents(folder)
    assert set(files) == {name, "suite.py", "cases.csv", "pyproject.toml"}
    table = b'[tool.digline]\nsuite = "suite.py"\n'
    if name == "pyproject.toml":
        assert files[name].startswith(text)
        assert files[name][len(text) :].replace(b"\r\n", b"\n") == b"\n" + table
    else:
        assert (files[name], files["pyproject.toml"]) == (text, table)
    assert f"digline_suites = {setting}" in printed
    assert commands[0::3] == ["digline run", "pytest --digline-suite suite.py"]


def test_a_project_file_without_pytest_settings_does_not_count(folder):
    folder.write("pyproject.toml", b"[tool.pytest-watch]\n")
    assert init(folder)[0][3] == "pytest"


@pytest.mark.parametrize(
    ("name", "text", "store", "first"),
    [
        ("pytest.ini", "[pytest]", "evals", "digline run"),
        ("pyproject.toml", "[tool.pytest.ini_options]", ".", "digline run"),
        ("pytest.ini", "[pytest]\ndigline_suites = a.py", "evals", "digline run --suite suite.py"),
    ],
)
def test_the_commands_also_work_below_a_project_with_pytest_settings(
    folder, name, text, store, first
):
    folder.write(name, text)
    below = Folder(folder.path / "evals")
    below.path.mkdir()
    commands, _ = init(below)
    assert commands[0] == first
    assert "8 passed" in follow(commands, below)
    assert list(folder.path.rglob(".digline")) == [folder.path / store / ".digline"]
