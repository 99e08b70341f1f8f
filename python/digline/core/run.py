"""`Run`: every verdict of one execution of a suite, and the settings that it ran under."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, field
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

from digline import _native
from digline._native import SCHEMA, Document
from digline._native import run_key as run_key
from digline._startup import frozen
from digline.core.records import Lazy, ParsedCase, Record, canonical, check, encode, given
from digline.core.usage import RunUsage
from digline.core.verdict import Verdict

if TYPE_CHECKING:
    from digline.core.result import CaseResult


ConfigValue: TypeAlias = str | int | float | bool | None
"""The value of a setting in a target's or a judge's `config`."""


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
    """What a target or the judges were set to. `withheld` names the values that were redacted.

    `named` is those of the names that are digline's own words, which a projection leaves in clear.
    """

    values: Mapping[str, ConfigValue] = field(default_factory=dict)
    withheld: frozenset[str] = frozenset()
    identities: tuple[str, ...] = ()
    projected: bool = False
    _: KW_ONLY
    named: frozenset[str] | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        check("projected config" if self.projected else "config", self.to_record())

    def to_record(self) -> Record:
        withheld, identities = list(self.withheld), list(self.identities)
        named = None if self.named is None else list(self.named)
        return given(
            values=dict(self.values), withheld=withheld, identities=identities, named=named
        )

    @classmethod
    def from_record(cls, record: Record, *, projected: bool = False) -> Self:
        withheld, identities = record.get("withheld", ()), record.get("identities", ())
        named = None if record.get("named") is None else frozenset(record["named"])
        values = record.get("values", {})
        return cls(values, frozenset(withheld), tuple(identities), projected, named=named)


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


@frozen
class Exclusion:
    """A case that `promote --exclude` left out of a baseline: who decided so, and when."""

    case_id: str
    by: str
    at: str

    def __post_init__(self) -> None:
        check("exclusion", self.to_record())

    def to_record(self) -> Record:
        return dict(vars(self))


class PromotedFrom(NamedTuple):
    """The keys of the runs behind a baseline: of some `cases`, by id, and of the other cases."""

    run: str
    cases: Mapping[str, str]


class Adaptive(NamedTuple):
    """Marks a run that was made for an adaptive baseline, or against one."""

    for_baseline: bool = False
    stopped_early: bool = False
    """It was red before all of its cases were asked."""


class Sources(NamedTuple):
    """What a run's answers depended on. Keys are paths, of which a folder's ends in `/`."""

    suite: str = ""
    """The suite's file or module, with its attribute unless that is `suite`."""
    target: str = ""
    """The `--target`, if one was given."""
    settings: str = ""
    """The digest of the settings that the target and the judges declared."""
    files: Mapping[str, str] = {}
    """The digest of each file that was read, and of the names in each folder that was listed."""
    ignored: Mapping[str, str] = {}
    """The same for those that git ignores, and for modules outside the project."""
    ignored_data: bool = False
    """Whether a baseline's run read something git-ignored other than a `.env` file."""
    env: Mapping[str, str] = {}
    """The digest of each variable that the suite names."""
    unseen: str = ""
    """Why the application's code was out of sight, if it was and no `sources` were declared."""
    tracked: str = ""
    """In that event, the digest of all the other files that git tracks."""
    case_files: Mapping[str, str] = {}
    """The files that the cases came from. They are no sources: each case has its own digest."""
    skipped: Sequence[str] = ()
    """Case files and the run's own output, which a glob, a folder or `tracked` would take in."""
    skipped_ignored: Sequence[str] = ()
    """The same for those that git ignores, whose names reach no baseline."""
    only_cases: Sequence[str] | None = None
    """After `promote --case`, the cases that were measured on these sources."""

    def all_skipped(self) -> set[str]:
        return {*self.skipped, *self.skipped_ignored}


