"""Watching what the process does with files, through an audit hook (PEP 578).

Each event calls a method of the listeners, with the frame that caused it.
"""

import os
import re
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, update_wrapper
from types import FrameType
from typing import Any

from digline.errors import OWN_FOLDERS, is_installed
from digline.host.sources import STANDARD_LIBRARY, SourceTree

_METHODS = {
    "open": "on_open",
    "exec": "on_exec",
    "import": "on_import",
    "sqlite3.connect": "on_database",
    "os.listdir": "on_listing",
    "os.scandir": "on_listing",
    "os.mkdir": "on_mkdir",
    "os.remove": "on_remove",
    "os.rename": "on_rename",
    "os.system": "on_command",
    "os.posix_spawn": "on_spawn",
    "subprocess.Popen": "on_spawn",
    "os.fork": "on_fork",
    "digline.missing": "on_missing",
    "digline.readlink": "on_link",
    "digline.read_cases": "on_cases",
    "digline.http_request": "on_request",
}
# Whatever these do is not for the application: tracebacks, imports, entry points, `uname`.
_TOOLING = (
    *("linecache.", "platform.", "ctypes.util.", "uuid.", "_pytest."),
    *("importlib.metadata.", "importlib_metadata.", "pkg_resources."),
    *("digline.host.loader.imports.", "digline.host.sources."),
)
# These run the code in their working directory without being told a file.
_RUNNERS = re.compile(
    r"(python[\d.]*|py|uvx?|poetry|pipenv|hatch|pdm|make|just|node|npm|npx|pnpm|yarn|bun|deno"
    r"|cargo|go|java|mvn|gradle|dotnet|bundle|docker)(\.exe)?"
)

listeners: list[object] = []


def listen(listener: object) -> None:
    _install()
    listeners.append(listener)


class _Audited:
    """A function of `os` that has no audit event, with one for a missing file and one for success.

    It equals the function, since `shutil` looks for that in `os.supports_dir_fd` and its kin.
    """

    def __init__(self, function: Callable[..., Any], event: str | None = None) -> None:
        self._function, self._event = function, event
        update_wrapper(self, function)

    def __call__(self, path: Any, **options: Any) -> Any:
        try:
            result = self._function(path, **options)
        except FileNotFoundError:
            if options.get("dir_fd") is None:
                sys.audit("digline.missing", path)
            raise
        if self._event:
            sys.audit(self._event, path)
        return result

    def __eq__(self, other: object) -> bool:
        return other is self or other is self._function

    def __hash__(self) -> int:
        return hash(self._function)


@cache
def _install() -> None:
    """A hook cannot be removed, so only a process that may run a suite installs one."""
    methods, here = _METHODS, threading.local()

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in methods and listeners and not getattr(here, "is_busy", False):
            here.is_busy = True
            try:
                for listener in set(listeners):
                    # The call itself will raise for an argument that is no path.
                    with suppress(OSError, TypeError, ValueError):
                        getattr(listener, methods[event])(sys._getframe(1), *arguments)
            finally:
                here.is_busy = False

    sys.addaudithook(hook)
    vars(os).update(stat=_Audited(os.stat), readlink=_Audited(os.readlink, "digline.readlink"))


def absolute(name: Any, dir_fd: int | None = None) -> str | None:
    """None for a descriptor, or a name inside one."""
    if name is None or isinstance(name, int) or (dir_fd or 0) > 0:
        return None
    return os.path.abspath(os.fsdecode(name))


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def is_importlib(frame: FrameType) -> bool:
    return "importlib._bootstrap" in frame.f_code.co_filename


def is_tooling(frame: FrameType | None, *, or_digline: bool = False) -> bool:
    """Whether the caller, or the standard library on its behalf, is in `_TOOLING`."""
    while frame:
        if f"{module_of(frame)}.".startswith(_TOOLING):
            return True
        file = frame.f_code.co_filename
        if not file.startswith((STANDARD_LIBRARY, "<frozen")) or is_installed(file):
            return or_digline and file.startswith(OWN_FOLDERS)
        frame = frame.f_back
    return False


def is_called_from(frame: FrameType | None, module: str) -> bool:
    while frame and module_of(frame) != module:
        frame = frame.f_back
    return frame is not None


def files_of_command(tree: SourceTree, command: Any, folder: object) -> list[str] | None:
    """The paths of the project's files that a command names. None if it works on none of them."""
    parts = [command] if isinstance(command, str | bytes | os.PathLike) else command
    words = [w for part in parts for w in re.split(r"[\s=;&|<>'\"]+", os.fsdecode(part)) if w]
    cwd = absolute("." if folder is None else folder) or ""
    if not words or (program := os.path.basename(words[0])) in ("git", "git.exe"):
        return None
    paths = (os.path.normpath(os.path.join(cwd, word)) for word in words)
    named = [path for path in paths if os.path.exists(path) and tree.key(path)]
    is_a_runner = any(_RUNNERS.fullmatch(os.path.basename(word)) for word in words)
    is_a_script = sys.prefix != sys.base_prefix and os.path.exists(
        os.path.join(os.path.dirname(sys.executable), program)
    )
    works_there = folder is not None or is_a_runner or is_a_script
    return named if named or (works_there and tree.folder_key(cwd)) else None
