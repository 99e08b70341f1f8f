import pytest

from support.folder import Folder


def init(folder):
    """The commands that `digline init` prints, and all that it prints."""
    printed = folder.call("digline", "init").stdout
    return [line.strip() for line in printed.splitlines() if line.startswith("  ")], printed


def follow(commands, folder):
    """What the last of the commands prints, each having succeeded."""
    assert len(commands) == 3
    return [folder.call(*command.split()) for command in commands][-1].stdout


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.path.iterdir()}


def test_what_init_prints_ends_in_a_green_session_that_a_regression_turns_red(folder):
    commands, _ = init(folder)
    assert set(contents(folder)) == {"suite.py", "cases.csv", "pytest.ini"}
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
    assert set(contents(folder)) == {name, "suite.py", "cases.csv"}
    assert contents(folder)[name] == text
    assert f"digline_suites = {setting}" in printed
    assert commands[2] == "pytest --digline-suite suite.py"


def test_a_project_file_without_pytest_settings_does_not_count(folder):
    folder.write("pyproject.toml", b"[tool.pytest-watch]\n")
    assert init(folder)[0][2] == "pytest"


def test_the_commands_also_work_below_a_project_with_pytest_settings(folder):
    folder.write("pytest.ini", "[pytest]")
    below = Folder(folder.path / "evals")
    below.path.mkdir()
    commands, _ = init(below)
    assert set(contents(below)) == {"suite.py", "cases.csv"}
    assert "8 passed" in follow(commands, below)
