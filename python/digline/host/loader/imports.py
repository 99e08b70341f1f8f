"""Importing the user's code: the import hook, and changes to `sys.modules` and `sys.path`.

While a suite is loaded, the user's modules are compiled from source, and no `.pyc` of theirs is
read or written. Python trusts a `.pyc` while its source keeps its size and the second of its last
change, which can hide an edit. `sys.dont_write_bytecode` would still read one, and would stop
digline and the libraries from being cached.

A module may be imported already from other code than the suite would find, as when two services
each have an `app.py`. Such a shadowing module is set aside until the suite is unloaded.
"""

import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, FrameType, ModuleType

from digline.errors import OWN_FOLDERS, Refusal, UsageError, is_installed
from digline.host.loader.user_code import is_users, user_code
from digline.textfile import read_text

_NOT_THE_USERS = (os.path.join(os.path.dirname(os.__file__), ""), *OWN_FOLDERS)
# The process itself runs on these, so they stay whatever lies beside a suite.
_IN_USE = sys.stdlib_module_names | {"click", "pytest", "_pytest"}
_SLACK_SECONDS = 2
_SUITE_PREFIX = "_digline_suite_"


class _SourceLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        data = self.get_data(self.path)
        # Given UTF-16, Python complains of null bytes, and names no file.
        source = read_text(Path(self.path), UsageError) if b"\0" in data else data
        return compile(source, self.path, "exec", dont_inherit=True)


