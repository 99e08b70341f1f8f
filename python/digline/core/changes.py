"""What differs between two runs besides their scores."""

from typing import Literal, TypeAlias

from digline._frozen import frozen
from digline.core.settings import ConfigValue

Change: TypeAlias = Literal["same", "changed", "new", "missing", "unknown"]


@frozen
class ArtifactDelta:
    """A file under test. `before` and `after` are its texts, where they are known."""

    path: str
    outcome: Change
    before: str | None
    after: str | None
    before_sha: str
    after_sha: str
    withheld: bool
    pinned: bool
    reference_pinned: bool


@frozen
class ConfigDelta:
    """A setting of the target or the judge. The field `judge` is a judge's identity."""

    field: str
    outcome: Change
    before: ConfigValue
    after: ConfigValue
    withheld: bool


@frozen
class SuiteDelta:
    """A rule that was added or removed, or one of whose fields changed."""

    rule: str
    assertion_id: str
    scope: Literal["case", "run"]
    outcome: Change
    direction: Literal["loosened", "tightened", ""]
    field: str
    expansion: Literal["new_group", "now_grouped", ""]
    before: float | None
    after: float | None

    @property
    def loosened(self) -> bool:
        return self.direction == "loosened"
