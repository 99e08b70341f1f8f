import re
from collections.abc import Callable
from dataclasses import field

from digline._frozen import frozen
from digline.core.checks.base import compiled
from digline.errors import RefusedError


@frozen
class PiiPattern:
    """One kind of personal data: each `findall` result of `pattern` that `verify` accepts."""

    name: str
    pattern: str
    verify: Callable[[str], bool] | None = None
    compiled: re.Pattern[str] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise RefusedError(f"a PiiPattern needs a name, not {self.name!r}")
        owner = f"PiiPattern {self.name!r}"
        if self.verify is not None and not callable(self.verify):
            raise RefusedError(f"{owner}: verify must be a function or None")
        object.__setattr__(self, "compiled", compiled(self.pattern, owner))

    def count(self, text: str) -> int:
        """How many times `text` holds this kind of data."""
        found = self.compiled.findall(text)
        return len(found) if self.verify is None else sum(1 for one in found if self.verify(one))
