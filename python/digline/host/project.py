"""A loaded suite and its store: where every act begins."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from digline.errors import UsageError
from digline.host.loading import Loaded, load_suite
from digline.run.suite import Suite
from digline.store.documents import FileResultStore
from digline.text import from_system


class Project(NamedTuple):
    store: FileResultStore
    loaded: Loaded

    @property
    def suite(self) -> Suite:
        return self.loaded.suite


def open_project(
    spec: str, root: Path, *, tenant: str | None = None, environment: str | None = None
) -> Project:
    """Load the suite at `spec`. `tenant` and `environment` only verify that it is the one meant."""
    suite, loaded = load_suite(spec, root=root)
    for flag, expected, actual in (
        ("--tenant", tenant, suite.tenant),
        ("--env", environment, suite.environment),
    ):
        if expected is not None and from_system(expected) != actual:
            raise UsageError(
                f"{flag} is {expected!r}, but {spec} declares {actual!r}: name another suite, "
                f"or leave {flag} out"
            )
    return Project(FileResultStore(root), loaded)


def command_line(store: FileResultStore, loaded: Loaded, command: str, *flags: str) -> str:
    """A command on this project, for a message to end with."""
    from shlex import join
    from subprocess import list2cmdline

    root = () if store.project_root.resolve() == Path.cwd() else ("--root", str(store.project_root))
    words = ("digline", command, "--suite", loaded.spec, *root, *flags)
    return list2cmdline(words) if os.name == "nt" else join(words)


def completed(message: str, project: Project, target: str | None = None) -> str:
    """`message`, with the project's flags in the command that it ends with, so that it can be run.

    The store and the core name a bare command, since they know no `--suite`.
    """
    bare = re.search(r"`digline (\w+)((?: (?!--suite)[\w.-]+)*)`\Z", message)
    if bare is None:
        return message
    command, flags = bare[1], bare[2].split()
    if target is not None and command in ("run", "promote"):
        flags += ["--target", target]
    return f"{message[: bare.start()]}`{command_line(*project, command, *flags)}`"
