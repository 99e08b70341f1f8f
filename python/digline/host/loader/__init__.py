"""Loading suites and targets from Python files, modules and TOML."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from digline.run import Case


def read_cases(path: str | os.PathLike[str]) -> "list[Case]":
    """As `digline.run.read_cases`, but a file that does not exist yet, or is empty, gives `[]`."""
    from digline.run.casefile import read_mapped
    from digline.run.casefile.columns import ColumnMap

    return read_mapped(Path(path), ColumnMap(), optional=True)
