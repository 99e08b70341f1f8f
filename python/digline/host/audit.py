"""Recording which of the project's files a suite reads, with an audit hook (PEP 578)."""

import os
import re
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, Literal, NamedTuple, Self

from digline.core.provenance import MISSING, CaseDigests
from digline.errors import is_installed
from digline.host.sources import STANDARD_LIBRARY, SourceTree, never_imported

CHANGED = "changed"
"""In place of the digest of a file that was edited while the run worked. It matches none."""

HTTP = "the target is behind a URL"

_WRITING = os.O_WRONLY | os.O_TRUNC | os.O_APPEND | os.O_EXCL
# Whatever these read or list is not for the application: tracebacks, imports, entry points.
_TOOLING = (
    *("linecache", "importlib.metadata", "importlib_metadata", "pkg_resources", "_pytest."),
    *("digline.host.loader.imports", "digline.host.sources"),
)
# These run the code in their working directory without being told a file.
_RUNNERS = re.compile(
    r"(python[\d.]*|py|uvx?|poetry|pipenv|hatch|pdm|make|just|node|npm|npx|pnpm|yarn|bun|deno"
    r"|cargo|go|java|mvn|gradle|dotnet|bundle|docker)(\.exe)?"
)
_TEST_MODULE = re.compile(r"test_.*\.py|.*_test\.py|conftest\.py")


class Access(NamedTuple):
    """Something that the process did with a file. Journals and Dask workers pass these on."""

    kind: Literal["module", "read", "listed", "written", "read_cases", "cases", "unseen", "tracked"]
    key: str
    value: Any = None


