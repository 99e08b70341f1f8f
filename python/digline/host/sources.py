"""A project's source files: which paths count, their digests, and which changed since a run."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from digline.core.identity import digest
from digline.core.provenance import MISSING, file_digests
from digline.core.run import Run, Sources
from digline.errors import OWN_FOLDERS, is_installed
from digline.text import from_system
from digline.textfile import on_disk

TRACKED = "a file that git tracks"
"""Stands for `Sources.tracked` among the names of what changed."""

STANDARD_LIBRARY = os.path.join(os.path.dirname(os.__file__), "")

_NEVER = frozenset({".digline", ".git", "__pycache__"})
_OUTSIDE = (STANDARD_LIBRARY, "/proc/", "/sys/", "/dev/", *OWN_FOLDERS)
_BY_PRODUCT = re.compile(r"(^|[/._-])cache([/._-]|$)|\.log$|\.egg-info/|(^|/)node_modules/")
_EMPTY_FILE = "2d06800538d394c2"


class SourceTree:
    """The project: the git work tree of the root, or else the root.

    A file's key is its path from the root, so it is the same in every checkout. If the suite is
    not in that project, its own folder takes the root's place.
    """

    def __init__(self, root: Path, suite_folder: Path | None) -> None:
        self.base = os.path.realpath(root)
        self.suite_folder = os.path.realpath(suite_folder or root)
        top = _work_tree(self.base)
        if not _is_inside(self.suite_folder, top or self.base):
            self.base, top = self.suite_folder, _work_tree(self.suite_folder)
        self.top, self.is_in_git = top or self.base, top is not None
        self._prefixes: dict[str, str | None] = {}

    def key(self, path: str) -> str | None:
        """The key of the file at the absolute `path`, unless it is none of the project's."""
        folder, name = os.path.split(path)
        prefix = self._prefix(folder)
        return None if prefix is None or name in _NEVER else prefix + _spelling(name)

    def outside_key(self, path: str) -> str | None:
        """The key of a user's module outside the project, which counts as a git-ignored one."""
        is_users = not (is_installed(path) or path.startswith(_OUTSIDE))
        return _spelling(path) if is_users and not _is_inside(path, self.top) else None

    def folder_key(self, path: str) -> str | None:
        prefix = self._prefix(path)
        return None if prefix is None else prefix or "./"

    def path(self, key: str) -> str:
        path = os.path.normpath(os.path.join(self.base, key))
        return path if path.isascii() else str(on_disk(Path(path)))

    def digests(self, keys: Iterable[str]) -> dict[str, str]:
        """The digest of each file as it is now."""
        listed = list(keys)
        found = zip(listed, file_digests([*map(self.path, listed)]), strict=True)
        # SQLite's write-ahead log comes and goes with each connection.
        return {k: MISSING if d == _EMPTY_FILE and k.endswith("-wal") else d for k, d in found}

    def entries(self, folder: str) -> list[str] | None:
        """The keys of a folder's entries, but hidden ones and empty folders. None if unlistable."""
        path = self.path(folder)
        try:
            with os.scandir(path) as entries:
                found = [
                    self.key(entry.path)
                    for entry in entries
                    if not entry.name.startswith(".")
                    and (not entry.is_dir() or self._holds_sources(entry.path))
                ]
        except (OSError, ValueError):
            return None
        return sorted(filter(None, found))

    def _holds_sources(self, folder: str) -> bool:
        """git has no empty folder, so one checkout has it and the next does not."""
        if self._prefix(folder) is None:
            return False
        with suppress(OSError), os.scandir(folder) as entries:
            return any(entry.name not in _NEVER for entry in entries)
        return True

    def lock_files(self) -> list[str]:
        folders = {self.folder_key(self.base), self.folder_key(self.top)}
        keys = [key for folder in filter(None, folders) for key in self.entries(folder) or ()]
        return [key for key in keys if _is_lock_file(key.rpartition("/")[2])]

    def matching(self, pattern: str, folder: Path) -> list[str]:
        """The keys of the files that a glob matches from `folder`, or of those inside a match."""
        from glob import escape, glob

        found = []
        for match in glob(pattern, root_dir=folder, recursive=True):
            path = os.path.normpath(folder / match)
            is_whole = os.path.isdir(path) and not pattern.endswith("**")
            found += glob(f"{escape(path)}/**", recursive=True) if is_whole else [path]
        files = {path for path in found if os.path.isfile(path)}
        # What is declared counts even outside the project.
        outside = [
            _spelling(os.path.relpath(f, self.base)) for f in files if not _is_inside(f, self.top)
        ]
        keys = {*filter(None, map(self.key, files)), *outside}
        return sorted(keys if _BY_PRODUCT.search(pattern) else keys - self.by_products(keys))

    def by_products(self, keys: Iterable[str]) -> set[str]:
        """Those of `keys` that git ignores, and that are named as caches, logs and builds are."""
        named = [key for key in keys if _BY_PRODUCT.search(key) and not key.endswith(".py")]
        return self.ignored(named) if named else set()

    @cached_property
    def tracked(self) -> frozenset[str] | None:
        """The keys of the files that git tracks. None if git cannot say."""
        from digline.host.git import tracked_files

        names = tracked_files(Path(self.top)) if self.is_in_git else None
        return None if names is None else frozenset(self._keys_of(names))

    def changed_since(self, commit: str) -> set[str]:
        """The keys of the tracked files that differ from `commit`."""
        from digline.host.git import changed_files

        return self._keys_of(changed_files(Path(self.top), commit))

    def _keys_of(self, names: Iterable[str]) -> set[str]:
        return {*filter(None, (self.key(os.path.join(self.top, name)) for name in names))}

    def ignored(self, keys: Iterable[str]) -> set[str]:
        """Those of `keys` that git ignores."""
        from digline.host.git import ignored_paths

        keys = set(keys)
        outside = {key for key in keys if os.path.isabs(key)}
        if self.tracked is None:
            return outside
        paths = {key: self._as_git_sees(self.path(key)) for key in keys - self.tracked}
        asked = {path for path in paths.values() if path != self.top and _is_inside(path, self.top)}
        found = ignored_paths(Path(self.top), asked) if asked else ()
        return outside | {key for key, path in paths.items() if path in found}

    def _as_git_sees(self, path: str) -> str:
        """git does not look past a symbolic link."""
        folder = os.path.dirname(path)
        while os.path.realpath(folder) != folder:
            path, folder = folder, os.path.dirname(folder)
        return path

    def _prefix(self, folder: str) -> str | None:
        if folder not in self._prefixes:
            self._prefixes[folder] = self._find_prefix(os.path.normpath(folder))
        return self._prefixes[folder]

    def _find_prefix(self, folder: str) -> str | None:
        if not _is_inside(folder, self.top):
            folder = os.path.realpath(folder)
        if not _is_inside(folder, self.top) or os.path.join(folder, "").startswith(_OUTSIDE):
            return None
        parent, name = os.path.split(folder)
        if folder != self.top and (
            name in _NEVER
            or is_installed(name)
            or self._prefix(parent) is None
            or any(os.path.exists(os.path.join(folder, n)) for n in ("pyvenv.cfg", "conda-meta"))
        ):
            return None
        return "" if folder == self.base else _spelling(os.path.relpath(folder, self.base)) + "/"


