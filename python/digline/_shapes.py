"""The types of the JSON that the Rust core returns. Only the type checker imports this.

Each mirrors a serde struct, and `tests/compare/test_shapes.py` holds real payloads against it.
Parts of a stored document stay plain records, which `from_record` methods read.
"""

from collections.abc import Sequence
from typing import Any, Generic, Literal, NotRequired, TypeAlias, TypedDict, TypeVar

T = TypeVar("T")

Record: TypeAlias = dict[str, Any]
Scalar: TypeAlias = str | int | float | bool | None
Scope: TypeAlias = Literal["case", "run"]
Outcome: TypeAlias = Literal["regressed", "errored", "new", "missing", "improved", "unchanged"]
Change: TypeAlias = Literal["same", "changed", "new", "missing", "unknown"]
Place: TypeAlias = Sequence[str]  # a case id and a check's name


class Listed(TypedDict, Generic[T]):
    """A count, and the first few of what was counted."""

    count: int
    first: list[T]


# rust/document/health.rs and rust/compare/exit_code.rs


class Contradiction(TypedDict):
    assertion_id: str
    case_id: str
    check: str
    direction: Literal["passed_no", "failed_yes"]
    on_the_steps: bool
    score: float


class Agreement(TypedDict):
    """Of the reviewed answers that the judge scored, those where it said what the person did."""

    agreed: int
    interval: list[float]  # Wilson's, at 95%
    judged: int
    rate: float


class OutOfBand(TypedDict):
    case_id: str
    check: str
    score: float | None
    samples: list[float]
    low: float
    high: float


class ErrorCount(TypedDict):
    """The cases with one kind of error. `check` is empty where the target failed."""

    kind: Literal["target_raised", "target_shape", "disagreement", "check"]
    check: str
    cases: int


class Health(TypedDict):
    cases: int
    checks: int
    errored_checks: int
    suspended: int
    on_the_line: int
    nothing_judged: bool
    unjudged: Listed[str]  # the ids of cases with an errored verdict
    errors: list[ErrorCount]  # the commonest first
    unreconciled: Listed[Place]
    misnamed: Listed[Place]
    out_of_band: Listed[OutOfBand]
    contradictions: Listed[Contradiction]
    passed_no: int
    failed_yes: int
    agreement: Agreement | None
    errored_aggregates: Listed[str]
    suspended_aggregates: Listed[str]  # those left without a score by suspensions


class GateVerdict(TypedDict):
    exit_code: int
    causes: list[str]
    unjudged_causes: list[str]
    health: Health


# rust/compare


class ArtifactDelta(TypedDict):
    path: str
    outcome: Change
    before: str | None
    after: str | None
    before_sha: str
    after_sha: str
    withheld: bool
    pinned: bool
    reference_pinned: bool


class Pins(TypedDict):
    changed: list[str]
    unchecked: list[str]
    unreferenced: list[str]
    withdrawn: list[str]
    gone: list[str]
    lost: bool
    implicated: list[str]


class ConfigDelta(TypedDict):
    field: str
    outcome: Change
    before: Scalar
    after: Scalar
    withheld: bool


class ConfigChanges(TypedDict):
    deltas: list[ConfigDelta]
    changed: bool
    private_changed: list[str]
    private_same: list[str]


class RuleDelta(TypedDict):
    rule: str
    assertion_id: str
    scope: Scope
    outcome: Change
    direction: Literal["loosened", "tightened", ""]
    field: str
    expansion: Literal["new_group", "now_grouped", ""]
    before: float | None
    after: float | None


class Suspects(TypedDict):
    """The cases of one check that came out worse in an adaptive run."""

    confirmed: Listed[Sequence[Any]]  # a case id, and how many times in a row it was worse
    cleared: Listed[str]
    open: Listed[str]


class GateResult(TypedDict):
    outcome: Outcome
    alpha: float
    min_drop: float
    max_case_drop: float | None
    frozen: bool  # the baseline's parameters decided
    fired: list[Literal["shift", "breaks", "confirmed", "limit"]]
    shift_p: float | None
    under_min_drop: bool
    suspects: Suspects | None
    # The test for breaks, which neither a slice nor an adaptive run has.
    breaks_p: NotRequired[float]
    samples: NotRequired[int]
    discordant: NotRequired[int]
    broken: NotRequired[Listed[str]]
    samples_to_settle: NotRequired[int | None]
    over_limit: Listed[str]
    detectable_drop: float | None
    strict: bool
    declared_by_both: bool
    too_few_cases: bool


