"""`digline init`: a starter suite that runs offline, its cases, and pytest's setting."""

import re
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from digline.errors import UsageError
from digline.store.atomic import replacing

# The files that pytest takes its settings from, in its order, and what makes each one count.
_PYTEST_FILES = {
    "pytest.toml": "",
    ".pytest.toml": "",
    "pytest.ini": "",
    ".pytest.ini": "",
    "pyproject.toml": r"^\s*\[\s*tool\.pytest[\s.\]]|^\s*(tool\.)?pytest\.ini_options\b",
    "tox.ini": r"^\[pytest\]",
    "setup.cfg": r"^\[tool:pytest\]",
}


class Scaffold(NamedTuple):
    """The names of the files `written`, and the file with pytest's settings if there was one."""

    written: list[str]
    pytest_settings: Path | None


def write_scaffold(folder: Path) -> Scaffold:
    """Write the starter files into `folder`, or none of them if one is there already or fails.

    pytest reads one file of settings only, so where it has one no `pytest.ini` is put before it.
    """
    settings = _pytest_settings(folder)
    names = ["suite.py", "cases.csv"] if settings else ["suite.py", "cases.csv", "pytest.ini"]
    for name in names:
        if (folder / name).exists() or (folder / name).is_symlink():
            raise UsageError(
                f"{name} exists already, so nothing was written: move it, or run `digline init` "
                "in another folder"
            )
    try:
        for name in names:
            with replacing(folder / name) as file:
                file.write((files("digline.host") / "starter" / name).read_bytes())
    except BaseException:
        for name in names:
            (folder / name).unlink(missing_ok=True)
        raise
    return Scaffold(names, settings)


def _pytest_settings(folder: Path) -> Path | None:
    for parent in (folder, *folder.parents):
        for name, section in _PYTEST_FILES.items():
            file = parent / name
            if file.is_file() and re.search(section, file.read_text("utf-8-sig", "replace"), re.M):
                return file
    return None
