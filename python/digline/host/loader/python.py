"""Loading what `--suite` and `--target` name: `file.py[:name]`, `module[:name]` or `file.toml`."""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple, cast

from digline._startup import collector_paused
from digline.errors import UsageError, is_installed
from digline.host.loader.imports import execute_file, forget_files, load, unread_siblings
from digline.host.loader.user_code import user_code
from digline.run.suite import Suite
from digline.textfile import on_disk

if TYPE_CHECKING:
    from digline.host.file_tracker import FileTracker
    from digline.host.sources import SourceTree
    from digline.run import Target


class Spec:
    """Where a suite or a target is. Parsing reads and executes nothing.

    `source` is the file or module as it was written, and `path` that file, or None for a module.
    """

    def __init__(self, text: str, default_attribute: str = "suite") -> None:
        source, colon, attribute = text.rpartition(":")
        named = bool(colon) and attribute.isidentifier()
        self.source = source if named else text
        self._default = default_attribute
        self.attribute = attribute if named else default_attribute
        self.is_toml = self.source.lower().endswith(".toml")
        if self.is_toml and named:
            raise UsageError(f"a TOML suite takes no attribute: write {source}, not {text}")
        is_file = self.is_toml or self.source.lower().endswith(".py") or "/" in text
        self.path = on_disk(Path(self.source)) if is_file or "\\" in text else None

    def key_in(self, tree: SourceTree, file: Path | None = None) -> str:
        """This spec as it reads from any working directory. `file` is that of its module."""
        file = file or (self.path and self.path.resolve())
        source = (file and tree.key(str(file))) or self.source
        return source if self.attribute == self._default else f"{source}:{self.attribute}"


class Loaded(NamedTuple):
    """A suite as `load_suite` loaded it, with what is known of its file.

    A Python suite has a `module`, a TOML suite a `target`. `modules_unchecked` names the files
    beside the suite that were not read, because a module of their name was imported already and
    could stay: from that same file, or as part of Python or pytest. `directory` is the folder that
    the suite's artifacts are relative to. `tracker` saw what loading read, unless the suite is not
    to be run.
    """

    suite: Suite
    module: ModuleType | None = None
    target: Target | None = None
    modules_unchecked: tuple[str, ...] = ()
    spec: str = ""
    directory: Path = Path()
    file: Path | None = None
    tracker: FileTracker | None = None
    is_declared: bool = False
    """Whether the project's settings name the suite and the root, so that commands need not."""


def load_suite(spec: str, *, root: Path | None = None, to_run: bool = True) -> tuple[Suite, Loaded]:
    """Load the suite at `spec`: `file.py[:name]`, `package.module[:name]` or `file.toml`.

    A file is found from the working directory. The files that a TOML suite names must lie inside
    `root`, by default its own folder. The suite loaded before is unloaded first. A caller that only
    reads results passes `to_run=False`, which spares recording what the suite reads.
    """
    forget_files()
    _last_loaded.clear()
    with collector_paused():
        if not to_run:
            loaded = _load(spec, root)
        else:
            from digline.host.file_tracker import FileTracker

            with FileTracker(source_tree(spec, root or Path())) as tracker:
                loaded = _load(spec, root)._replace(tracker=tracker)
            _last_loaded.append(loaded)
    return loaded.suite, loaded


_last_loaded: list[Loaded] = []


def loaded_as(suite: Suite) -> Loaded | None:
    """What came with `suite`, if it is the one that was last loaded to be run."""
    return next((loaded for loaded in _last_loaded if loaded.suite is suite), None)


def source_tree(spec: str, root: Path) -> SourceTree:
    """The project of the suite at `spec`."""
    from digline.host.sources import SourceTree

    where = Spec(spec)
    if where.path:
        return SourceTree(root, where.path.resolve().parent)
    top = PathFinder.find_spec(where.source.partition(".")[0])
    found = top and (top.origin or next(iter(top.submodule_search_locations or ()), None))
    return SourceTree(root, Path(found).parent if found and not is_installed(found) else None)


