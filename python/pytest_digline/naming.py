"""Which suites a session names, by flag or in its ini file."""

import os
from pathlib import Path
from typing import NamedTuple

import pytest

from digline.errors import UsageError
from digline.host.spec import Spec
from digline.text import from_system, visible


class Named(NamedTuple):
    """A suite that is not loaded yet.

    `source` is an absolute path or a module's name, and `suffix` is `:attribute` if that was
    written. `label` begins the node id of each row.
    """

    source: Path | str
    suffix: str
    label: str

    @property
    def spec(self) -> str:
        """As `--suite` would take it in the working directory."""
        source, here = self.source, Path.cwd()
        if isinstance(source, Path) and source.suffix and source.is_relative_to(here):
            source = source.relative_to(here)
        return f"{source}{self.suffix}"


def named_suites(config: pytest.Config, specs: list[str]) -> list[Named]:
    """Refuses two specs of one suite. Loads nothing."""
    suites = []
    seen: dict[tuple[Path | str, str], str] = {}
    for text in specs:
        spec = Spec(text)
        suffix = text.removeprefix(spec.source)
        if spec.path:
            path = Path(os.path.abspath(config.invocation_params.dir / spec.path))
            label = from_system(relative(path, config.rootpath)) + suffix
            suites.append(Named(path, suffix, visible(label)))
        else:
            suites.append(Named(spec.source, suffix, visible(text)))
        identity = path.resolve() if spec.path else spec.source, spec.attribute
        if identity in seen:
            raise UsageError(f"{seen[identity]} and {text} are the same suite: name it once")
        seen[identity] = text
    return suites


def relative(path: Path, root: Path) -> str:
    """With `/` on every system. A path on another drive stays absolute."""
    same_drive = path.drive.lower() == root.drive.lower()
    return Path(os.path.relpath(path, root) if same_drive else path).as_posix()
