"""Failures of the user's own code, traced to the user's own line."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from digline.errors import OWN_FOLDERS, Private, Refusal, UsageError, is_installed


class UserCodeError(UsageError):
    """The user's code raised an exception or called `sys.exit` while `doing` something.

    `summary` has the exception's type and place, and only such words as digline wrote. The
    message adds the exception's own text, which may hold anything.
    """

    def __init__(self, doing: str, error: BaseException) -> None:
        at = f" at {place}" if (place := place_of(error)) else ""
        if isinstance(error, SystemExit):
            self.summary = f"{doing}: sys.exit() was called{at}"
            detail = f"its code was {error.code!r}"
        else:
            self.summary = f"{doing}: {type(error).__name__}{at}"
            detail = _text_of(error)
        super().__init__(self.summary, Private(detail and f": {detail}", ""), _import_advice(error))


@contextmanager
def user_code(doing: str) -> Iterator[None]:
    """Turn whatever the block raises, `sys.exit` included, into a `UserCodeError`.

    A refusal keeps its type, and gains the user's line.
    """
    try:
        yield
    except KeyboardInterrupt:
        raise
    except Refusal as refusal:
        refusal.place = place_of(refusal) or refusal.place
        raise
    except BaseException as error:
        raise UserCodeError(doing, error) from error


def place_of(error: BaseException) -> str | None:
    """`file:line` of the last line of the user's code that `error` passed through.

    A line of an installed library is given only if no other is left.
    """
    if isinstance(error, SyntaxError) and error.filename and not error.filename.startswith("<"):
        return f"{error.filename}:{error.lineno}:{error.offset or 1}"
    own = installed = None
    step = error.__traceback__
    while step:
        file = step.tb_frame.f_code.co_filename
        if is_users(step.tb_frame):
            own = f"{file}:{step.tb_lineno}"
        elif is_installed(file) and not _is_python_or_digline(step.tb_frame):
            installed = f"{file}:{step.tb_lineno}"
        step = step.tb_next
    return own or installed


def is_users(frame: FrameType) -> bool:
    """Whether `frame` is in a file of the user's: not Python's, digline's or a library's."""
    file = frame.f_code.co_filename
    return not (_is_python_or_digline(frame) or file.startswith("<") or is_installed(file))


def _is_python_or_digline(frame: FrameType) -> bool:
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return package in sys.stdlib_module_names or frame.f_code.co_filename.startswith(OWN_FOLDERS)


def _text_of(error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        return error.msg
    if isinstance(error, ImportError) and "no known parent package" in str(error):
        return (
            "a suite file is in no package, so it imports the files beside it by bare name: "
            "`import app`, not `from . import app`"
        )
    return str(error)


def _import_advice(error: BaseException) -> str:
    """How to make a missing module importable, above all if it is the project's own."""
    if not isinstance(error, ModuleNotFoundError) or not error.name or "." in error.name:
        return ""
    name, file = error.name, (place_of(error) or "").rpartition(":")[0]
    above = () if not file or is_installed(file) else Path(file).parents
    for folder in (home for parent in (*above, Path.cwd()) for home in (parent, parent / "src")):
        if os.path.isfile(folder / f"{name}.py") or any((folder / name).glob("*.py")):
            return (
                f". `{name}` is in {folder}, which is not on sys.path: install the project with "
                f"`pip install -e .`, or set PYTHONPATH={folder}"
            )
    return f". Install it for {sys.executable}, or add its folder to PYTHONPATH"