class Paired(TypedDict):
    """A check's mean change over its cases, and what its paired gate made of it."""

    check: str
    assertion_id: str
    group: str | None  # only for a slice
    cases: int
    carried_over: int
    before: float | None
    after: float | None
    mean_change: float | None
    interval: list[float] | None
    rose: int
    fell: int
    looks_like_noise: bool
    gate: GateResult | None
    slices: list["Paired"]


class Means(TypedDict):
    before: float | None
    now: float | None


class Provenance(TypedDict):
    sources_changed: Listed[str]
    tracked_files_changed: bool
    cases_edited: Listed[str]
    expectations_edited: Listed[str]
    unknown_expectation_edited: bool


class Summary(TypedDict):
    """All of a comparison but its rows: the `Tally`, the `Changes`, and `paired`."""

    counts: dict[Outcome, int]
    moved_canaries: int
    within_noise: int
    confirmed: Listed[str]
    cleared: Listed[str]
    unconfirmed: Listed[str]
    suspected: int
    denominator_moved: int
    by_baseline_limits: int
    unpaired: int
    edited: dict[str, Means]
    dropped: int
    dropped_cases: Listed[str]
    dropped_checks: list[str]
    added: int
    added_failing: int
    removed: int
    cases_added: int
    cases_removed: int
    agreement_before: Agreement | None
    nothing_compared: bool
    errored_gates: Listed[str]
    reference_unreconciled: list[Place]
    config_changed: bool
    artifacts: list[ArtifactDelta]
    artifacts_changed: bool
    pins: Pins
    target: ConfigChanges
    judge: ConfigChanges
    target_echoed: bool
    rules: list[RuleDelta]
    provenance: Provenance
    paired: list[Paired]


class CheckLine(TypedDict):
    """A check, an aggregate, or one group of either.

    The means are over the `cases` that both sides scored. With none, each is its side's own.
    """

    check: str
    assertion_id: str
    scope: Scope
    group: str | None
    status: Literal[
        "worse", "errored", "edited", "removed", "incomparable", "new", "better", "same"
    ]
    cases: int
    before: float | None
    after: float | None
    change: float | None
    interval: list[float] | None
    worse: int
    better: int
    errored: int


class WorstCase(TypedDict):
    case_id: str
    rows: list[int]  # for `Comparison.rows`, the worst first


class Overview(TypedDict):
    checks: list[CheckLine]
    groups: list[CheckLine]  # those that moved
    worst: Listed[WorstCase]
    run_rows: list[int]  # the gates and aggregates that need a look
    names: dict[str, str]  # by assertion id, `name[2]` for the second check of a name


class MeanDifference(TypedDict):
    """A check's or an aggregate's mean in two runs. It `favours` a side only if that is clear."""

    check: str
    assertion_id: str
    scope: Scope
    cases: int
    left: float | None
    right: float | None
    change: float | None
    interval: list[float] | None
    favours: Literal["left", "right", "neither"]


class Consumed(TypedDict):
    """What one answer took of the target, or of the judges. None is unknown."""

    cost_usd: float | None
    cost_partial: bool  # some calls reported no cost
    input_tokens: float | None  # cached ones too
    output_tokens: float | None


class Latency(TypedDict):
    median: int
    p95: int


class Spent(TypedDict):
    spent_usd: float | None
    spent_partial: bool  # some calls reported no cost


class UsageSummary(Spent):
    """A run's figures per answer, then what the run itself paid for."""

    target: Consumed
    judge: Consumed
    latency_ms: Latency | None
    spent_on: dict[str, Spent]  # the target, and the judge
    calls: int  # to the target


class Interval(TypedDict):
    """The range of a sampled verdict."""

    min: float
    max: float
    samples: int


class Denominator(TypedDict):
    considered: int
    excluded: dict[str, int]


