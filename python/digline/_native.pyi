"""The Rust core. Only `digline.core` and `digline.store` import it.

Structured answers are JSON text, typed in `digline._shapes`; records given to it are JSON in UTF-8.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self, TypeAlias, TypeVar, final

__all__ = [
    "DEBUG_BUILD",
    "MAX_DEPTH",
    "NEWEST_SCHEMA",
    "SCHEMA",
    "VERSION",
    "AnswerFile",
    "CaseList",
    "Comparison",
    "DeclaredCases",
    "Difference",
    "Document",
    "Findings",
    "Header",
    "History",
    "ParsedCase",
    "Reasker",
    "Register",
    "ascii_json",
    "check_record",
    "check_register",
    "check_score",
    "check_scores",
    "check_threshold",
    "check_verdict",
    "compare",
    "estimate_reasks",
    "file_digests",
    "flat_canonical",
    "is_token",
    "migrate",
    "movements",
    "read_headers",
    "read_lineages",
    "read_runs",
    "register_line",
    "release_memory",
    "round6",
    "run_key",
    "same_artifact",
    "schema_of_file",
    "short_sha256",
    "value_digest",
    "verdict",
    "visible_json",
]

VERSION: str
DEBUG_BUILD: bool
SCHEMA: int
NEWEST_SCHEMA: int
MAX_DEPTH: int

_T = TypeVar("_T")
_Sink: TypeAlias = Callable[[bytes], object]
_Rename: TypeAlias = Callable[[str, str], str]
_Declared: TypeAlias = tuple[Sequence[str], Sequence[str]]  # subject ids, watching ids

@final
class ParsedCase:
    """A valid result of one case, from its JSON. Raises `ValueError` for any other text."""

    def __new__(cls, text: str) -> Self: ...
    def without_responses(self) -> ParsedCase: ...

@final
class Document:
    """A valid run or baseline. It never changes."""

    def __new__(cls, data: bytes, cases_of: Document | None = None) -> Self:
        """Parse and validate `data`, taking the cases of `cases_of` in place of its own."""
    def __getnewargs__(self) -> tuple[bytes]: ...
    @property
    def key(self) -> str: ...
    @property
    def case_count(self) -> int: ...
    @property
    def has_responses(self) -> bool: ...
    @property
    def upgraded_from(self) -> int | None:
        """The older schema that the text had."""
    @property
    def schema(self) -> int: ...
    def at_schema(self, schema: int | None) -> Document:
        """To be written at `schema`, or at a newer one if it needs that. None loses no key."""

    def with_origins(self, builtin: Sequence[str], has_settings: tuple[bool, bool]) -> Document:
        """With each verdict's `origin`, and `named` where the target or judge has settings."""

    def with_checksums(self, kept: Document, taken: Document, taken_ids: set[str]) -> Document:
        """With checksums of what its cases expected: some in `taken`, the others in `kept`."""

    def gated_ids(self) -> list[str]:
        """The cases that its checksums cover, sorted."""

    def expects_as(self, run: Document) -> bool | None:
        """Whether its checksums hold for the cases of `run`. None where nothing tells."""

    def header(self) -> str:
        """The document without its cases."""
    def usage(self) -> str:
        """[the stored `usage`, the stored `per_answer`], each null if it has none"""
    def cases(self, positions: Sequence[int]) -> str: ...
    def position(self, case_id: str) -> int | None: ...
    def case_ids(self) -> list[str]: ...
    def thin_cases(self, samples: int) -> list[str]:
        """The ids of the scored cases that were asked fewer times than that."""
    def cases_without_responses(self) -> int:
        """How many cases that the target answered have no recorded answer."""
    def with_results(self, cases: Sequence[ParsedCase]) -> Document: ...
    def with_cases(self, runs: Sequence[Document], picks: Sequence[tuple[int, int]]) -> Document:
        """This run with other cases: each pick is an index into `runs` and a position there."""
    def write(
        self,
        sink: _Sink,
        answered: Callable[[str], bytes | None] | None = None,
        carried: Callable[[str], Sequence[AnswerFile]] | None = None,
    ) -> None:
        """Hand the stored form to `sink`, in chunks.

        `answered` gives for a case's id the journal's line that has its responses, if any.
        `carried` gives the files to look in, for a case that was read without its responses.
        """
    def health(self, declared: _Declared | None) -> str:
        """A `Health`."""
    def contradictions(self) -> str: ...
    def not_run(self, case_ids: Sequence[str]) -> str:
        """A `Listed` of the ids that are absent or suspended."""
    def partly_judged(self) -> list[tuple[tuple[str, str], int, int]]:
        """((case id, check), judged, asked) for each scored verdict with errored samples."""
    def forbidden_artifacts(self) -> list[str]:
        """The keys of files that lie outside the project, or in `.git` or `.digline`."""
    def promoted(self, at: str, with_answers: bool = False) -> Document: ...
    def with_answers_of(self, runs: Sequence[Document]) -> Document:
        """This baseline, with the answers that it scored, as far as `runs` have them."""
    def redacted(self, disclosure: bytes) -> Document: ...
    def projected(self, mint: _Rename) -> Document: ...
    def resolved(self, name_of: _Rename) -> Document: ...