def listing_digest(entries: Iterable[str] | None, skipped: Collection[str]) -> str:
    return MISSING if entries is None else digest([key for key in entries if key not in skipped])


def tree_digest(files: Mapping[str, str]) -> str:
    """A file that is deleted counts the same before and after git is told."""
    return digest({key: found for key, found in files.items() if found != MISSING})


def env_digests(names: Iterable[str]) -> dict[str, str]:
    return {
        name: digest([name, os.environ[name]]) if name in os.environ else MISSING for name in names
    }


def changed_sources(
    sources: Sources, tree: SourceTree, patterns: Sequence[str], folder: Path
) -> list[str]:
    """The names of what differs now from `sources`. The suite's `patterns` start from `folder`.

    A git-ignored file and a variable are checked only where they are present, since the job that
    gates need not have them.
    """
    recorded, skipped = {**sources.files, **sources.ignored}, sources.all_skipped()
    now = tree.digests(key for key in recorded if not key.endswith("/"))
    for key in recorded.keys() - now.keys():
        entries = tree.entries(key)
        now[key] = listing_digest(entries, skipped)
        if entries and now[key] != recorded[key] and key not in sources.ignored:
            now[key] = listing_digest(entries, skipped | tree.ignored(entries))
    changed = [
        key
        for key in recorded
        if now[key] != recorded[key] and (key in sources.files or os.path.lexists(tree.path(key)))
    ]
    known = recorded.keys() | skipped
    if new := {key for key in tree.lock_files() if key not in known}:
        changed += new - tree.ignored(new)
    if new := {key for glob in patterns for key in tree.matching(glob, folder) if key not in known}:
        changed += new
    changed = sorted(set(changed))
    if (
        sources.tracked
        and tree_digest(tree.digests((tree.tracked or set()) - known)) != sources.tracked
    ):
        changed.append(TRACKED)
    variables = env_digests(sources.env).items()
    return changed + [
        f"${name}" for name, found in variables if found not in (MISSING, sources.env[name])
    ]


