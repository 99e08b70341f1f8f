"""Exit codes. Green means compared, and not worse."""

from typing import TYPE_CHECKING

from digline.errors import Refusal, UsageError

if TYPE_CHECKING:
    from digline.core.health import Declared
    from digline.core.run import Run


EXIT_OK = 0
EXIT_WORSE = 1
EXIT_UNJUDGED = 2
EXIT_USAGE = 64
EXIT_INTERNAL = 70

NOT_A_VERDICT = "the failure above was not anticipated. It is not a verdict on the suite"


def run_exit_code(run: "Run", *, declared: "Declared | None") -> int:
    """For a run with no baseline: 2 if it could not be judged, else 0, whatever fails."""
    from digline.core.health import health

    return EXIT_UNJUDGED if health(run, declared)["causes"] else EXIT_OK


def refusal_text(error: Refusal | OSError) -> str:
    """A refusal as every front end tells it."""
    return str(error) if isinstance(error, UsageError) else f"{type(error).__name__}: {error}"
