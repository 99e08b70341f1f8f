"""What a run was made under: its files, the systems' configuration, its paired gates."""

from collections.abc import Mapping
from dataclasses import field
from typing import Self, TypeAlias

from digline import _native
from digline._frozen import frozen
from digline.core.records import Record, check, encode, given

ConfigValue: TypeAlias = str | int | float | bool | None


@frozen
class Artifact:
    """A file under test: the SHA-256 of its bytes and its text, unless they are withheld."""

    sha: str = ""
    text: str | None = None
    withheld: bool = False

    def __post_init__(self) -> None:
        check("artifact", self.to_record())

    def is_same_as(self, other: "Artifact") -> bool:
        """Whether the bytes are the same, or the texts differ only in CRLF against LF."""
        return _native.same_artifact(encode(self.to_record()), encode(other.to_record()))

    def to_record(self) -> Record:
        return given(sha=self.sha or None, text=self.text, withheld=self.withheld)


@frozen
class SystemConfig:
    """What a target or the judges were set to. `withheld` names the values that were redacted."""

    values: Mapping[str, ConfigValue] = field(default_factory=dict)
    withheld: frozenset[str] = frozenset()
    identities: tuple[str, ...] = ()
    projected: bool = False

    def __post_init__(self) -> None:
        check("projected config" if self.projected else "config", self.to_record())

    def to_record(self) -> Record:
        withheld, identities = list(self.withheld), list(self.identities)
        return {"values": dict(self.values), "withheld": withheld, "identities": identities}

    @classmethod
    def from_record(cls, record: Record, *, projected: bool = False) -> Self:
        withheld, identities = record.get("withheld", ()), record.get("identities", ())
        return cls(record.get("values", {}), frozenset(withheld), tuple(identities), projected)


@frozen
class RecordedGate:
    """A `PairedGate` as a run stores it: by the id of its check."""

    assertion_id: str
    alpha: float
    min_drop: float
    max_case_drop: float | None

    def __post_init__(self) -> None:
        check("gate", self.to_record())

    def to_record(self) -> Record:
        return dict(vars(self))
