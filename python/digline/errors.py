"""Refusals: input that digline turns down on purpose, as opposed to failures of its own."""


class Refusal(Exception):
    """The base of every refusal. A command shows its message and exits 64."""


REFUSALS = (Refusal,)
"""For scripts: `except REFUSALS`."""


class UsageError(Refusal):
    """The command cannot be carried out as it was given."""


def missing_extra(feature: str, extra: str) -> UsageError:
    """The refusal of a `feature` whose libraries are not installed."""
    return UsageError(
        f'{feature} needs the extra `{extra}`: in a clone of digline-rs, pip install ".[{extra}]"'
    )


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

    def __init__(self, message: str, found: int) -> None:
        super().__init__(message, found)
        self.found = found

    def __str__(self) -> str:
        return str(self.args[0])


class RegisterRefusedError(Refusal, ValueError):
    """A register cannot be read, or cannot be appended to."""


class DifferentTenantsError(Refusal, ValueError):
    """Two documents of different tenants were compared."""


class DifferentRegimesError(Refusal, ValueError):
    """A projected document was compared with one that is not."""


class ProjectionRefusedError(Refusal, ValueError):
    """A run cannot be projected, or not with these tokens."""
