"""Tracks which of the project's files and modules a suite uses while it loads and runs.

Not sources are pytest's test modules and `conftest.py`, files that the process also wrote,
git-ignored files named as logs or caches, and case files from `read_cases`, whose cases each have a
digest. A listed folder counts by its names, less hidden and git-ignored ones. A module of the
user's from outside the project counts as git-ignored, and no name or digest of such a source
reaches a baseline. A run has the sources of every result that it reuses.
"""

import os
import re
import stat
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, Literal, NamedTuple, Self

from digline.core.provenance import MISSING, CaseDigests
from digline.errors import is_installed
from digline.host import audit
from digline.host.audit import absolute, is_importlib, is_tooling
from digline.host.sources import SourceTree, never_imported

CHANGED = "changed"
"""In place of the digest of a file that was edited while the run worked. It matches none."""

HTTP = "the target is behind a URL"

_WRITING = os.O_WRONLY | os.O_TRUNC | os.O_APPEND | os.O_EXCL
_CASE_FILES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".yaml", ".yml", ".xlsx", ".xlsm")
_SCRIPTS = (".py", ".sh", ".js", ".mjs", ".ts", ".rb")
# Libraries ask whether a prompt is a path, and a prompt must not reach a baseline as a file's name.
_FILE_NAME = re.compile(r"[\w.-]*\.\w{1,12}")
# These open their files in C or Rust, where no audit event is raised.
_NATIVE_READERS = {
    "duckdb": (".duckdb", ".parquet", ".csv"),
    "faiss": (".faiss", ".index"),
    "h5py": (".h5", ".hdf5"),
    "lxml.etree": (".xml", ".xsd", ".xsl", ".xslt"),
    "onnxruntime": (".onnx",),
    "polars": (".parquet", ".arrow", ".csv"),
    "pyarrow": (".parquet", ".arrow", ".feather"),
    "pymupdf": (".pdf",),
}
_TEST_MODULE = re.compile(r"test_.*\.py|.*_test\.py|conftest\.py")


class Access(NamedTuple):
    """Something that the process did with a file. Journals and Dask workers pass these on."""

    kind: Literal[
        "module",
        "read",
        "missing",
        "listed",
        "written",
        "read_cases",
        "cases",
        "data",
        "unseen",
        "tracked",
    ]
    """`data` is a file that could hold cases, read by something other than `read_cases`."""
    key: str
    value: Any = None


