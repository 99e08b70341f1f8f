"""File locks, and the write lock that guards a suite's files."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from digline.store.atomic import remove_temporary_file, temporary_files_in
from digline.store.layout import Layout


def locked(path: Path, timeout: float = -1) -> AbstractContextManager[object]:
    """Wait for the lock at `path`. The system frees it when its holder dies.

    With a `timeout` of 0 seconds or more, entering raises `TimeoutError` once it has passed.
    """
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path, timeout)


@contextmanager
def write_lock(store: Layout, tenant: str, suite: str) -> Iterator[None]:
    """Wait for the suite's other writers, and remove the temporary files of any that was killed."""
    folder = store.inside(store.suite_dir(tenant, suite))
    if not folder.is_dir():  # then there is no run, and a refusal should create nothing
        yield
        return
    with locked(folder / ".turn.lock"):
        committed = (store.baseline_path(tenant, suite), store.register_path(tenant, suite))
        left = temporary_files_in(folder) + temporary_files_in(folder / ".pending")
        trials = store.trials_dir(tenant, suite)
        left += temporary_files_in(trials) + temporary_files_in(trials / ".pending")
        left += temporary_files_in(store.stopped_dir(tenant, suite))
        for path in committed:
            left += temporary_files_in(path.parent, path.name)
        for temporary in left:
            store.inside(temporary.parent)
            remove_temporary_file(temporary)
        yield