class Recorder:
    """Collects the `accesses` that any thread makes while it is entered, each once."""

    def __init__(self, tree: SourceTree, accesses: Iterable[Access] = ()) -> None:
        self.tree = tree
        self.accesses: list[Access] = []
        self.unseen = ""
        """Why the application's code is out of sight, if it is."""
        self.case_digests: CaseDigests | None = None
        """Of the loaded suite's cases, from before a run in this process could change them."""
        self._values: dict[tuple[str, str], Any] = {}
        self._signatures: dict[str, object] = {}
        self._maybe_written: dict[str, object] = {}
        self._reported = 0
        self._started = time.time_ns()
        self.extend(accesses)

    def __enter__(self) -> Self:
        _install_hook()
        _active.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _active.remove(self)

    def copy(self) -> "Recorder":
        """A recorder for one run of the suite that this one saw being loaded."""
        copy = Recorder(self.tree, (one for one in self.accesses if one.kind != "read_cases"))
        copy._maybe_written = dict(self._maybe_written)
        return copy

    def extend(self, accesses: Iterable[Iterable[Any]]) -> None:
        for access in accesses:
            self.add(Access(*access))

    def add(self, access: Access) -> bool:
        """Whether it is news. A file that has had two contents is `CHANGED`."""
        kind, key, value = access
        if (kind, key) in self._values:
            if kind not in ("read", "module") or self._values[kind, key] in (value, CHANGED):
                return False
            access = Access(kind, key, CHANGED)
        self._values[kind, key] = access.value
        self.accesses.append(access)
        if kind == "unseen" and self.unseen != HTTP:
            self.unseen = key
        return True

    def of_kind(self, kind: str) -> dict[str, Any]:
        return {key: value for (one, key), value in list(self._values.items()) if one == kind}

    def news(self) -> list[Access]:
        """The accesses since the last call."""
        if self._maybe_written:
            for key, before in list(self._maybe_written.items()):
                if _database_signature(self.tree.path(key)) != before:
                    self.extend(
                        ("written", key + suffix) for suffix in ("", "-wal", "-journal", "-shm")
                    )
                    del self._maybe_written[key]
        news = self.accesses[self._reported :]
        self._reported += len(news)
        return news

    def read_tracked(self) -> None:
        """Take the digests of all that git tracks, once, for code that is out of sight."""
        if ("tracked", "") not in self._values and self.tree.tracked is not None:
            digests, now = self.tree.digests(self.tree.tracked), time.time_ns()
            for key in digests:
                with suppress(OSError):
                    if self._started < os.stat(self.tree.path(key)).st_ctime_ns <= now:
                        digests[key] = CHANGED
            self.add(Access("tracked", "", digests))

    def add_imported_modules(self, suite_file: Path | None = None) -> None:
        """Add the project's modules that were imported while this recorder was not listening."""
        files = {
            key: file
            for name, file in _module_files()
            if name not in ("__main__", "__mp_main__")
            and not is_installed(file)
            and (key := self.tree.key(file))
        }
        seen = self.of_kind("module")
        earlier = {key: file for key, file in files.items() if key not in seen}
        tests = {
            key
            for key, file in earlier.items()
            if (_TEST_MODULE.fullmatch(os.path.basename(file)) or self.tree.path(key) in _test_code)
            and not (suite_file and key == self.tree.key(str(suite_file)))
        }
        tests = never_imported(self.tree, tests, files.keys() - tests | seen.keys())
        for key, file in earlier.items():
            if key in tests:
                continue
            if file not in _by_module:
                self.add(Access("module", key, self.tree.digests([key])[key]))
                if file.endswith(".py"):
                    self.add(Access("unseen", f"{key} was imported before the suite"))
            for (kind, path), (value, is_kept) in list(_by_module.get(file, {}).items()):
                self._inherit(kind, path, value, is_kept)

    def add_installed_copy(self) -> None:
        """Note if the application is imported from site-packages, and not from the project."""
        installed = {
            "/".join(file.split(os.sep)[-1 - file.endswith("__init__.py") :]): name
            for name, file in _module_files()
            if "." not in name
            and is_installed(file)
            and not name.startswith(("digline", "pytest_digline"))
        }
        keys = self.tree.tracked
        if keys is None:
            guesses = (folder + file for file in installed for folder in ("", "src/"))
            keys = frozenset(key for key in guesses if os.path.exists(self.tree.path(key)))
        for key in keys:
            file = "/".join(key.split("/")[-1 - key.endswith("__init__.py") :])
            if file in installed and f"{key.removesuffix(file)}__init__.py" not in keys:
                self.add(Access("unseen", f"{installed[file]} is imported from site-packages"))
                return

    def _inherit(self, kind: Any, path: str, value: Any, is_kept: bool) -> None:
        """What a module read while it was imported is kept as it was then."""
        if kind == "unseen":
            self.add(Access(kind, path))
        elif key := self.tree.folder_key(path) if kind == "listed" else self.tree.key(path):
            if kind == "writable":
                self._maybe_written.setdefault(key, value)
                return
            if kind == "listed":
                value = self.tree.entries(key)
            elif kind == "read" and not is_kept:
                value = self.tree.digests([key])[key]
            self.add(Access(kind, key, value))

    def _note(self, access: Access, path: str, frame: FrameType | None) -> None:
        if self.add(access):
            _credit(access.kind, path, access.value, frame)

    def _read(self, path: str, key: str, frame: FrameType | None) -> None:
        signature = _signature(path)
        if signature is not False and self._signatures.get(key, False) != signature:
            self._signatures[key] = signature
            self._note(Access("read", key, self.tree.digests([key])[key]), path, frame)

    def _may_write(self, path: str, key: str, frame: FrameType) -> None:
        if key not in self._maybe_written:
            self._maybe_written[key] = signature = _database_signature(path)
            _credit("writable", path, signature, frame)

    def on_open(self, frame: FrameType, name: object, mode: str | None, flags: int) -> None:
        if not (path := _absolute(name)) or not (key := self.tree.key(path)):
            return
        if flags & _WRITING or (mode or "r")[0] != "r":
            self._note(Access("written", key), path, frame)
        elif _is_importlib(frame):
            # `pkgutil.get_data` reads through a loader, too.
            self._read(path, key, None if path.endswith(".py") else frame)
        elif ("written", key) not in self._values and not _is_tooling(frame):
            if flags & os.O_RDWR:
                self._may_write(path, key, frame)
            self._read(path, key, frame)

    def on_exec(self, frame: FrameType, code: object) -> None:
        if not (isinstance(code, CodeType) and code.co_name == "<module>"):
            return
        file = os.path.abspath(code.co_filename)
        if (key := self.tree.key(file)) and os.path.isfile(file):
            found = self._values.get(("read", key)) or self.tree.digests([key])[key]
            _by_module[code.co_filename] = {("module", file): (found, True)}
            self.add(Access("module", key, found))

    def on_database(self, frame: FrameType, name: object) -> None:
        """SQLite opens its files itself, so only their changing shows that it wrote."""
        if isinstance(name, str) and name.startswith("file:"):
            from urllib.parse import unquote, urlsplit

            name = "" if "mode=memory" in name else unquote(urlsplit(name).path)
        path = None if name in ("", ":memory:") else _absolute(name)
        if path and (key := self.tree.key(path)) and ("written", key) not in self._values:
            self._may_write(path, key, frame)
            self._read(path, key, frame)
            self._read(f"{path}-wal", f"{key}-wal", frame)

    def on_listing(self, frame: FrameType, name: object) -> None:
        path = _absolute("." if name is None else name)
        key = path and self.tree.folder_key(path)
        if (
            path
            and key
            and ("listed", key) not in self._values
            and not (_is_importlib(frame) or _is_tooling(frame))
        ):
            self._note(Access("listed", key, self.tree.entries(key)), path, frame)

    def on_change(self, frame: FrameType, *arguments: object) -> None:
        for path in filter(None, map(_absolute, arguments)):
            if key := self.tree.key(path):
                self._note(Access("written", key), path, frame)

    def on_mkdir(self, frame: FrameType, name: Any, *_: object) -> None:
        if not os.path.exists(name):
            self.on_change(frame, name)

    def on_cases(self, frame: FrameType, name: object, ids: list[str]) -> None:
        if (path := _absolute(name)) and (key := self.tree.key(path)):
            self._note(Access("read_cases", key, ids), path, frame)

    def on_command(self, frame: FrameType, command: Any, folder: object = None) -> None:
        parts = [command] if isinstance(command, str | bytes | os.PathLike) else command
        words = [
            word
            for part in parts
            for word in re.split(r"[\s=;&|<>'\"]+", os.fsdecode(part))
            if word
        ]
        cwd = _absolute("." if folder is None else folder) or ""
        if not words or (program := os.path.basename(words[0])) in ("git", "git.exe"):
            return
        paths = [os.path.normpath(os.path.join(cwd, word)) for word in words]
        names_a_file = any(os.path.exists(path) and self.tree.key(path) for path in paths)
        is_a_runner = any(_RUNNERS.fullmatch(os.path.basename(word)) for word in words)
        is_a_script = sys.prefix != sys.base_prefix and os.path.exists(
            os.path.join(os.path.dirname(sys.executable), program)
        )
        works_there = folder is not None or is_a_runner or is_a_script
        if names_a_file or (works_there and self.tree.folder_key(cwd)):
            self.on_unseen(frame, "a subprocess works on the project's files")

    def on_unseen(self, frame: FrameType, reason: str) -> None:
        self._note(Access("unseen", reason), reason, frame)


