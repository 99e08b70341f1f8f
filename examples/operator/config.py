"""operator.toml, checked as it is read."""

import hashlib
import json
import sys
import tomllib
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from msgspec import Meta, Struct, ValidationError, convert, field

Text = Annotated[str, Meta(min_length=1)]
Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
Clock = Annotated[str, Meta(pattern=r"^([01][0-9]|2[0-3]):[0-5][0-9]$")]
Verdict = Literal["clean", "draw", "drift", "structural", "system-error"]


class Table(Struct, forbid_unknown_fields=True):
    """A misspelt key is refused: ignored, it could keep a person from being woken."""


class Operator(Table):
    suite: Text
    cadence: Text


class StoppingRule(Table):
    max_reruns: Count
    structural_flip_cases: Positive


class Budget(Table):
    max_target_calls: Count


class Escalation(Table):
    dry_run: bool = True
    labels: list[Text] = field(default_factory=list)


class QuietHours(Table, rename={"start": "from", "end": "to"}):
    start: Clock
    end: Clock
    tz: Text

    def __post_init__(self) -> None:
        try:
            ZoneInfo(self.tz)
        except (KeyError, OSError):
            raise ValueError(f"{self.tz!r} is no time zone such as Europe/Rome") from None

    def include(self, moment: datetime) -> bool:
        clock = f"{moment.astimezone(ZoneInfo(self.tz)):%H:%M}"
        if self.start <= self.end:
            return self.start <= clock < self.end
        return clock >= self.start or clock < self.end


class Hold(Table):
    """A clause. It can hold an escalation back, and never raise one."""

    name: Text
    because: Text
    verdict: Verdict | None = None
    case: Text | None = None
    assertion: Text | None = None
    assertion_id: Text | None = None
    aggregate: Text | None = None
    max_cycles: Positive | None = None
    during: Literal["quiet_hours"] | None = None

    def __post_init__(self) -> None:
        if not (self.verdict or self.case or self.assertion or self.assertion_id or self.aggregate):
            raise ValueError("give a verdict, case, assertion, assertion_id or aggregate")


class Policy(Table):
    name: Text
    quiet_hours: QuietHours | None = None
    hold: list[Hold] = field(default_factory=list)

    def __post_init__(self) -> None:
        if len({clause.name for clause in self.hold}) < len(self.hold):
            raise ValueError("two clauses have one name")
        if self.quiet_hours is None and any(clause.during for clause in self.hold):
            raise ValueError("a clause has `during`, so give `quiet_hours`")


class Config(Table):
    operator: Operator
    stopping_rule: StoppingRule
    budget: Budget
    escalation: Escalation = field(default_factory=Escalation)
    policy: Policy | None = None


def read_config(path: Path) -> tuple[Config, dict[str, str | None]]:
    """The configuration, and its policy's name and digest."""
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig"))
        config = convert(tables, Config)
    except (OSError, ValidationError, ValueError) as error:
        sys.exit(f"{path}: {error}")
    if config.policy is None:
        return config, {"name": None, "digest": None}
    text = json.dumps(tables["policy"], sort_keys=True, separators=(",", ":"))
    digest = hashlib.sha256(text.encode()).hexdigest()[:16]
    return config, {"name": config.policy.name, "digest": digest}
