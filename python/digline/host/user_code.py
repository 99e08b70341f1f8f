"""Failures of the user's own code, traced to the user's own line."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from digline.errors import Refusal, UsageError

_NOT_THE_USERS = sys.stdlib_module_names | {
    "digline",
    "digline_anthropic",
    "digline_bedrock",
    "digline_mcp",
    "digline_openai",
    "pytest_digline",
}


class UserCodeError(UsageError):
    """The user's code raised an exception or called `sys.exit` while `doing` something.

    `summary` has the exception's type and place, and only such words as digline wrote. The
    message adds the exception's own text, which may hold anything.
    """

    def __init__(self, doing: str, error: BaseException) -> None:
        self.kind = type(error).__name__
        self.place = place_of(error)
        at = f" at {self.place}" if self.place else ""
        if isinstance(error, SystemExit):
            self.summary = f"{doing}: sys.exit() was called{at}"
            detail = f"its code was {error.code!r}"
        else:
            self.summary = f"{doing}: {self.kind}{at}"
            detail = _text_of(error)
        super().__init__(f"{self.summary}: {detail}" if detail else self.summary)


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
        if refusal.args and (place := place_of(refusal)):
            refusal.args = (f"{refusal} (at {place})", *refusal.args[1:])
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
        package = str(step.tb_frame.f_globals.get("__name__")).partition(".")[0]
        if package not in _NOT_THE_USERS and not file.startswith("<"):
            if "site-packages" in file or "dist-packages" in file:
                installed = f"{file}:{step.tb_lineno}"
            else:
                own = f"{file}:{step.tb_lineno}"
        step = step.tb_next
    return own or installed


def _text_of(error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        return error.msg
    if isinstance(error, ImportError) and "no known parent package" in str(error):
        return (
            "a suite file is in no package, so it imports the files beside it by bare name: "
            "`import app`, not `from . import app`"
        )
    return str(error)