class FileTracker:
    """Collects the `accesses` that any thread makes while it is entered, each once."""

    def __init__(self, tree: SourceTree, accesses: Iterable[Access] = ()) -> None:
        self.tree = tree
        self.accesses: list[Access] = []
        self.unseen = ""
        """Why the application's code is out of sight, if it is."""
        self.case_digests: CaseDigests | None = None
        """Of the loaded suite's cases, from before a run in this process could change them."""
        self.of_earlier_runs: list[Access] = []
        """What runs in this process read, which the application may still hold in memory."""
        self._values: dict[tuple[str, str], Any] = {}
        self._signatures: dict[str, object] = {}
        self._maybe_written: dict[str, object] = {}
        self._reported = 0
        self._started = time.time_ns()
        self.extend(accesses)

    def __enter__(self) -> Self:
        audit.listen(self)
        return self

    def __exit__(self, *_: object) -> None:
        audit.listeners.remove(self)

    def copy(self) -> "FileTracker":
        """A tracker for one run of the suite that this one saw being loaded."""
        copy = FileTracker(self.tree, (one for one in self.accesses if one.kind != "read_cases"))
        copy._maybe_written = dict(self._maybe_written)
        return copy

    def extend(self, accesses: Iterable[Iterable[Any]]) -> None:
        for access in accesses:
            self.add(Access(*access))

    def add(self, access: Access) -> bool:
        """Whether it is new. A file that has had two contents is `CHANGED`."""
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

    def drain(self) -> list[Access]:
        """The accesses since the last call."""
        if self._maybe_written:
            for key, before in list(self._maybe_written.items()):
                if _database_signature(self.tree.path(key)) != before:
                    self.extend(
                        ("written", key + suffix) for suffix in ("", "-wal", "-journal", "-shm")
                    )
                    del self._maybe_written[key]
        new = self.accesses[self._reported :]
        self._reported += len(new)
        return new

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
        """Add the project's modules that were imported while this tracker was not listening."""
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
            name.replace(".", "/")
            + ("/__init__.py" if file.endswith("__init__.py") else ".py"): name
            for name, file in _module_files()
            if is_installed(file) and not name.startswith(("digline", "pytest_digline"))
        }
        keys = self.tree.tracked
        if keys is None:
            tops = [file for file, name in installed.items() if "." not in name]
            guesses = (folder + file for file in tops for folder in ("", "src/"))
            keys = frozenset(key for key in guesses if os.path.exists(self.tree.path(key)))
        for key in (key for key in keys if key.endswith(".py")):
            parts = key.split("/")
            for file in installed.keys() & ("/".join(parts[n:]) for n in range(len(parts))):
                if f"{key.removesuffix(file)}__init__.py" not in keys:
                    self.add(Access("unseen", f"{installed[file]} is imported from site-packages"))
                    return

    def add_failed_imports(self) -> None:
        """Add the files whose appearing would make an import succeed, as `local_settings.py`."""
        for name, folder in list(_imports.items()):
            if name not in sys.modules:
                package, _, module = name.rpartition(".")
                folders = getattr(sys.modules.get(package), "__path__", ()) if package else [folder]
                keys = (self.tree.key(os.path.join(one, f"{module}.py")) for one in folders)
                self.extend(("missing", key) for key in keys if key)

    def add_library_reads(self) -> None:
        """Add the tracked files that an imported library could have read unseen."""
        suffixes = tuple(
            s for name, all_ in _NATIVE_READERS.items() if name in sys.modules for s in all_
        )
        keys = (
            [key for key in self.tree.tracked or () if key.endswith(suffixes)] if suffixes else []
        )
        for key, digest in self.tree.digests(keys).items():
            is_same = self._values.get(("read", key), digest) == digest
            self.add(Access("read", key, digest) if is_same else Access("written", key))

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
        module = audit.module_of(frame)
        if ".popen_" in module:  # How `multiprocessing` hands a spawned process its work.
            self._on_unseen(frame, "the application starts processes")
        # `rmtree` opens names inside a descriptor, which this event leaves out.
        if (module, mode) == ("shutil", None):
            return
        if not (path := absolute(name)) or not (key := self.tree.key(path)):
            return
        if flags & _WRITING or (mode or "r")[0] != "r":
            self._note(Access("written", key), path, frame)
        elif is_importlib(frame):
            # `pkgutil.get_data` reads through a loader, too.
            self._read(path, key, None if path.endswith(".py") else frame)
        elif ("written", key) not in self._values and not is_tooling(frame):
            if flags & os.O_RDWR:
                self._may_write(path, key, frame)
            self._read(path, key, frame)
            if key.endswith(_CASE_FILES) and not audit.is_called_from(
                frame, "digline.run.casefile"
            ):
                self._note(Access("data", key), path, frame)

    def on_missing(self, frame: FrameType, name: object) -> None:
        if (path := absolute(name)) and _FILE_NAME.fullmatch(os.path.basename(path)):
            key = self.tree.key(path)
            if key and not is_tooling(frame.f_back, or_digline=True):
                self._note(Access("missing", key), path, frame)

    def on_link(self, frame: FrameType, name: object) -> None:
        """Else only the file that the link leads to today would be known."""
        key = (path := absolute(name)) and self.tree.key(path)
        if path and key and not is_tooling(frame.f_back, or_digline=True):
            self._read(path, key, frame)

    def on_import(self, frame: FrameType, name: str, *_: object) -> None:
        if (file := frame.f_code.co_filename) in _by_module:
            _imports[name] = os.path.dirname(file)

    def on_exec(self, frame: FrameType, code: object) -> None:
        if not (isinstance(code, CodeType) and code.co_name == "<module>"):
            return
        file = os.path.abspath(code.co_filename)
        key = self.tree.key(file) or self.tree.outside_key(file)
        if key and os.path.isfile(file):
            found = self._values.get(("read", key)) or self.tree.digests([key])[key]
            _by_module[code.co_filename] = {("module", file): (found, True)}
            self.add(Access("module", key, found))

    def on_database(self, frame: FrameType, name: object) -> None:
        """SQLite opens its files itself, so only their changing shows that it wrote."""
        if isinstance(name, str) and name.startswith("file:"):
            from urllib.parse import unquote, urlsplit

            name = "" if "mode=memory" in name else unquote(urlsplit(name).path)
        path = None if name in ("", ":memory:") else absolute(name)
        if path and (key := self.tree.key(path)) and ("written", key) not in self._values:
            self._may_write(path, key, frame)
            self._read(path, key, frame)
            self._read(f"{path}-wal", f"{key}-wal", frame)

    def on_listing(self, frame: FrameType, name: object) -> None:
        path = absolute("." if name is None else name)
        key = path and self.tree.folder_key(path)
        if (
            path
            and key
            and ("listed", key) not in self._values
            and not (is_importlib(frame) or is_tooling(frame))
        ):
            self._note(Access("listed", key, self.tree.entries(key)), path, frame)

    def on_remove(self, frame: FrameType, name: object, dir_fd: int | None) -> None:
        if (path := absolute(name, dir_fd)) and (key := self.tree.key(path)):
            self._note(Access("written", key), path, frame)

    def on_rename(self, frame: FrameType, old: object, new: object, *dir_fds: int | None) -> None:
        for name, dir_fd in zip((old, new), dir_fds, strict=True):
            self.on_remove(frame, name, dir_fd)

    def on_mkdir(self, frame: FrameType, name: Any, _mode: int, dir_fd: int | None) -> None:
        if not os.path.exists(name):
            self.on_remove(frame, name, dir_fd)

    def on_cases(self, frame: FrameType, name: object, ids: list[str]) -> None:
        if (path := absolute(name)) and (key := self.tree.key(path)):
            self._note(Access("read_cases", key, ids), path, frame)

    def on_command(self, frame: FrameType, command: object, folder: object = None) -> None:
        if not is_tooling(frame):
            named = audit.files_of_command(self.tree, command, folder)
            if named is not None:
                self._on_unseen(frame, "a subprocess works on the project's files")
            for path in named or ():  # git may not track it yet.
                if path.endswith(_SCRIPTS) and (key := self.tree.key(path)):
                    self._read(path, key, frame)

    def on_spawn(self, frame: FrameType, _program: object, command: object, *rest: object) -> None:
        """`rest` is the environment, which for `Popen` follows the working directory."""
        self.on_command(frame, command, *rest[:-1])

    def on_fork(self, frame: FrameType) -> None:
        self._on_unseen(frame, "the application forks")

    def on_request(self, frame: FrameType) -> None:
        self._on_unseen(frame, HTTP)

    def _on_unseen(self, frame: FrameType, reason: str) -> None:
        self._note(Access("unseen", reason), reason, frame)


class ImportTracker(FileTracker):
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


_imports: dict[str, str] = {}
"""The modules that the project's code tried to import, each with that code's folder."""
_test_code: set[str] = set()
"""The paths of the test modules and their helpers that an `ImportTracker` saw."""
_by_module: dict[str, dict[tuple[str, str], tuple[Any, bool]]] = {}
"""For the file of each module that was imported under a tracker, the accesses that it made."""


def _credit(kind: str, path: str, value: Any, frame: FrameType | None) -> None:
    """Credit an access to the modules on the stack, which may outlast the suite."""
    while frame:
        if (credited := _by_module.get(frame.f_code.co_filename)) is not None:
            is_importing = frame.f_code.co_name == "<module>"
            if is_importing or not credited.get((kind, path), (None, False))[1]:
                credited[kind, path] = value, is_importing
        frame = frame.f_back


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


def _module_files() -> Iterator[tuple[str, str]]:
    for name, module in sys.modules.copy().items():
        # Not `getattr`, which would make a lazy module load.
        with suppress(AttributeError):
            file = object.__getattribute__(module, "__dict__").get("__file__")
            if isinstance(file, str) and os.path.isabs(file):
                yield name, file
