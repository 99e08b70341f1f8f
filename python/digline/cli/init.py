"""`digline init`."""

import os
from importlib.util import find_spec
from pathlib import Path

import click

from digline.cli.console import Console
from digline.host.commands.init import write_scaffold

_PURPOSES = {
    "suite.py": "the checks, and a target that runs offline",
    "cases.csv": "the cases, one a row",
    "pytest.ini": "names the suite, for digline and for pytest",
}


@click.command("init")
@click.pass_obj
def init_command(console: Console) -> None:
    """Write a first suite into this folder. Nothing is overwritten.

    Where pytest has settings already, [tool.digline] is added to pyproject.toml.

    \b
    Example:
      digline init
    """
    folder = Path.cwd()
    written, settings, declared_in = write_scaffold(folder)
    for name in written:
        console.out(f"wrote {name:<10}  {_PURPOSES[name]}")
    if settings and declared_in:
        console.out(f"declared the suite in {os.path.relpath(declared_in)}")
    flag = "" if declared_in else " --suite suite.py"
    gate = "pytest"
    if settings:
        gate += " --digline-suite suite.py"
        console.block(_how_to_set(settings, folder))
        if settings.parent != (root := declared_in.parent if declared_in else folder):
            gate += f" --digline-root {os.path.relpath(root)}"
    console.block(["Next, run the suite, approve that run as the baseline, and gate on it:"])
    commands = "digline run", "digline promote --run latest", "digline compare"
    console.block([command + flag for command in commands], indent="  ")
    missing = "" if find_spec("pytest") else ", once it is installed"
    console.block([f"pytest gates too{missing}:", f"  {gate}"])


def _how_to_set(settings: Path, folder: Path) -> list[str]:
    left = f"pytest has its settings in {os.path.relpath(settings)}, which stay as they are."
    if settings.parent != folder:
        return [left]
    value = '["suite.py"]' if settings.suffix == ".toml" else "suite.py"
    return [left, f"To gate in every session, add to them: digline_suites = {value}"]