def changed_invocation(then: Sources, now: Sources) -> list[str]:
    """The environment variables and the flags in which two runs differ."""
    variables = [name for name in {*now.env, *then.env} if now.env.get(name) != then.env.get(name)]
    flags = [name for name in ("suite", "target") if getattr(now, name) != getattr(then, name)]
    return [*(f"${name}" for name in variables), *(f"--{name}" for name in flags)]


def changed_settings(run: Run, now: Sources, environment: str) -> list[str]:
    """What else keeps the results of `run` from standing beside those of another run."""
    differences = {
        "the settings of the target or a judge": run.sources
        and run.sources.settings != now.settings,
        "the environment": run.environment != environment,
    }
    return [what for what, differs in differences.items() if differs]


def have_same_conditions(run: Run, other: Run) -> bool:
    """Whether two stored runs measured the same thing. A trial need not have read every file."""
    if (new := run.sources) is None or (old := other.sources) is None:
        return False
    return (
        not (changed_invocation(old, new) or changed_settings(other, new, run.environment))
        and (new.unseen, new.tracked) == (old.unseen, old.tracked)
        and all(old.files.get(key, digest) == digest for key, digest in new.files.items())
        and run.artifacts.keys() == other.artifacts.keys()
        and all(file.is_same_as(other.artifacts[key]) for key, file in run.artifacts.items())
    )


def never_imported(tree: SourceTree, modules: Iterable[str], used: Iterable[str]) -> set[str]:
    """Those of `modules` that none of those `used` imports, directly or not. All are keys.

    Importing a module for the second time cannot be observed, so the source has to tell.
    """
    names = {key: Path(key.removesuffix("__init__.py")).stem for key in modules}
    importers = list(used)
    while names and importers:
        importer = importers.pop()
        imported = _imported_among(tree.path(importer), set(names.values()))
        for key, name in list(names.items()):
            if name in imported or importer.startswith(key.removesuffix("__init__.py")):
                importers.append(key)
                del names[key]
    return set(names)


def _imported_among(path: str, names: set[str]) -> set[str]:
    """Those of `names` that the file has in an import, or in a string such as `tests.fakes`."""
    import ast

    try:
        source = Path(path).read_bytes()
        if not (names := names & {*re.findall(r"\w+", source.decode(errors="replace"))}):
            return names
        nodes = ast.walk(ast.parse(source))
    except (OSError, SyntaxError, ValueError):
        return names if path.endswith(".py") else set()
    found: set[str] = set()
    for node in nodes:
        match node:
            case ast.alias(name=text) | ast.ImportFrom(module=str(text)) | ast.Constant(str(text)):
                found.update(re.split("[.:]", text))
    return names & found


def _work_tree(folder: str) -> str | None:
    """Found as git finds it, but with no process, which would double a small gate's time."""
    ceilings = os.environ.get("GIT_CEILING_DIRECTORIES", "").split(os.pathsep)
    while not os.path.exists(os.path.join(folder, ".git")):
        parent = os.path.dirname(folder)
        if parent == folder or parent in ceilings:
            return None
        folder = parent
    return folder


def _is_inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


def _is_lock_file(name: str) -> bool:
    return name in ("uv.lock", "poetry.lock") or (
        name.startswith("requirements") and name.endswith(".txt")
    )


def _spelling(path: str) -> str:
    return from_system(path).replace(os.sep, "/")
