"""The import hook: the user's modules are always read from source, and leave no `.pyc`.

Python trusts a `.pyc` while its source keeps its size and the second of its last change, so one
written now could hide a quick edit from the next run. `sys.dont_write_bytecode` would also stop
digline and the libraries from being cached, and slow every command down.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import machinery
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import TYPE_CHECKING

import digline
from digline.errors import UsageError
from digline.host.loader.user_code import is_installed, is_users, user_code
from digline.textfile import read_text

if TYPE_CHECKING:
    from _typeshed.importlib import PathEntryFinderProtocol


class _SourceOnlyLoader(machinery.SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        data = self.get_data(self.path)
        # Given UTF-16, Python complains of null bytes, and names no file.
        source = read_text(Path(self.path), UsageError) if b"\0" in data else data
        return compile(source, self.path, "exec", dont_inherit=True)


class _SiblingFinder(machinery.FileFinder):
    """Finds the modules in one folder, and takes over the folders of the packages it finds."""

    def __init__(self, folder: str) -> None:
        super().__init__(
            folder,
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (_SourceOnlyLoader, machinery.SOURCE_SUFFIXES),
        )

    def find_spec(
        self, fullname: str, target: ModuleType | None = None
    ) -> machinery.ModuleSpec | None:
        spec = super().find_spec(fullname, target)
        # A `csv.py` beside the suite is for the user's imports, not for digline's or a library's.
        if spec is None or (fullname in sys.stdlib_module_names and not _user_is_importing()):
            return None
        _found.add(fullname)
        for folder in spec.submodule_search_locations or ():
            sys.path_importer_cache[folder] = _SiblingFinder(folder)
        return spec


def _user_is_importing() -> bool:
    frame: FrameType | None = sys._getframe(2)
    while frame and "importlib" in frame.f_code.co_filename:
        frame = frame.f_back
    return frame is not None and is_users(frame)


# What the suite loaded last has added to the interpreter.
_executed: dict[Path, ModuleType] = {}
_found: set[str] = set()
_path_entries: list[str] = []


def execute_file(path: Path) -> ModuleType:
    """The module of the Python file at `path`, which is executed once until `forget_files`."""
    file = path.resolve()
    if file in _executed:
        return _executed[file]
    text = read_text(path, UsageError)
    name = f"_digline_suite_{file.stem}"
    while name in sys.modules:
        name += "_"
    module = sys.modules[name] = ModuleType(name)
    module.__file__, module.__loader__ = str(file), _SourceOnlyLoader(name, str(file))
    module.__package__ = ""
    _found.add(name)
    folder = str(file.parent)
    sys.path_importer_cache[folder] = _SiblingFinder(folder)
    if folder not in sys.path:
        sys.path.insert(0, folder)
        _path_entries.append(folder)
    with user_code(f"cannot load {path}"):
        exec(compile(text, file, "exec", dont_inherit=True), vars(module))
    _executed[file] = module
    return module


def forget_files() -> None:
    """Undo `execute_file`, so that the next suite finds its own siblings, as they are now."""
    for name in _found:
        loader = getattr(sys.modules.get(name), "__loader__", None)
        if isinstance(loader, _SourceOnlyLoader | machinery.NamespaceLoader):
            del sys.modules[name]
    for folder, finder in list(sys.path_importer_cache.items()):
        if isinstance(finder, _SiblingFinder):
            del sys.path_importer_cache[folder]
    sys.path[:] = [entry for entry in sys.path if entry not in _path_entries]
    _executed.clear()
    _found.clear()
    _path_entries.clear()


def imported_siblings(path: Path) -> tuple[str, ...]:
    """The modules beside `path` that an import would not read, because their names are taken."""
    folder = path.resolve().parent
    if not folder.is_dir():
        return ()
    return tuple(
        sorted(
            {
                name
                for entry in os.listdir(folder)
                if (name := entry.removesuffix(".py")) in sys.modules
                and (name != entry or (folder / entry / "__init__.py").is_file())
            }
        )
    )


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
