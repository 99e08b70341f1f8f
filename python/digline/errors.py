"""`Refusal`, the exception for input that digline turns down on purpose, and its subclasses."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Self, TypeAlias

_PACKAGES = (
    "digline",
    "digline_anthropic",
    "digline_bedrock",
    "digline_mcp",
    "digline_openai",
    "pytest_digline",
)
_HOME = os.path.dirname(os.path.dirname(__file__))
OWN_FOLDERS = tuple(os.path.join(_HOME, package, "") for package in _PACKAGES)
"""Where digline's own source files are."""


def is_installed(path: str) -> bool:
    """Whether `path` is where an installer puts packages."""
    return "site-packages" in path or "dist-packages" in path


class Private(NamedTuple):
    """Text that may quote a user's data. A person reads `text`, and an agent `instead`."""

    text: str
    instead: str = "<withheld>"


class Command:
    """A `digline` command that fixes the problem. A front end adds the project's flags."""

    def __init__(self, name: str, *flags: str) -> None:
        self.name, self.flags = name, flags

    def __str__(self) -> str:
        words = ("digline", self.name, *self.flags)
        if os.name == "nt":
            from subprocess import list2cmdline

            return list2cmdline(words)
        from shlex import join

        return join(words)


Part: TypeAlias = str | Private | Command


class Refusal(Exception):
    """The base of every refusal. A command shows its message and exits 64.

    The message is given in parts, which `str()` joins:

        RefusedError("the label is ", Private(repr(label)), ". Fix it, then ", Command("run"))

    An exception may be a part. A refusal of digline's brings its own parts, and any other is
    `Private`. That holds too for the exception being handled, if an f-string quotes it.
    """

    parts: tuple[Part, ...] = ()
    place = ""
    """The `file:line` of the user's code that the refusal passed through."""

    def __init__(self, *parts: Part | BaseException) -> None:
        marked = any(isinstance(part, Private | BaseException) for part in parts)
        handled = None if marked else sys.exception()
        self.parts = tuple(piece for part in parts for piece in _flattened(part, handled))
        super().__init__(_joined(self.parts))

    def __str__(self) -> str:
        text = _joined(self.parts) if self.parts else super().__str__()
        return f"{text} (at {self.place})" if self.place else text

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).__new__, (type(self),), vars(self) | {"args": self.args}

    def edited(self, edit: Callable[[Part], Part]) -> Self:
        """A copy of this refusal with each part put through `edit`."""
        edited = type(self).__new__(type(self))
        vars(edited).update(vars(self), parts=tuple(map(edit, parts_of(self))))
        edited.args = (_joined(edited.parts),)
        return edited

    def masked(self, mask: Callable[[str], str]) -> Self:
        """A copy of this refusal with all its text put through `mask`."""

        def edit(part: Part) -> Part:
            if isinstance(part, Private):
                return part._replace(text=mask(part.text))
            return mask(part) if isinstance(part, str) else part

        return self.edited(edit)


def parts_of(error: BaseException) -> tuple[Part, ...]:
    """The parts of any exception's text. All of it is private unless digline refused."""
    if not isinstance(error, Refusal):
        return (Private(str(error), type(error).__name__),)
    step = error.__traceback__
    while step and step.tb_next:
        step = step.tb_next
    # A suite can raise digline's exceptions too, with any text.
    if error.parts and (step is None or step.tb_frame.f_code.co_filename.startswith(OWN_FOLDERS)):
        return error.parts
    return (Private(_joined(error.parts) or Exception.__str__(error)),)


def _flattened(part: object, handled: BaseException | None) -> Iterator[Part]:
    if isinstance(part, BaseException):
        yield from parts_of(part)
        if isinstance(part, Refusal) and part.place:
            yield f" (at {part.place})"
    elif isinstance(part, Private | Command):
        yield part
    elif handled is None or not (quoted := str(handled)):
        yield str(part)
    else:
        first, *others = str(part).split(quoted)
        yield first
        for other in others:
            yield from (*_flattened(handled, None), other)


def _joined(parts: Iterable[Part]) -> str:
    def text(part: Part) -> str:
        if isinstance(part, Command):
            return f"`{part}`"
        return part if isinstance(part, str) else part.text

    return "".join(map(text, parts))


REFUSALS = (Refusal,)
"""The exceptions for which a command exits 64. A script catches them with `except REFUSALS`."""


class UsageError(Refusal):
    """The command cannot be carried out as it was given."""


def missing_extra(feature: str, extra: str) -> UsageError:
    """The refusal of a `feature` whose libraries are not installed."""
    return UsageError(
        f'{feature} needs the extra `{extra}`: in a clone of digline-rs, pip install ".[{extra}]"'
    )


def only_in_1x(feature: str, instead: str) -> UsageError:
    """The refusal of a command, a flag or a tool that digline 1.x has."""
    return UsageError(f"{feature} is part of digline 1.x, and digline-rs lacks it: {instead}")


class RefusedError(Refusal, ValueError):
    """A suite, case, check or target is declared in a way that cannot work."""


class AssertionShapeError(Refusal, TypeError):
    """An object given as a check lacks what a check needs."""


class CrossingRefusedError(RefusedError):
    """A file that must stay where it is would be committed or disclosed."""


class DocumentRefusedError(Refusal, ValueError):
    """A run or a baseline is not a valid document."""


class SchemaRefusedError(DocumentRefusedError):
    """A document has a schema, `found`, that this release cannot read."""

    def __init__(self, message: str | Refusal, found: int) -> None:
        super().__init__(message)
        self.found = found


class RegisterRefusedError(Refusal, ValueError):
    """A register cannot be read, or cannot be appended to."""


class DifferentTenantsError(Refusal, ValueError):
    """Two documents of different tenants were compared."""


class DifferentRegimesError(Refusal, ValueError):
    """A projected document was compared with one that is not."""


class ProjectionRefusedError(Refusal, ValueError):
    """A run cannot be projected, or not with these tokens."""