# The fields that a document holds just as `Run` does.
_PLAIN = (
    *("tenant", "environment", "suite", "config_hash", "created_at", "git_commit"),
    *("redacted", "projected", "digline_version", "rejudged_from", "promoted_at", "judge_samples"),
    *("carried_over", "trial", "per_answer", "schema_version"),
)


@frozen
class Run:
    """A run or a baseline. Building one that could not be stored raises `ValueError`.

    One that was read keeps its cases in Rust, and `results` converts them as they are asked for.
    It is written at `schema_version`, without the keys of newer schemas. By default that is the
    oldest which has all of its keys, and it is raised for a reviewed answer or an exclusion.
    """

    tenant: str
    environment: str
    suite: str
    config_hash: str
    created_at: str
    git_commit: str | None = None
    results: Sequence["CaseResult"] = ()
    aggregate: Sequence[Verdict] = ()
    metadata: Mapping[str, object] = field(default_factory=dict)
    artifacts: Mapping[str, Artifact] = field(default_factory=dict)
    pinned: tuple[str, ...] = ()
    target_config: SystemConfig = field(default_factory=SystemConfig)
    judge_config: SystemConfig = field(default_factory=SystemConfig)
    redacted: bool = False
    projected: bool = False
    digline_version: str = ""
    rejudged_from: str | None = None
    promoted_at: str = ""
    resumed_at: tuple[str, ...] = ()
    judge_samples: int = 0
    usage: RunUsage | None = None
    modules_unchecked: tuple[str, ...] | None = None
    gates: tuple[RecordedGate, ...] = ()
    sources: Sources | None = None
    carried_over: int = 0
    trial: bool = False
    adaptive: Adaptive | None = None
    per_answer: Mapping[str, Any] | None = field(default=None, compare=False)
    excluded_at_promotion: tuple[Exclusion, ...] = ()
    promoted_from: PromotedFrom | None = None
    expectations: Mapping[str, Sequence[str]] | None = None
    schema_version: int = field(default=0, compare=False)
    strict: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        state = vars(self)
        state["aggregate"] = tuple(self.aggregate)
        wanted, state["schema_version"] = self.schema_version, self.schema_version or SCHEMA
        if isinstance(self.results, _StoredCases):
            state["_document"] = Document(encode(self._record(())), self.results.document)
        else:
            state["results"] = tuple(self.results)
            state["_document"] = Document(encode(self._record(self.results)))
        if not wanted:
            state["_document"] = self.document.at_schema(None)
        state["schema_version"] = self.document.schema

    @property
    def document(self) -> Document:
        """The same run in the Rust core."""
        document: Document = vars(self)["_document"]
        return document

    @property
    def key(self) -> str:
        """The name under which the run is filed: its time, then its `config_hash`."""
        return self.document.key

    @property
    def upgraded_from(self) -> int | None:
        """The older schema that its file had, if it was upgraded on reading."""
        return self.document.upgraded_from

    @property
    def is_for_baseline(self) -> bool:
        """Whether it was sampled for a baseline. Runs against such a baseline are adaptive."""
        return self.adaptive is not None and self.adaptive.for_baseline

    @property
    def stopped_early(self) -> bool:
        return self.adaptive is not None and self.adaptive.stopped_early

    @property
    def has_responses(self) -> bool:
        """Whether any of the target's answers was recorded."""
        return self.document.has_responses

    @property
    def cases_without_responses(self) -> int:
        """How many of the cases that were asked have no recorded answer."""
        return self.document.cases_without_responses()

    def position(self, case_id: str) -> int | None:
        """Where that case is in `results`, if it is."""
        return self.document.position(case_id)

    @classmethod
    def of(cls, document: Document) -> Self:
        """The run that the core has already validated."""
        run = object.__new__(cls)
        fields = _fields(json.loads(document.header()))
        vars(run).update(fields, results=_StoredCases(document), _document=document)
        return run

    def with_results(self, cases: Sequence[ParsedCase]) -> Self:
        """This run with other cases."""
        return self.of(self.document.with_results(cases))

    def with_cases_of(self, runs: Sequence["Run"], picks: Sequence[tuple[int, int]]) -> Self:
        """This run with other cases: each pick is an index into `runs` and a position there."""
        return self.of(self.document.with_cases([run.document for run in runs], picks))

    def case_ids(self) -> list[str]:
        """The ids of `results`, without converting those."""
        return self.document.case_ids()

    def __reduce__(self) -> tuple[Any, ...]:
        return self.of, (self.document,)

    def _record(self, results: Sequence["CaseResult"]) -> Record:
        return given(
            **{name: getattr(self, name) for name in _PLAIN},
            results=[case.to_record(redacted=self.redacted) for case in results],
            aggregate=[verdict.to_record(redacted=self.redacted) for verdict in self.aggregate],
            metadata=canonical(self.metadata),
            artifacts={key: artifact.to_record() for key, artifact in self.artifacts.items()},
            pinned=list(self.pinned),
            target_config=self.target_config.to_record(),
            judge_config=self.judge_config.to_record(),
            resumed_at=list(self.resumed_at),
            usage=self.usage and self.usage.to_record(),
            modules_unchecked=self.modules_unchecked,
            sources=self.sources and self.sources._asdict(),
            promoted_from=self.promoted_from and self.promoted_from._asdict(),
            adaptive=self.adaptive and self.adaptive._asdict(),
            excluded_at_promotion=[each.to_record() for each in self.excluded_at_promotion],
            expectations=self.expectations,
            gates=[gate.to_record() for gate in self.gates],
            strict=list(self.strict),
        )