@final
class AnswerFile:
    """The open file of a `run` that was read without its answers."""

    def __new__(cls, path: Path, run: Document) -> Self: ...

@final
class DeclaredCases:
    """The digests of a suite's cases. `digline.core.provenance.CaseDigests` has the details."""

    def __new__(
        cls,
        cases: Sequence[object],
        folder: str,
        context_is_expected: bool,
        simplify: Callable[[object], object],
    ) -> Self: ...
    def digest(self) -> str: ...
    def inputs_differing_from(self, other: DeclaredCases) -> list[str]: ...
    def changes(self, run: Document) -> str: ...
    def reusable(self, runs: Sequence[Document]) -> list[tuple[int, int] | None]: ...
    def recorded_in(self, run: Document, replayed: Document | None) -> Document: ...

@final
class Reasker:
    """`digline.core.adaptive.Reasker` has the details."""

    def __new__(cls, baseline: Document, fail_fast: bool) -> Self: ...
    def add(self, batches: Sequence[Document], last: bool) -> None: ...
    def take(self, limit: int) -> str:
        """A list of a case id and assertion ids."""
    def record(self, case_id: str, assertion_id: str, score: float | None) -> None: ...
    @property
    def should_stop(self) -> bool: ...
    @property
    def open(self) -> int: ...
    def estimate(self) -> str: ...
    def recorded_in(self, run: Document, stopped_early: bool) -> Document: ...

def estimate_reasks(
    run: Document, baseline: Document, case_ids: Sequence[str], samples: int
) -> str:
    """The fields of `digline.core.adaptive.ReaskEstimate`."""

@final
class Header:
    """A valid run, less its cases. The properties are those of `Run`."""

    @property
    def key(self) -> str: ...
    @property
    def tenant(self) -> str: ...
    @property
    def suite(self) -> str: ...
    @property
    def environment(self) -> str: ...
    @property
    def created_at(self) -> str: ...
    @property
    def config_hash(self) -> str: ...
    @property
    def git_commit(self) -> str | None: ...
    @property
    def digline_version(self) -> str: ...
    @property
    def rejudged_from(self) -> str | None: ...
    @property
    def case_count(self) -> int: ...
    @property
    def upgraded_from(self) -> int | None: ...
    @property
    def causes(self) -> list[str]:
        """Why the run is no answer, whatever it is compared with."""
    @property
    def exit_code(self) -> int:
        """The gate's, against the baseline that it was read with, or else alone."""
    def check_scores(self) -> str:
        """What `check_scores` gave while it had its cases."""
    @property
    def document(self) -> Document:
        """The run as if it had no case: for its aggregates, files and configurations."""

@final
class Comparison:
    """The rows of two documents. A list of ints is a list of row indices."""

    def __len__(self) -> int: ...
    def summary(self) -> str:
        """A `Summary`."""
    def overview(self) -> str:
        """An `Overview`."""
    def provenance(self) -> str:
        """Every changed source and every edited case, of which the summary has the first few."""
    def cases_changed(self) -> tuple[list[str], list[str]]: ...
    def shape(self) -> str: ...
    def details(self, indices: Sequence[int]) -> str:
        """A `Detail` for each."""
    def counted(self, outcomes: Sequence[str]) -> list[int]: ...
    def incomparable(self) -> list[int]: ...
    def calibration(self) -> list[int]: ...
    def moved_canaries(self) -> list[int]: ...
    def worst_first(self) -> list[int]: ...
    def concerns(self) -> list[tuple[str | None, str, str]]:
        """(case id, check, concern) for every row; None is the id of an aggregate or a gate."""
    def write_deltas(self, sink: _Sink, indices: Sequence[int] | None = None) -> None:
        """Hand the `deltas` array of `compare --json full` to `sink`, in chunks."""

@final
class Difference:
    """A comparison read as a diff: its baseline is the left side, and its run the right."""

    def __new__(cls, comparison: Comparison) -> Self: ...
    def counts(self) -> str: ...
    def means(self) -> str:
        """A `MeanDifference` for each check and aggregate."""
    def every_check(self) -> list[int]: ...
    def widest_first(self) -> list[int]:
        """The rows that are not the same: by outcome, flips first, then by the gap."""
    def checks(self, indices: Sequence[int]) -> str:
        """The records of `CheckDifference`s."""
    def write_checks(self, sink: _Sink, indices: Sequence[int] | None = None) -> None:
        """Hand the `checks` array of `diff --json full` to `sink`, in chunks."""

@final
class Findings:
    """The checks that `explain` lists, of a comparison or of a run alone."""

    def __new__(cls, source: Comparison | Document) -> Self: ...
    def outline(self) -> str:
        """[the distinct `FindingFacts`s, [case id, check, index of its facts] for each line]"""
    def uncertain(self) -> int: ...
    def write_facts(self, sink: _Sink, first: bytes, most: int | None) -> None:
        """Hand the `facts` array to `sink`: the items of the array `first`, then the checks."""

