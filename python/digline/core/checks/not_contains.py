from dataclasses import field

from digline._frozen import frozen
from digline.core.checks.search import Search
from digline.core.inputs import TEXT_ONLY, EvaluatorInputs, OutputKind
from digline.core.verdict import Verdict


@frozen
class NotContains(Search):
    """The text does not contain `needle`."""

    needle: str
    case_sensitive: bool = True
    name: str = "not_contains"
    threshold: float = 1.0
    tolerance: float = 0.0
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    accepts: frozenset[OutputKind] = TEXT_ONLY

    def _check(self, text: str, inputs: EvaluatorInputs) -> Verdict:
        return self._search(text, wanted=False)
