"""Writing files so that a crash leaves the old one or the new one, and taking turns to do so."""

import os
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path`, whole and durably, if the block ends well.

    A new file has `mode` less the umask. One that is replaced keeps its own.
    """
    draft = path.with_name(f".{path.name}.{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            with suppress(FileNotFoundError):
                os.chmod(draft, stat.S_IMODE(path.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with suppress(OSError):
            draft.unlink()
    sync_folder(path.parent)


def remove_drafts(path: Path) -> None:
    """Clear away what killed writers of `path` left. Only for whoever holds its lock."""
    for draft in path.parent.glob(f".{path.name}.{'?' * 12}.tmp"):
        draft.unlink(missing_ok=True)


def sync_folder(folder: Path) -> None:
    """Make a new name in `folder` survive a power cut. Windows cannot open a folder for this."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def locked(path: Path, timeout: float = -1) -> AbstractContextManager[object]:
    """Wait for the lock at `path`. The system frees it when its holder dies.

    With a `timeout` of 0 seconds or more, entering raises `TimeoutError` once it has passed.
    """
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path, timeout)
