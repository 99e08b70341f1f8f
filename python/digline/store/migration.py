"""Rewriting a suite's documents in a newer schema."""

import os
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from digline import _native
from digline.errors import DocumentRefusedError
from digline.store.atomic import replacing
from digline.store.layout import Layout
from digline.store.lock import write_lock
from digline.store.reader import DocumentFile, suite_schema


class Migrated(NamedTuple):
    """A file, and the schema that it had or why it was left. With neither, it was current."""

    path: Path
    schema: int | None = None
    refusal: str = ""


def migrate_suite(
    store: Layout, tenant: str, suite: str, *, dry_run: bool, to: int | None = None
) -> Iterator[Migrated]:
    """The runs, those that stopped early, the trials, and the baseline. A refusal stops no other.

    Those older than the schema `to` are raised to it. Without one, only those older than schema 21
    are, to the suite's. It holds the write lock, so that it undoes no promotion or deletion.
    """
    folder, baseline = store.suite_dir(tenant, suite), store.baseline_path(tenant, suite)
    has_baseline = os.path.lexists(baseline)
    if has_baseline and not dry_run:
        store.inside(folder).mkdir(parents=True, exist_ok=True)  # a fresh clone lacks the lock's
    with nullcontext() if dry_run else write_lock(store, tenant, suite):
        folders = folder, store.stopped_dir(tenant, suite), store.trials_dir(tenant, suite)
        paths = [f / name for f in folders for name in store.names_in(f) if name.endswith(".json")]
        files = [DocumentFile(path, tenant, suite, path.stem) for path in paths]
        if has_baseline:
            files.append(DocumentFile(baseline, tenant, suite, None))
        schemas = to or _native.SCHEMA, to or suite_schema(store, tenant, suite)
        for file in files:
            yield _migrate(store, file, schemas, dry_run)


def _migrate(
    store: Layout, file: DocumentFile, schemas: tuple[int, int], dry_run: bool
) -> Migrated:
    if obstacle := file.obstacle(store):
        return Migrated(file.path, refusal=str(obstacle))
    try:
        upgraded = _native.migrate(file.path, *schemas)
    except (DocumentRefusedError, OSError) as fault:
        return Migrated(file.path, refusal=str(file.refusal(fault)))
    if upgraded is None:
        return Migrated(file.path)
    schema, data = upgraded
    if not dry_run:
        try:
            with replacing(file.path.resolve()) as out:  # a link stays a link
                out.write(data)
        except OSError as fault:
            return Migrated(file.path, refusal=f"cannot write: {fault}")
    return Migrated(file.path, schema)