class ImportRecorder(Recorder):
    """Only credits modules with their accesses, while pytest imports the application for its tests.

    It remembers none, since every module that reads a file depends on it, and not just the first.
    `test_patterns` are pytest's `python_files`.
    """

    def __init__(self, tree: SourceTree, test_patterns: Iterable[str]) -> None:
        super().__init__(tree)
        # `*.py` would take the whole application for tests.
        self._test_patterns = [one for one in test_patterns if not fnmatch("app.py", one)]

    def add(self, access: Access) -> bool:
        self._signatures.clear()
        self._maybe_written.clear()
        *folders, name = access.key.split("/")
        if access.kind == "module" and (
            {"test", "tests"}.intersection(folders)
            or any(fnmatch(name, pattern) for pattern in self._test_patterns)
        ):
            _test_code.add(self.tree.path(access.key))
        return True


_active: list[Recorder] = []
_test_code: set[str] = set()
"""The paths of the test modules and their helpers that an `ImportRecorder` saw."""
_by_module: dict[str, dict[tuple[str, str], tuple[Any, bool]]] = {}
"""For the file of each module that was imported under a recorder, the accesses that it made."""

_HANDLERS: dict[str, Callable[..., None]] = {
    "open": Recorder.on_open,
    "exec": Recorder.on_exec,
    "sqlite3.connect": Recorder.on_database,
    "os.listdir": Recorder.on_listing,
    "os.scandir": Recorder.on_listing,
    "os.mkdir": Recorder.on_mkdir,
    "os.remove": Recorder.on_change,
    "os.rename": Recorder.on_change,
    "os.system": Recorder.on_command,
    "os.posix_spawn": lambda self, frame, _, words, __: self.on_command(frame, words),
    "subprocess.Popen": lambda self, frame, _, words, cwd, __: self.on_command(frame, words, cwd),
    "os.fork": lambda self, frame: self.on_unseen(frame, "the application forks"),
    "digline.read_cases": Recorder.on_cases,
    "digline.http_request": lambda self, frame: self.on_unseen(frame, HTTP),
}


