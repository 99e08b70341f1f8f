"""Leaving no `.pyc` of the user's code behind.

Python trusts a `.pyc` while its source keeps its size and the second of its last change, so one
written now could hide a quick edit from the next run. `sys.dont_write_bytecode` would also stop
digline and the libraries from being cached, and slow every command down.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import machinery
from typing import TYPE_CHECKING

import digline
from digline.host.user_code import is_installed

if TYPE_CHECKING:
    from _typeshed.importlib import PathEntryFinderProtocol

_LIBRARIES = (os.path.dirname(os.__file__), os.path.dirname(digline.__path__[0]))


class _ReadOnlyLoader(machinery.SourceFileLoader):
    def set_data(self, path: str, data: object, *, _mode: int = 0) -> None:
        pass


_read_only_finder = machinery.FileFinder.path_hook(
    (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
    (_ReadOnlyLoader, machinery.SOURCE_SUFFIXES),
    (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
)


@contextmanager
def no_bytecode_for_users() -> Iterator[None]:
    """Write no bytecode into the user's folders for what the block imports."""
    for folder, finder in list(sys.path_importer_cache.items()):
        if type(finder) is machinery.FileFinder and _is_users(folder):
            del sys.path_importer_cache[folder]
    sys.path_hooks.insert(0, _find_in)
    try:
        yield
    finally:
        sys.path_hooks.remove(_find_in)


def _find_in(folder: str) -> "PathEntryFinderProtocol":
    if not _is_users(folder):
        raise ImportError(folder)
    return _read_only_finder(folder)


def _is_users(folder: str) -> bool:
    return not (is_installed(folder) or folder.startswith(_LIBRARIES))
