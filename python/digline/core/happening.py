"""The figures behind a line of `explain`: far lighter than an `AssertionDelta`."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

FindingKind: TypeAlias = Literal[
    "regressed",
    "failing",  # in a run that is read alone
    "errored",
    "new",
    "missing",
    "improved",
    "within_noise",
    "unchanged",  # moved, within the tolerance
    "suspended",
]


class Happening(NamedTuple):
    """What one or more lines have in common. The names are `AssertionDelta`'s.

    `cause` is empty where no comparison decided anything. `gate` is the id of the check whose
    paired gate the line is.
    """

    kind: FindingKind
    scope: str
    before: float | None
    after: float | None
    delta: float | None
    bars: Sequence[float] | None
    noise_min: float | None = None
    noise_max: float | None = None
    noise_samples: int = 0
    cause: str = ""
    concern: str = "none"
    gated: str | None = None
    frozen: bool = False
    denominators: Sequence[object] | None = None
    gate: str | None = None
