"""Atomic writes: a crash leaves the old file or the new one."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import BinaryIO

_CONTENT = "draft"


@contextmanager
def replacing(
    path: Path, mode: int = 0o666, *, outcome: str = "", temporary_name: str = ""
) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path`, whole and durably, if the block ends well.

    A new file has `mode` less the umask. One that is replaced keeps its own. Until then it is a
    temporary file, in a hidden folder that tells git to ignore it, since a kill leaves it behind.
    `outcome` goes in the error of a failure that leaves `path` as it was.
    """
    folder = path.with_name(f".{temporary_name or path.name}.{os.urandom(6).hex()}.tmp")
    temporary = folder / _CONTENT
    with naming(path, outcome):
        try:
            folder.mkdir()
            (folder / ".gitignore").write_bytes(b"*")
            with open(
                temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)
            ) as file:
                with suppress(FileNotFoundError):
                    os.chmod(temporary, stat.S_IMODE(path.stat().st_mode))
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(temporary, path)
        finally:
            with suppress(OSError):
                remove_temporary_file(folder)
    with naming(path, "it is written, but a power cut could undo that"):
        sync_folder(path.parent)


def temporary_files_in(folder: Path, name: str = "*") -> list[Path]:
    """The temporary files for the files called `name`, be their writers at work or killed."""
    return list(folder.glob(f".{name}.{'?' * 12}.tmp"))


def remove_temporary_file(folder: Path) -> None:
    if folder.is_symlink() or folder.is_file():  # not ours to look into
        folder.unlink()
        return
    (folder / _CONTENT).unlink(missing_ok=True)  # first, so that git never sees it
    for other in folder.iterdir():
        other.unlink()
    folder.rmdir()


def write_all(file: FileIO, data: bytes) -> None:
    """One write, unless the disk fills: it then takes a part, and only afterwards says why."""
    while data:
        data = data[file.write(data) :]


class naming:
    """Put `path` in the block's `OSError`. That of a write or a sync names no file by itself."""

    def __init__(self, path: Path, outcome: str = "") -> None:
        self._path, self._outcome = path, outcome

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, OSError):
            cause = f"{error.strerror}; {self._outcome}" if self._outcome else error.strerror
            raise OSError(error.errno, cause, str(self._path)) from error


def sync_folder(folder: Path) -> None:
    """Make the names in `folder` survive a power cut. Windows cannot open a folder for this."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
