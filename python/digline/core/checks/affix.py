from dataclasses import field
from typing import Literal

from digline._frozen import frozen
from digline.core.checks.base import TextCheck
from digline.core.inputs import TEXT_ONLY, EvaluatorInputs, OutputKind
from digline.core.verdict import Verdict


@frozen
class Affix(TextCheck):
    """The text starts, or ends, with `affix`. Its name is `starts_with` or `ends_with`."""

    affix: str
    at: Literal["start", "end"] = "start"
    case_sensitive: bool = True
    name: str = ""
    threshold: float = 1.0
    tolerance: float = 0.0
    floor_standard_errors: float | None = field(default=None, kw_only=True)
    accepts: frozenset[OutputKind] = TEXT_ONLY

    def __post_init__(self) -> None:
        if not self.name:
            object.__setattr__(self, "name", "ends_with" if self.at == "end" else "starts_with")
        super().__post_init__()
        self._require_text("affix")
        self._require_one_of("at", "start", "end")
        self._require_one_of("case_sensitive", True, False)

    def _check(self, text: str, inputs: EvaluatorInputs) -> Verdict:
        affix = self.affix
        if not self.case_sensitive:
            text, affix = text.casefold(), affix.casefold()
        found = text.startswith(affix) if self.at == "start" else text.endswith(affix)
        verb = f"{self.at}s" if found else f"does not {self.at}"
        return self._binary(found, f"the output {verb} with {self.affix!r}")
