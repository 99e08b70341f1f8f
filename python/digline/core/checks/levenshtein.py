from dataclasses import field

from digline._frozen import frozen
from digline.core.checks.base import TextCheck
from digline.core.inputs import TEXT_ONLY, EvaluatorInputs, OutputKind
from digline.core.verdict import Verdict


@frozen
class Levenshtein(TextCheck):
    """One minus the edit distance to the case's `expected`, over the length of the longer text."""

    name: str = "levenshtein"
    threshold: float = 0.9
    tolerance: float = 0.0
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    accepts: frozenset[OutputKind] = TEXT_ONLY

    def _check(self, text: str, inputs: EvaluatorInputs) -> Verdict:
        from rapidfuzz.distance.Levenshtein import distance

        expected = inputs.expected
        if not isinstance(expected, str):
            return self._error("the case has no expected text")
        edits, length = distance(text, expected), max(len(text), len(expected))
        return self._graded(
            1 - edits / length if length else 1.0,
            f"edit distance {edits} from the expected text, over {length} characters",
            {"distance": edits, "length": length},
        )
