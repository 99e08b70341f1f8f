"""Executing a suite's file, and importing the files beside it, always from their source."""

import os
import sys
from importlib import machinery
from pathlib import Path
from types import CodeType, FrameType, ModuleType

from digline.errors import UsageError
from digline.host.user_code import is_users, user_code
from digline.textfile import read_text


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