class Detail(TypedDict):
    """A row of a comparison."""

    case_id: str
    assertion: str
    outcome: Outcome
    scope: Scope
    current: Record | None
    baseline: Record | None
    before: float | None
    after: float | None
    before_interval: Interval | None
    delta: float | None
    within_noise: bool
    noise_min: float | None
    noise_max: float | None
    noise_samples: int
    noise_asked: int | None
    noise_width: float | None
    noise_sd: float | None
    noise_judged: list[float]
    canary: bool
    calibration: bool
    reviewed: bool
    denominator_moved: bool
    denominators: list[int] | None
    counted: Denominator | None
    step: str
    concern: str
    by_baseline_limits: bool
    gate_effect: str | None
    times_worse: int
    band: list[float] | None


class ShapeSide(TypedDict):
    claims_unrecorded: int
    extremes: int
    sample_means: int
    scores: int
    single_claim: int


class Shape(TypedDict):
    """How often a judged check's scores sit at 0 or 1."""

    assertion_id: str
    check: str
    reference: ShapeSide | None
    run: ShapeSide


# rust/browse


class CheckScores(TypedDict):
    check: str
    assertion_id: str
    threshold: float
    scored: int
    failing: int
    mean: float
    bins: list[tuple[float, int]]  # score, how many


Cells: TypeAlias = list[tuple[float, float, int]]  # before, now, how many


class Movement(TypedDict):
    threshold: float
    regressed: Cells
    improved: Cells
    unchanged: Cells


class CardAnswers(TypedDict):
    shown: Record | None
    sample: tuple[int, int, float | None]
    others: list[str]


class CardCheck(TypedDict):
    check: str
    mark: str
    moved: bool
    before: float | None
    now: float | None
    below: float | None
    reason: str | None
    samples: list[float]
    reasks: list[float | None]
    row: int | None


class CaseCard(TypedDict):
    """rust/browse/cards.rs says what each field holds."""

    case_id: str
    group: str | None
    canary: bool
    band: Record | None
    good: bool | None
    error_kind: str | None
    suspended_reason: str | None
    has_digest: bool
    edited: bool
    before: CardAnswers | None
    now: CardAnswers | None
    checks: list[CardCheck]


class Cards(TypedDict):
    sections: dict[str, Listed[CaseCard]]
    run_rows: list[int]
    checks: list[str]
    groups: list[str]


# rust/history

Side: TypeAlias = Literal["target", "judge"]


class Sighting(TypedDict):
    provider: str
    sent: list[str]
    answered: str | None
    absence: str | None


class Span(Sighting):
    side: Side
    first_seen: str
    last_seen: str
    runs: int
    environments: list[str]
    unread_on_record: int


class Roll(TypedDict):
    side: Side
    provider: str
    sent: str
    before: str
    after: str
    last_before: str
    first_after: str
    silent_between: int
    unread_on_record: int


class Replay(TypedDict):
    key: str
    created_at: str
    source: str


class Spread(TypedDict):
    name: str
    latest: float
    reference: float | None
    low: float | None
    high: float | None
    runs: int
    excluded: dict[str, int]
    unidentified: int
    commits: int
    versions: list[str]
    within_run_low: float | None
    within_run_high: float | None


class Reference(TypedDict):
    key: str
    created_at: str
    promoted_at: str | None
    target: Sighting
    judge: Sighting


class Window(TypedDict):
    since: str | None
    until: str | None


class HistorySummary(TypedDict):
    """The keys of `log --json` that are about the runs and the baseline."""

    window: Window
    runs: int
    first: str | None
    last: str | None
    spans: list[Span]
    rolls: list[Roll]
    replays: list[Replay]
    spread: list[Spread]
    spread_absence: dict[str, int]
    reference: Reference | None


class LogFacts(HistorySummary):
    """With the keys that Python adds, about the files that were not read."""

    tenant: str
    suite: str
    skipped: dict[str, int]
    unreadable: int
    refused: int
    misfiled: int
    register_torn: bool
    register_unreadable: bool


class Decision(TypedDict):
    """What the text of `log` says of a register's entry, besides its time and its keys."""

    disposition: Literal["accepted", "rejected", "unsure"]
    superseded: bool
    exit_code: int
    regressed: int
    improved: int
    unjudged: int
    unpaired: int
    dropped: int
    contradicted: int
    canary_moved: bool
    nothing_judged: bool
    aggregate_unjudged: bool
    nothing_compared: bool