@final
class Register:
    """A register's distinct entries, oldest first. It is read in parallel, without the GIL."""

    def __new__(cls, path: Path | None = None, since: str | None = None) -> Self:
        """Read the file at `path`, or what a log from `since` on needs. With none, it is empty."""
    def __len__(self) -> int: ...
    @property
    def torn(self) -> str | None:
        """Why the last line was left out, with its number and what to do."""
    def entries(self, positions: Sequence[int]) -> str: ...
    def disposition(self, run_key: str, baseline_key: str) -> str | None: ...

@final
class History:
    """Runs, a baseline and a register over a window. Its length is that of the entries in it."""

    def __new__(
        cls,
        runs: Sequence[Header],
        baseline: Document | None,
        register: Register,
        since: str | None,
        until: str | None,
    ) -> Self: ...
    def __len__(self) -> int: ...
    def summary(self) -> str:
        """[a `HistorySummary`, how many are unread]"""
    def write_unread(self, sink: _Sink) -> None:
        """Hand the `on_record_not_read` array to `sink`, in chunks."""
    def write_entries(self, sink: _Sink) -> None:
        """Hand the `register` array to `sink`, in chunks."""
    def rows(
        self, start: int, count: int, describe: Callable[[str], _T]
    ) -> list[tuple[tuple[str, str | None] | None, str, str, _T]]:
        """For each entry: the baseline's key and `promoted_at` if that key is not the previous
        entry's, `recorded_at`, the run's key, and what `describe` makes of a `Decision`."""

def check_register(path: Path) -> None:
    """Refuse a register that is unreadable or torn, in memory that does not grow with it."""

def register_line(
    comparison: Comparison, declared: _Declared | None, disposition: str, recorded_at: str
) -> bytes:
    """The entry for this decision, with the comparison's verdict and counts."""

def verdict(
    run: Document, comparison: Comparison | None, declared: _Declared | None, stale: bool
) -> str:
    """A `GateVerdict`."""

def compare(run: Document, baseline: Document) -> Comparison: ...
def read_runs(
    paths: Sequence[Path], cases: bool = True, answers: bool = True
) -> list[Document | Exception]:
    """Read the files in parallel, without the GIL."""

def read_headers(
    paths: Sequence[Path], baseline: Document | None = None, declared: _Declared | None = None
) -> list[Header | Exception]:
    """As `read_runs`, but keeping no case. A file that is no JSON object gives an `OSError`."""

def read_lineages(paths: Sequence[Path]) -> list[str | Exception]:
    """A `digline.store.removal.Lineage` for each file that is a JSON object, valid or not."""

def migrate(path: Path, current: int, to: int) -> tuple[int, bytes] | None:
    """The file's schema and its bytes at the schema `to`; None if it is at `current` or above."""

def schema_of_file(path: Path) -> int | None:
    """The schema that the file declares, valid or not. None if it is no JSON object."""

def release_memory() -> None:
    """Give the system what dropped documents took up, which Python's objects could not reuse."""

def short_sha256(text: str) -> str: ...
def value_digest(value: object, folder: str, simplify: Callable[[object], object]) -> str: ...
def file_digests(paths: Sequence[str]) -> list[str | None]:
    """Read the files in parallel, without the GIL. None stands for one that cannot be read."""

def run_key(created_at: str, config_hash: str) -> str: ...
def same_artifact(a: bytes, b: bytes) -> bool: ...
def ascii_json(value: object) -> str | None:
    """Compact JSON with sorted keys. None unless `value` is of JSON's types or tuples."""

def flat_canonical(dict: dict[object, object]) -> dict[str, object] | None:
    """With sorted keys and rounded floats. None unless it holds only text and finite numbers."""

def visible_json(text: str) -> str:
    """A JSON text with the characters that hide or reorder text spelt out."""

@final
class CaseList:
    """The cases of a page. `runs` are those behind a baseline, and have its answers."""

    def __new__(
        cls, source: Comparison | Document, is_diff: bool, runs: Sequence[Document]
    ) -> CaseList: ...
    def cards(self, selection: bytes) -> str:
        """The `Cards` that the record of a `Selection` asks for."""
    def index(self, length: int) -> str:
        """By section, an entry for each case that changed, with its texts cut to `length`."""

def check_scores(run: Document) -> str:
    """Each check's mean, failures and binned scores over the ordinary cases."""

def movements(comparison: Comparison) -> str:
    """By assertion id, the binned (before, now, how many) of each outcome."""

# The reader's own rules. Each raises ValueError.
def check_score(
    score: float | None,
    samples: Sequence[float],
    sample_min: float | None,
    sample_max: float | None,
    sample_means: bool,
) -> None: ...
def is_token(text: str) -> bool: ...
def check_threshold(threshold: float, tolerance: float, width: float | None) -> None: ...
def check_verdict(
    status: str, score: float | None, threshold: float, tolerance: float, width: float | None
) -> None: ...
def round6(value: float) -> float:
    """As `round(value, 6)`."""

def check_record(kind: str, record: bytes) -> None: ...
