"""What `Contains` and `NotContains` share."""

from digline.core.checks.base import TextCheck
from digline.core.verdict import Verdict


class Search(TextCheck):
    """A check that looks for `needle` in the text."""

    needle: str
    case_sensitive: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_text("needle")
        self._require_one_of("case_sensitive", True, False)

    def _search(self, text: str, *, wanted: bool) -> Verdict:
        if self.case_sensitive:
            found = self.needle in text
        else:
            found = self.needle.casefold() in text.casefold()
        verb = "contains" if found else "does not contain"
        return self._binary(found == wanted, f"the output {verb} {self.needle!r}")
