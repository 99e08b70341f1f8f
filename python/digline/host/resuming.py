"""Unfinished runs: finding the one to resume, and telling the person how to."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TypeAlias

from digline.errors import UsageError
from digline.host.keys import LATEST
from digline.host.measuring import Echo
from digline.host.project import Project, command_line
from digline.run.limits import RunStopped
from digline.store.journal import Journal, JournalBusyError
from digline.store.layout import RunRef
from digline.store.pending import Pending, journals
from digline.store.turns import turn
from digline.text import counted

Flags: TypeAlias = Mapping[str, object]
"""The flags that a resume should repeat, with None for one that was not given."""


def to_resume(project: Project, key: str | None, flags: Flags, echo: Echo) -> Pending | None:
    """The journal that `--resume` names. Without the flag each one is only mentioned."""
    usable = {}
    for pending in _unfinished(project, echo):
        if pending.refusal:
            delete = command_line(*project, "delete", "--run", pending.key)
            echo(
                f"note: the journal of run {pending.key} is unusable: {pending.refusal}. "
                f"To remove it: `{delete}`"
            )
            continue
        usable[pending.key] = pending
        if key is None:
            echo(
                f"note: run {pending.key} is unfinished, with {counted(len(pending.cases), 'case')}"
                f" journalled; its process {pending.state()}. "
                f"To finish it: `{_command(project, pending.key, flags)}`"
            )
    if key is None:
        return None
    key = max(usable, default=LATEST) if key == LATEST else key
    if key not in usable:
        which = "" if key == LATEST else f" {key}"
        others = f"these can be resumed: {', '.join(usable)}" if usable else "leave out --resume"
        raise UsageError(f"there is no unfinished run{which} to resume: {others}")
    return usable[key]


@contextmanager
def way_back(project: Project, key: str, flags: Flags, echo: Echo) -> Iterator[None]:
    """Say how to go on, if the block ends early and leaves a journal."""
    try:
        yield
    except JournalBusyError:
        raise
    except RunStopped as stop:
        command = _command(project, key, {**flags, "--max-cost": None})
        echo(f"digline: {stop}. To go on, with a higher --max-cost or with none: `{command}`")
        raise
    except BaseException:
        journal = Journal(project.store, RunRef(project.suite.tenant, project.suite.name, key))
        if journal.is_finished():
            echo(f"digline: the run is stored, as {key}")
        elif journal.legs():
            command = _command(project, key, flags)
            echo(f"digline: the run is unfinished. Its finished cases are kept: `{command}`")
        raise


def _unfinished(project: Project, echo: Echo) -> Iterator[Pending]:
    """Each journal that is still needed. It holds the turn, so that none goes while it is read."""
    store, tenant, suite = project.store, project.suite.tenant, project.suite.name
    if not store.journal_dir(tenant, suite).is_dir():
        return
    with turn(store, tenant, suite):
        found, strays = journals(store, tenant, suite)
        for path in strays:
            echo(f"note: {path} is not named like a journal, and so is unusable: remove it")
        for journal in found:
            if journal.legs() and not journal.is_finished():
                yield Pending(journal)
            elif journal.remove():
                echo(f"note: removed the journal of run {journal.key}, which had been written")


def _command(project: Project, key: str, flags: Flags) -> str:
    words = [str(word) for pair in flags.items() if pair[1] is not None for word in pair]
    return command_line(*project, "run", "--resume", key, *words)