@cache
def _install_hook() -> None:
    """A hook cannot be removed, so only a process that may run a suite installs one."""
    handlers, here = _HANDLERS, threading.local()

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in handlers and _active and not getattr(here, "is_busy", False):
            here.is_busy = True
            try:
                for recorder in set(_active):
                    # The call itself will raise for an argument that is no path.
                    with suppress(OSError, TypeError, ValueError):
                        handlers[event](recorder, sys._getframe(1), *arguments)
            finally:
                here.is_busy = False

    sys.addaudithook(hook)


def _credit(kind: str, path: str, value: Any, frame: FrameType | None) -> None:
    """Credit an access to the modules on the stack, which may outlast the suite."""
    while frame:
        if (credited := _by_module.get(frame.f_code.co_filename)) is not None:
            is_importing = frame.f_code.co_name == "<module>"
            if is_importing or not credited.get((kind, path), (None, False))[1]:
                credited[kind, path] = value, is_importing
        frame = frame.f_back


def _absolute(name: Any) -> str | None:
    return None if name is None or isinstance(name, int) else os.path.abspath(os.fsdecode(name))


def _signature(path: str) -> object:
    """What changes when a file does. False for what is no regular file."""
    try:
        status = os.stat(path)
    except OSError:
        return MISSING
    return stat.S_ISREG(status.st_mode) and (status.st_size, status.st_mtime_ns, status.st_ino)


def _database_signature(path: str) -> object:
    logs = (path + suffix for suffix in ("-wal", "-journal"))
    return _signature(path), [
        _signature(log) for log in logs if os.path.isfile(log) and os.path.getsize(log)
    ]


def _is_importlib(frame: FrameType) -> bool:
    return "importlib._bootstrap" in frame.f_code.co_filename


def _is_tooling(frame: FrameType | None) -> bool:
    """Whether the caller, or the standard library on its behalf, is in `_TOOLING`."""
    while frame:
        if str(frame.f_globals.get("__name__")).startswith(_TOOLING):
            return True
        file = frame.f_code.co_filename
        if not file.startswith((STANDARD_LIBRARY, "<frozen")) or is_installed(file):
            return False
        frame = frame.f_back
    return False


def _module_files() -> Iterator[tuple[str, str]]:
    for name, module in sys.modules.copy().items():
        # Not `getattr`, which would make a lazy module load.
        with suppress(AttributeError):
            file = object.__getattribute__(module, "__dict__").get("__file__")
            if isinstance(file, str) and os.path.isabs(file):
                yield name, file
