"""Executing a suite's file, and the files beside it, from their source.

Python trusts a `.pyc` while the source keeps its size and the second of its last change, so a quick
edit could go untested. For these files no bytecode is read or written.
"""

import os
import sys
from importlib import machinery
from pathlib import Path
from types import CodeType, ModuleType

from digline.errors import UsageError
from digline.host.user_code import user_code
from digline.textfile import read_text


class _SourceOnlyLoader(machinery.SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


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
        if spec:
            _found.add(fullname)
            for folder in spec.submodule_search_locations or ():
                sys.path_importer_cache[folder] = _SiblingFinder(folder)
        return spec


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
    module = ModuleType(f"_digline_suite_{file.stem}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = _executed[file] = module
    folder = str(file.parent)
    sys.path_importer_cache[folder] = _SiblingFinder(folder)
    if folder not in sys.path:
        sys.path.insert(0, folder)
        _path_entries.append(folder)
    with user_code(f"cannot load {path}"):
        exec(compile(text, file, "exec", dont_inherit=True), vars(module))
    return module


def forget_files() -> None:
    """Undo `execute_file`, so that the next suite finds its own siblings, as they are now."""
    for module in _executed.values():
        sys.modules.pop(module.__name__, None)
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