def _load(spec: str, root: Path | None) -> Loaded:
    where = Spec(spec)
    if where.path and where.is_toml:
        from digline.host.loader.toml.suite import read_suite

        suite, target = read_suite(where.path, root)
        return Loaded(
            suite, None, target, (), spec, where.path.resolve().parent, where.path.resolve()
        )
    imported = set(sys.modules)
    module = _module(where)
    unchecked = unread_siblings(where.path, imported) if where.path else ()
    found = _attribute(module, where.attribute, where.source, "--suite")
    if not isinstance(found, Suite):
        raise UsageError(
            f"`{where.attribute}` in {where.source} is of type {type(found).__name__}, "
            "not a digline.run.Suite"
        )
    file = Path(name).resolve() if (name := getattr(module, "__file__", None)) else None
    directory = file.parent if file else Path.cwd()
    if found.capture:
        _refuse_left_out(found, directory / found.capture.cases_file)
    return Loaded(found, module, None, unchecked, spec, directory, file)


def _refuse_left_out(suite: Suite, captured: Path) -> None:
    """A reviewed answer that the suite does not load would hold no judge to anything."""
    from digline.core.health import first_few
    from digline.host.loader import read_cases

    declared = {case.id for case in suite.cases}
    if left_out := [case.id for case in read_cases(captured) if case.id not in declared]:
        raise UsageError(
            f"the suite {suite.name!r} leaves out cases of its capture file {captured}: "
            f"{first_few(left_out)}. Add digline.host.read_cases(...) of that file to its cases"
        )


def load_target(spec: str | None, loaded: Loaded, suite_spec: str) -> Target:
    """The target at `spec`, or without one the target of the suite loaded from `suite_spec`.

    A suite whose cases all declare their own answers needs none, and gets a stand-in.
    """
    has_none = spec is None and getattr(loaded.module, "target", loaded.target) is None
    if has_none and not loaded.suite.needs_target:
        from digline.run.engine.protocols import NoTarget

        return NoTarget(loaded.suite)
    if loaded.module is None:
        if spec is not None or loaded.target is None:
            raise UsageError(f"{suite_spec} declares its own [target], so --target does not apply")
        return loaded.target
    if spec is None:
        module, name, source = loaded.module, "target", Spec(suite_spec).source
    else:
        where = Spec(spec, "target")
        if where.is_toml:
            raise UsageError(f"--target names a Python file or module, not {spec}")
        module, name, source = _module(where), where.attribute, where.source
    target = _attribute(module, name, source, "--target")
    if not callable(target):
        raise UsageError(
            f"`{name}` in {source} is of type {type(target).__name__}, which cannot be called: "
            "a target takes a Case and returns a Response"
        )
    return cast("Target", target)


def price_for(loaded: Loaded, target_spec: str | None) -> str:
    """The price digest of the target at `target_spec`, or of the suite's own if it has one."""
    from digline.run import price_digest_of

    if target_spec is not None:
        return price_digest_of(load_target(target_spec, loaded, loaded.spec))
    target = getattr(loaded.module, "target", loaded.target)
    return "" if target is None else price_digest_of(target)


def _module(where: Spec) -> ModuleType:
    if where.path:
        return execute_file(where.path)
    if not all(where.source.split(".")):
        raise UsageError(f"{where.source!r} is not a .py file, a .toml file or a module's name")
    return load(lambda: _imported(where))


def _imported(where: Spec) -> ModuleType:
    with user_code(f"cannot import {where.source}"):
        try:
            return import_module(where.source)
        except ModuleNotFoundError as error:
            if not f"{where.source}.".startswith(f"{error.name}."):
                raise
    raise UsageError(
        f"{sys.executable} has no module {where.source}. The working directory is not searched: "
        "name a file by its path, as in evals/suite.py"
    )


def _attribute(module: ModuleType, name: str, source: str, flag: str) -> object:
    with user_code(f"cannot load {source}"):
        value = getattr(module, name, None)
    if value is None:
        public = ", ".join(sorted(key for key in vars(module) if not key.startswith("_")))
        raise UsageError(
            f"{source} has no `{name}`: define it, or name another as in {flag} {source}:NAME. "
            f"It has: {public or 'no public names'}"
        )
    return value
