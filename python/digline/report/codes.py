"""Exit codes. Green means compared, and not worse."""

from typing import TYPE_CHECKING

from digline.errors import Refusal, UsageError

if TYPE_CHECKING:
    from digline.core.run import Run
    from digline.core.standing import Declared
    from digline.report.facts import Headline

EXIT_OK = 0
EXIT_WORSE = 1
EXIT_UNJUDGED = 2
EXIT_USAGE = 64
EXIT_INTERNAL = 70

NOT_A_VERDICT = "the failure above was not anticipated. It is not a verdict on the suite"


def exit_code(head: "Headline") -> int:
    """1 for a regression or a moved canary; else 2 if there is no answer; else 0."""
    if head.worse or head.canary_moved:
        return EXIT_WORSE
    return EXIT_UNJUDGED if head.unjudged_causes else EXIT_OK


def run_exit_code(run: "Run", *, declared: "Declared | None") -> int:
    """For a run with no baseline: 2 if it could not be judged, else 0, whatever fails."""
    from digline.core.standing import standing

    return EXIT_UNJUDGED if standing(run, declared)["causes"] else EXIT_OK


def refusal_text(error: Refusal | OSError) -> str:
    """A refusal as every front end tells it."""
    return str(error) if isinstance(error, UsageError) else f"{type(error).__name__}: {error}"
