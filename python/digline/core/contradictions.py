"""Contradictions: a run's verdicts on reviewed answers that go against the person's."""

import json
from typing import Literal

from digline._startup import frozen
from digline.core.run import Run


@frozen
class Contradiction:
    """`check` gave `score` to the answer of `case_id`, which a person had called `good` or not.

    `on_the_steps` says that it is not the judged check, but one on the answer's steps.
    """

    case_id: str
    check: str
    good: bool
    score: float
    assertion_id: str
    on_the_steps: bool

    @property
    def direction(self) -> Literal["passed_no", "failed_yes"]:
        """Whether the check passed a rejected answer, or failed an approved one."""
        return "failed_yes" if self.good else "passed_no"


def contradicted(run: Run) -> tuple[Contradiction, ...]:
    """The run's contradictions, in the order of its cases. An error contradicts nothing."""
    found = json.loads(run.document.contradictions())
    return tuple(Contradiction(good=one.pop("direction") == "failed_yes", **one) for one in found)
