import re
from dataclasses import field

from digline._frozen import frozen
from digline.core.checks.base import TextCheck, compiled
from digline.core.inputs import TEXT_ONLY, EvaluatorInputs, OutputKind
from digline.core.verdict import Verdict


@frozen
class Regex(TextCheck):
    """`re.search` finds `pattern` in the text. Write flags in the pattern, as in `(?i)`."""

    pattern: str
    name: str = "regex"
    threshold: float = 1.0
    tolerance: float = 0.0
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    accepts: frozenset[OutputKind] = TEXT_ONLY

    def __post_init__(self) -> None:
        super().__post_init__()
        compiled(self.pattern, f"{type(self).__name__} {self.name!r}")

    def _check(self, text: str, inputs: EvaluatorInputs) -> Verdict:
        found = re.search(self.pattern, text) is not None
        verb = "matches" if found else "does not match"
        return self._binary(found, f"the output {verb} {self.pattern!r}")
