"""Removing a run, with its journal and every replay that carries its answers."""

import json
import os
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from digline import _native
from digline.errors import Command, Refusal
from digline.store.atomic import naming, sync_folder, temporary_files_in
from digline.store.documents import FileResultStore
from digline.store.journal import Journal
from digline.store.layout import Layout, RunRef
from digline.store.lock import write_lock
from digline.store.reader import origin_of


class RemovalRefusedError(Refusal):
    """A run must stay, or it is not certain what would go with it."""


class Lineage(NamedTuple):
    """What a file of any schema says of itself, as far as it does."""

    tenant: str | None
    suite: str | None
    key: str | None
    rejudged_from: str | None


class Removed(NamedTuple):
    """A run or a replay that went. `misfiled` is true if its path was not its address."""

    key: str
    document: Path | None
    segments: int
    misfiled: bool = False


class Removal(NamedTuple):
    """`unread` counts the tenant's files that could not be read, and so may be replays still."""

    run: Removed
    replays: list[Removed]
    unread: int


def remove_run(store: FileResultStore, ref: RunRef) -> Removal:
    """Everything is checked first, so a refusal removes nothing.

    The run goes last: after a crash, the same command still finds what descends from it.
    """
    path = store.run_path(ref)
    _remove_temporary_files(store, ref.tenant)
    with write_lock(store, ref.tenant, ref.suite):
        baseline = store.read_baseline(ref.tenant, ref.suite)
        if baseline and ref.key in (baseline.key, origin_of(baseline).run):
            raise RemovalRefusedError(
                f"{ref.key} is the baseline's run. First promote another in its place, as with ",
                Command("promote", "--run", "latest", "--replacing", baseline.key),
            )
        stored = os.path.lexists(path)
        if stored:
            _check_filed(store, ref, path)
        lineages, unread = _survey(store, ref.tenant, but=path)
        planned = [Removed(ref.key, path if stored else None, 0), *_replays(ref, lineages)]
        planned += _unfinished_replays(store, ref, {run.key for run in planned})
        journals = [_journal(store, ref, run) for run in planned]
        for journal in journals:
            if journal and journal.is_live():
                raise journal.busy()
        gone = [_remove(*step) for step in reversed(list(zip(planned, journals, strict=True)))]
    return Removal(gone.pop(), gone, unread)


def _remove_temporary_files(store: Layout, tenant: str) -> None:
    """One may be of a replay, and cut off before it says so. Taking the write lock removes it."""
    for folder in _suite_dirs(store, tenant):
        if temporary_files_in(folder):
            with write_lock(store, tenant, folder.name):
                pass


def _suite_dirs(store: Layout, tenant: str) -> list[Path]:
    runs = store.runs_dir(tenant)
    return [runs / name for name in store.names_in(runs) if (runs / name).is_dir()]


def _check_filed(store: Layout, ref: RunRef, path: Path) -> None:
    """A file that is no JSON object may go, since it was named. Another run's may not."""
    if not store.inside(path).is_file():
        raise RemovalRefusedError(f"{path} is not a regular file: remove it by hand")
    [found] = _native.read_lineages([path])
    if isinstance(found, OSError):
        raise OSError(f"cannot read {path}: {found}")
    if isinstance(found, str) and (stated := Lineage(**json.loads(found))[:3]) != ref:
        address = "/".join(part or "?" for part in stated)
        held = f"the run {address}" if any(stated) else "no run"
        raise RemovalRefusedError(
            f"{path} holds {held}, so it is not the one that was named. "
            "Move it to its own place, or remove it by hand"
        )


def _survey(store: Layout, tenant: str, *, but: Path) -> tuple[dict[Path, Lineage], int]:
    """The tenant's run files in all of its suites, and the number that cannot be read."""
    folders = _suite_dirs(store, tenant)
    paths = [folder / name for folder in folders for name in store.names_in(folder)]
    paths = [path for path in paths if path.suffix == ".json" and path != but]
    opened = [path for path in paths if _may_open(store, path)]
    found = zip(opened, _native.read_lineages(opened), strict=True)
    lineages = {path: Lineage(**json.loads(text)) for path, text in found if isinstance(text, str)}
    return lineages, len(paths) - len(lineages)


def _may_open(store: Layout, path: Path) -> bool:
    try:
        return store.inside(path).is_file()
    except Refusal:
        return False


def _replays(ref: RunRef, lineages: dict[Path, Lineage]) -> list[Removed]:
    """Those that descend from the run, each after its source."""
    children = defaultdict(list)
    for path, lineage in lineages.items():
        children[lineage.rejudged_from].append((path, lineage))
    replays, sources = [], [ref.key]
    for source in sources:
        for path, lineage in children.pop(source, ()):
            if lineage.key is None:
                raise RemovalRefusedError(
                    f"{path} replays {source} but has no key, so its own replays cannot be found. "
                    "Remove it by hand, then ",
                    Command("delete", "--run", ref.key),
                )
            misfiled = lineage[:3] != (ref.tenant, path.parent.name, path.stem)
            replays.append(Removed(lineage.key, path, 0, misfiled))
            sources.append(lineage.key)
    return replays


def _unfinished_replays(store: FileResultStore, ref: RunRef, keys: set[str]) -> list[Removed]:
    pending = store.pending(ref.tenant, ref.suite)
    return [
        Removed(one.key, None, 0)
        for one in pending
        if one.rejudged_from in keys and one.key not in keys
    ]


def _journal(store: Layout, ref: RunRef, run: Removed) -> Journal | None:
    """A misfiled replay's address is in doubt, and a journal there could be another run's."""
    suite = run.document.parent.name if run.document and run.key != ref.key else ref.suite
    return None if run.misfiled else Journal(store, RunRef(ref.tenant, suite, run.key))


def _remove(run: Removed, journal: Journal | None) -> Removed:
    segments = journal.remove() if journal else 0
    if run.document:
        run.document.unlink(missing_ok=True)
        with naming(run.document, "it is removed, but a power cut could undo that"):
            sync_folder(run.document.parent)
    return run._replace(segments=segments)
