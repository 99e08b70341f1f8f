"""Exit codes, and the gate's verdict. Green means compared, and not worse.

The exit code and its causes are decided in `rust/compare/exit_code.rs`, and nowhere else.
"""

import json
from typing import TYPE_CHECKING, NamedTuple

from digline import _native
from digline.errors import Refusal, UsageError

if TYPE_CHECKING:
    from digline import _shapes
    from digline.core.comparison import Comparison
    from digline.core.health import Declared
    from digline.core.run import Run


EXIT_OK = 0
"""The command is done. For a gate, the run was compared and is not worse."""
EXIT_WORSE = 1
"""Something got worse."""
EXIT_UNJUDGED = 2
"""The gate has no answer: the run could not be judged or compared."""
EXIT_USAGE = 64
"""The command was refused, with the reason on stderr."""
EXIT_INTERNAL = 70
"""digline itself failed, which is no verdict on the suite."""

NOT_A_VERDICT = "the failure above was not anticipated. It is not a verdict on the suite"


class GateVerdict(NamedTuple):
    """`causes` are all the reasons why it is not green; `unjudged_causes` those for no answer."""

    exit_code: int
    causes: tuple[str, ...]
    unjudged_causes: tuple[str, ...]
    health: "_shapes.Health"


def gate_verdict(
    run: "Run",
    comparison: "Comparison | None" = None,
    *,
    declared: "Declared | None" = None,
    stale: bool = False,
) -> GateVerdict:
    """The verdict on `run`, given its `comparison` with the baseline if there is one.

    Without `declared`, the run's own cases stand for the suite's.
    """
    compared, ids = comparison.native if comparison else None, declared.ids() if declared else None
    found: _shapes.GateVerdict = json.loads(_native.verdict(run.document, compared, ids, stale))
    causes = tuple(found["causes"]), tuple(found["unjudged_causes"])
    return GateVerdict(found["exit_code"], *causes, found["health"])


def run_exit_code(run: "Run", *, declared: "Declared | None") -> int:
    """The exit code of a run that has no baseline to be compared with.

    It is 1 if the run contradicts a reviewed answer, else 2 if it could not be judged, else 0.
    Failing checks do not count.
    """
    return gate_verdict(run, declared=declared).exit_code


def refusal_text(error: Refusal | OSError) -> str:
    """A refusal as every front end prints it."""
    return str(error) if isinstance(error, UsageError) else f"{type(error).__name__}: {error}"
