"""`Project`, a loaded suite and its store, and resolving `latest` or a prefix to a run's key."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from digline.core.health import first_few
from digline.core.run import Run
from digline.errors import Command, Part, Refusal, UsageError
from digline.host.loader.python import Loaded, load_suite
from digline.run.suite import Suite
from digline.store.documents import FileResultStore
from digline.store.errors import RunNotFoundError
from digline.text import from_system


def utc_now_iso() -> str:
    """The present time, as documents hold it: `2026-09-15T09:14:22.104553+00:00`."""
    return datetime.now(UTC).isoformat()


LATEST = "latest"
"""In place of a key, it names the run that was stored last."""


class Resolved(NamedTuple):
    """The result of `resolve_key`: the key, and a note of any files that were passed over."""

    key: str
    note: str = ""


def resolve_key(store: FileResultStore, suite: Suite, key: str) -> Resolved:
    """Find the full key of a run, from the start of one or from `latest`.

    No run is opened, so an unreadable newest run is refused by whoever reads it: an older run never
    stands in for it.
    """
    if key != LATEST:
        return Resolved(full_key(key, store.stored_keys(suite.tenant, suite.name)))
    keys, others = store.run_keys(suite.tenant, suite.name)
    note = f"not named like a run, so left out: {first_few(others)}" if others else ""
    if not keys:
        raise RunNotFoundError(
            f"the suite {suite.name!r} of the tenant {suite.tenant!r} has no run in "
            f"{store.suite_dir(suite.tenant, suite.name)}{f' ({note})' if note else ''}. "
            "Make one with ",
            Command("run"),
        )
    return Resolved(store.latest(suite.tenant, suite.name, keys)[0], note)


def full_key(prefix: str, keys: Collection[str]) -> str:
    """The one of `keys` that starts with `prefix`. If none does, `prefix` is left to be refused."""
    # An empty key is a shell variable that was never set.
    found = sorted(key for key in keys if key.startswith(prefix)) if prefix else []
    if len(found) > 1 and prefix not in found:
        raise UsageError(
            f"{len(found)} keys start with {prefix}: {first_few(found)}. Give more of the key"
        )
    return found[0] if found else prefix


def refuse_trial(run: Run) -> None:
    """Refuse a trial where only a run of the whole suite will do."""
    if run.trial:
        raise UsageError(
            f"{run.key} is a trial of some cases, and no run of the suite. Make one with ",
            Command("run", "--changed"),
        )


class Project(NamedTuple):
    """A loaded suite and its store. `open_project` makes one, and the commands take it."""

    store: FileResultStore
    loaded: Loaded

    @property
    def suite(self) -> Suite:
        return self.loaded.suite


def open_project(
    spec: str,
    root: Path,
    *,
    tenant: str | None = None,
    environment: str | None = None,
    to_run: bool = True,
) -> Project:
    """Load the suite at `spec`, with the store in `root`. A script starts here.

    A suite of another `tenant` or `environment` than those given is refused. `spec` and `to_run`
    are as in `load_suite`.
    """
    suite, loaded = load_suite(spec, root=root, to_run=to_run)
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
    return str(_on_project(Project(store, loaded), Command(command, *flags)))


@contextmanager
def completing_commands(project: Project, target: str | None = None) -> Iterator[None]:
    """Add the project's flags to each command in a refusal from the block, so that it can be run.

    The store and the core name a bare command, since they know no `--suite`.
    """

    def complete(part: Part) -> Part:
        return _on_project(project, part, target) if isinstance(part, Command) else part

    try:
        yield
    except Refusal as refusal:
        raise refusal.edited(complete) from refusal


def _on_project(project: Project, command: Command, target: str | None = None) -> Command:
    root = project.store.project_root
    flags = [] if project.loaded.is_declared else ["--suite", project.loaded.spec]
    if flags and root.resolve() != Path.cwd():
        flags += ["--root", str(root)]
    flags += command.flags
    if target is not None and command.name in ("run", "try", "promote"):
        flags += ["--target", target]
    return Command(command.name, *flags)