def _fields(header: Record) -> Record:
    get = header.get
    config = partial(SystemConfig.from_record, projected=header["projected"])
    modules, adaptive = get("modules_unchecked"), get("adaptive")
    return {name: header[name] for name in _PLAIN if name in header} | {
        "aggregate": tuple(map(Verdict.from_record, header["aggregate"])),
        "metadata": header["metadata"],
        "artifacts": {key: Artifact(**record) for key, record in header["artifacts"].items()},
        "pinned": tuple(get("pinned", ())),
        "target_config": config(header["target_config"]),
        "judge_config": config(header["judge_config"]),
        "resumed_at": tuple(get("resumed_at", ())),
        "usage": get("usage") and RunUsage.from_record(header["usage"]),
        "modules_unchecked": None if modules is None else tuple(modules),
        "sources": Sources(**header["sources"]) if "sources" in header else None,
        "promoted_from": get("promoted_from") and PromotedFrom(**header["promoted_from"]),
        "adaptive": adaptive and Adaptive(**adaptive),
        "strict": tuple(get("strict", ())),
        "excluded_at_promotion": tuple(
            Exclusion(**record) for record in get("excluded_at_promotion", ())
        ),
        "expectations": get("expectations"),
        "gates": tuple(RecordedGate(**record) for record in get("gates", ())),
    }


class _StoredCases(Lazy["CaseResult"]):
    def __init__(self, document: Document) -> None:
        super().__init__(document.case_count, partial(_read_cases, document))
        self.document = document


def _read_cases(document: Document, positions: Sequence[int]) -> list["CaseResult"]:
    from digline.core.result import CaseResult  # a gate reads no case, and so never defines it

    return [CaseResult.from_record(record) for record in json.loads(document.cases(positions))]


def __getattr__(name: str) -> object:
    """`RecordedStep`, which suites import from here too. A gate never needs its module."""
    if name != "RecordedStep":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from digline.core.result import RecordedStep

    return RecordedStep


def run_from_json(payload: str | bytes) -> Run:
    """The run in a document's text. Raises `DocumentRefusedError`, naming the fault's place."""
    data = payload.encode("utf-8", "surrogatepass") if isinstance(payload, str) else payload
    return Run.of(Document(data))
