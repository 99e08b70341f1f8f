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
    "pytest.ini": "makes pytest gate on the suite",
}


@click.command("init")
@click.pass_obj
def init_command(console: Console) -> None:
    """Write a first suite into this folder. Nothing is overwritten.

    \b
    Example:
      digline init
    """
    folder = Path.cwd()
    written, settings = write_scaffold(folder)
    for name in written:
        console.out(f"wrote {name:<10}  {_PURPOSES[name]}")
    gate = "pytest"
    if settings:
        gate += " --digline-suite suite.py"
        console.block(_how_to_set(settings, folder))
        if settings.parent != folder:
            gate += " --digline-root ."
    if find_spec("pytest") is None:
        console.block(["The last command below needs pytest, which is not installed here yet."])
    console.block(["Next, run the suite, approve that run as the baseline, and gate on it:"])
    console.block(
        ["digline run --suite suite.py", "digline promote --suite suite.py --run latest", gate],
        indent="  ",
    )


def _how_to_set(settings: Path, folder: Path) -> list[str]:
    left = f"pytest has its settings in {os.path.relpath(settings)}, which is left as it is."
    if settings.parent != folder:
        return [left]
    value = '["suite.py"]' if settings.suffix == ".toml" else "suite.py"
    return [left, f"To gate in every session, add to them: digline_suites = {value}"]