class _Hook:
    """First on `sys.meta_path` while a suite is loaded. It keeps what unloading must undo."""

    def __init__(self) -> None:
        self.executed: dict[Path, ModuleType] = {}
        self.imported: set[str] = set()  # top-level names, as in all the sets of this module
        self.set_aside: dict[str, ModuleType] = {}
        self.added_to_path: list[str] = []
        self.checked_path: list[str] = []  # empty while no suite is loaded
        self._finding: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = self.locate(name, path, target)
        if spec is None or (spec.origin and not _is_users_file(spec.origin)):
            return spec
        # A `csv.py` beside the suite is for the user's imports, not for digline's or a library's.
        if name in sys.stdlib_module_names and not _user_is_importing():
            return PathFinder.find_spec(name, [e for e in sys.path if not _is_users_file(e)])
        if spec.origin and type(spec.loader) is SourceFileLoader:
            spec.loader = _SourceLoader(name, spec.origin)
        if path is None:
            self.imported.add(name)
        return spec

    def locate(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """What the other finders find. One of them may ask this one in turn."""
        if name in self._finding:
            return None
        self._finding.add(name)
        try:
            for finder in sys.meta_path:
                if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                    return spec
            return PathFinder.find_spec(name, _searched_last) if path is None else None
        finally:
            self._finding.remove(name)


_hook = _Hook()
_searched_last: list[str] = []


def _is_users_file(path: str) -> bool:
    """Whether the file, or the folder, is not Python's, digline's or an installed library's."""
    if path in ("built-in", "frozen"):
        return False
    return not (is_installed(path) or os.path.join(path, "").startswith(_NOT_THE_USERS))


def _user_is_importing() -> bool:
    frame: FrameType | None = sys._getframe(2)
    while frame and "importlib" in frame.f_code.co_filename:
        frame = frame.f_back
    return frame is not None and is_users(frame)


def execute_file(path: Path) -> ModuleType:
    """The module of the Python file at `path`, which is executed once until `forget_files`."""
    file = path.resolve()
    if file in _hook.executed:
        return _hook.executed[file]
    text = read_text(path, UsageError)
    name = f"{_SUITE_PREFIX}{file.stem}"
    while name in sys.modules:
        name += "_"
    spec = ModuleSpec(name, _SourceLoader(name, str(file)), origin=str(file))
    spec.has_location = True

    def execute() -> ModuleType:
        module = _hook.executed[file] = sys.modules[name] = ModuleType(name)
        vars(module).update(
            __spec__=spec, __loader__=spec.loader, __file__=spec.origin, __package__=""
        )
        with user_code(f"cannot load {path}"):
            exec(compile(text, file, "exec", dont_inherit=True), vars(module))
        return module

    sys.path.insert(0, str(file.parent))
    _hook.added_to_path.append(str(file.parent))
    try:
        return load(execute)
    except BaseException:
        _hook.executed.pop(file, None)
        sys.modules.pop(name, None)
        raise


def load(execute: Callable[[], ModuleType]) -> ModuleType:
    """Call `execute` under the hook, with no shadowing module in its way."""
    if _hook not in sys.meta_path:
        sys.meta_path.insert(0, _hook)
    for folder in filter(_is_users_file, list(sys.path_importer_cache)):
        del sys.path_importer_cache[folder]  # a finder's list of files may be out of date
    _set_aside_shadowing()
    path, imported = list(sys.path), set(_hook.imported)

    def must_repeat() -> bool:
        """Only once the suite has changed `sys.path` does it show that it got a wrong module."""
        return sys.path != path and _set_aside_shadowing(but=_hook.imported - imported)

    try:
        try:
            module = execute()
        except Refusal:
            if not must_repeat():
                raise
        else:
            if not must_repeat():
                return module
        _remove(_hook.imported - imported)
        sys.path[:] = path
        return execute()
    finally:
        _hook.added_to_path += [e for e in sys.path if e not in path and _is_users_file(e)]
        _hook.checked_path = list(sys.path)


def refuse_shadowing() -> None:
    """Refuse if `sys.path` has changed since loading, so that a module is now a shadowing one."""
    if not _hook.checked_path or sys.path == _hook.checked_path:
        return
    _hook.checked_path = list(sys.path)
    if names := _shadowing() - _hook.imported:
        raise UsageError(
            f"`{min(names)}` was imported before the suite, from another file than sys.path leads "
            "to now, so the wrong code may have answered. Change sys.path at the top of the suite, "
            "not inside the target"
        )


def forget_files() -> None:
    """Undo the loading, so that the next suite, or the user's tests, find their own modules.

    A module outside the suite's folder stays if the same file would be imported again, since not
    every module can be executed twice.
    """
    if not _hook.checked_path:
        return
    for entry in _hook.added_to_path:
        with suppress(ValueError):
            sys.path.remove(entry)
    folders = tuple(os.path.join(file.parent, "") for file in _hook.executed)
    files = {name: found for name, found in _files().items() if name in _hook.imported}
    leaving = {
        name
        for name, members in files.items()
        if any(file.startswith(folders) for file in members.values())
        or _is_found_again(name, members) is not True
    }
    leaving |= _hook.imported & _hook.set_aside.keys()
    _remove(_with_importers(leaving, files))
    _remove({module.__name__ for module in _hook.executed.values()})
    sys.modules.update(_hook.set_aside)
    with suppress(ValueError):
        sys.meta_path.remove(_hook)
    vars(_hook).update(vars(_Hook()))


@contextmanager
def searching_last(entries: Iterable[str]) -> Iterator[None]:
    """Take `entries` off `sys.path`, to be searched only for a module that is nowhere else.

    Whatever suite the block loads is unloaded at its end.
    """
    path = list(sys.path)
    _searched_last[:] = entries
    sys.path[:] = [entry for entry in path if entry not in _searched_last]
    try:
        yield
    finally:
        _searched_last.clear()
        _hook.added_to_path.clear()
        sys.path[:] = path
        forget_files()


def unread_siblings(path: Path, imported_before: Collection[str]) -> tuple[str, ...]:
    """The modules beside the loaded `path` that were imported before it, and so not read afresh."""
    folder = path.resolve().parent
    return tuple(
        sorted(
            {
                name
                for entry in os.listdir(folder)
                if (name := entry.removesuffix(".py")) in imported_before
                and name not in _hook.set_aside
                and (name != entry or (folder / entry / "__init__.py").is_file())
            }
        )
    )


def _files() -> dict[str, dict[str, str]]:
    """For each top-level name that may be set aside, the file of each of its imported modules."""
    files: dict[str, dict[str, str]] = {}
    for name, module in sys.modules.copy().items():
        top = name.partition(".")[0]
        file = _attributes(module).get("__file__")
        if not isinstance(file, str) or top.startswith(("__main__", _SUITE_PREFIX)):
            continue
        if _is_users_file(file) or not (top in _IN_USE or file.startswith(OWN_FOLDERS)):
            files.setdefault(top, {})[name] = file
    # A name that someone has blocked with None, or given a mock, stays so.
    return {top: found for top, found in files.items() if _attributes(sys.modules.get(top))}


def _attributes(module: object) -> dict[str, object]:
    """`vars`, but that would make a lazy module load, and fail on what is no module."""
    is_module = issubclass(type(module), ModuleType)  # cffi's objects fool `isinstance`
    return object.__getattribute__(module, "__dict__") if is_module else {}


def _is_found_again(name: str, members: dict[str, str]) -> bool | None:
    """Whether importing `name` now would lead to the files in `members`. None if to no file."""
    spec = _hook.locate(name)
    if spec is None:
        return None
    if spec.origin or name in members:
        return _is_same(spec.origin, members.get(name) or min(members.values()))
    for member, file in members.items():  # of a namespace package, which may have many folders
        depth = member.count(".") + (Path(file).stem == "__init__")
        there = (Path(f, *Path(file).parts[-depth:]) for f in spec.submodule_search_locations or ())
        if not _is_same(str(next(filter(Path.exists, there), file)), file):
            return False
    return True


def _is_same(found: str | None, imported: str) -> bool:
    if found is None:
        return False
    if found == imported or not (_is_users_file(found) or _is_users_file(imported)):
        return True
    return os.path.realpath(found) == os.path.realpath(imported)


def _has_stale_bytecode(name: str, file: str) -> bool:
    """Whether Python imported the user's module from a `.pyc` that is not its source's."""
    spec = _attributes(sys.modules.get(name)).get("__spec__")
    if not isinstance(spec, ModuleSpec) or not _is_users_file(file):
        return False
    if type(loader := spec.loader) is not SourceFileLoader or not spec.cached:
        return False
    with suppress(OSError, Refusal, SyntaxError):
        # Unlike the time of modification, that of change cannot be set back.
        if os.stat(file).st_ctime + _SLACK_SECONDS > os.stat(spec.cached).st_mtime:
            return loader.get_code(loader.name) != _SourceLoader(name, file).get_code(name)
    return False


def _shadowing() -> set[str]:
    return {
        name
        for name, members in _files().items()
        if _is_found_again(name, members) is False
        or any(_has_stale_bytecode(*member) for member in members.items())
    }


def _set_aside_shadowing(but: Collection[str] = ()) -> bool:
    """Whether there was any. What imports it goes too, since that holds on to the wrong code."""
    if not (names := _shadowing().difference(but)):
        return False
    for name, module in _remove(_with_importers(names, _files())).items():
        if name.partition(".")[0] not in _hook.imported:
            _hook.set_aside[name] = module
    return True


def _with_importers(names: set[str], files: dict[str, dict[str, str]]) -> set[str]:
    """`names`, and those of `files` whose source imports one of them, directly or not."""
    if not names:
        return names
    imports = {name: _imported_by(members.values()) for name, members in files.items()}
    while more := {name for name in imports.keys() - names if imports[name] & names}:
        names = names | more
    return names


def _imported_by(files: Iterable[str]) -> set[str]:
    """Every word of a line that imports. A word too many only has a module executed again."""
    words: set[str] = set()
    for file in filter(_is_users_file, files):
        with suppress(OSError):
            source = Path(file).read_text("utf-8", "replace").replace("\\\n", " ")
            for line in re.findall(r"(?m)^.*import.*", source):
                words.update(re.findall(r"\w+", line))
    return words


def _remove(names: Collection[str]) -> dict[str, ModuleType]:
    """Take the modules `names` and their submodules out of `sys.modules`."""
    members = [name for name in sys.modules.copy() if name.partition(".")[0] in names]
    return {name: sys.modules.pop(name) for name in members}
