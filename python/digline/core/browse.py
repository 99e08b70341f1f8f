"""Views of large runs that Rust computes: cards of cases, binned scores, findings, history.

Only what is shown comes to Python. The Rust side is `rust/browse`, `explain` and `history`.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, TypeVar, cast

from digline import _native
from digline._startup import collector_paused
from digline.core.comparison import Comparison
from digline.core.records import Record, Sink, encode, utf8_json
from digline.core.run import Run
from digline.text import stored

if TYPE_CHECKING:
    from digline._shapes import Cards, CheckScores, Decision, HistorySummary, Movement
    from digline.core.reasons import FindingFacts

T = TypeVar("T")

Header: TypeAlias = _native.Header
"""A valid run, less its cases."""


def header_record(run: Run | Header) -> Record:
    """The stored document, less its cases."""
    return cast("Record", json.loads(run.document.header()))


def case_records(run: Run, positions: Sequence[int]) -> list[Record]:
    """Those cases, as they are stored."""
    return cast("list[Record]", json.loads(run.document.cases(positions)))


def check_scores(run: Run | Header) -> "list[CheckScores]":
    """Each check's mean, failures and binned scores over the ordinary cases."""
    text = _native.check_scores(run.document) if isinstance(run, Run) else run.check_scores()
    return cast("list[CheckScores]", json.loads(text))


def movements(comparison: Comparison) -> "dict[str, Movement]":
    """By assertion id, where the cases of each outcome scored before and now."""
    return cast("dict[str, Movement]", json.loads(_native.movements(comparison.native)))


class Selection(NamedTuple):
    """Which cases to show. `case` is a part of an id, and an empty text selects everything."""

    section: str = ""
    case: str = ""
    text: str = ""
    check: str = ""
    group: str = ""
    start: int = 0
    limit: int = 2000
    unremarkable_limit: int = 200

    @property
    def narrows(self) -> bool:
        return bool(self.section or self.case or self.text or self.check or self.group)


IndexEntry: TypeAlias = tuple[str, str | None, list[str], list[str]]
"""A case's id, its group, the checks that moved, and its input, two answers and other texts."""


class CaseList:
    """The cases of a comparison, a diff or a run alone. `runs` have the answers of a baseline."""

    def __init__(
        self, source: Comparison | Run, runs: Sequence[Run] = (), *, is_diff: bool = False
    ) -> None:
        native = source.document if isinstance(source, Run) else source.native
        self._native = _native.CaseList(native, is_diff, [run.document for run in runs])

    def cards(self, selection: Selection, declaring: Sequence[str] = ()) -> "Cards":
        """By section, the worst first. The cases `declaring` count as holding the wanted text."""
        more = {"section": selection.section or None, "declaring": declaring}
        with collector_paused():
            return cast("Cards", json.loads(self._native.cards(encode(selection._asdict() | more))))

    def index(self, length: int) -> dict[str, list[IndexEntry]]:
        """Every case that changed, in the order of the cards, with the start of each text."""
        with collector_paused():
            return cast("dict[str, list[IndexEntry]]", json.loads(self._native.index(length)))


def visible_json(data: object) -> bytes:
    """`data` as compact JSON, with the characters that hide or reorder text spelt out."""
    text = stored(json.dumps(data, ensure_ascii=False, separators=(",", ":")))
    return _native.visible_json(text).encode()


FindingLine: TypeAlias = tuple[str | None, str | None, int]
"""A case id, or None for an aggregate; a check, or None for a suspension; an index of facts."""


class Findings:
    """The checks that `explain` lists, of a comparison or of a run alone."""

    def __init__(self, source: Comparison | Run) -> None:
        self._native = _native.Findings(
            source.document if isinstance(source, Run) else source.native
        )

    def outline(self) -> "tuple[list[FindingFacts], list[FindingLine]]":
        """The distinct facts, and the lines that share them, the worst first."""
        from digline.core.reasons import FindingFacts

        with collector_paused():
            records, lines = json.loads(self._native.outline())
            return [FindingFacts(**record) for record in records], lines

    def uncertain(self) -> int:
        """How many of the judges' scores are near their threshold, or have split samples."""
        return self._native.uncertain()

    def write_facts(self, sink: Sink, first: Sequence[Record], most: int | None = None) -> None:
        """Write the `facts` array of `explain --json`: the items of `first`, then the checks.

        A tally that lists what it counts is given the `most` of that, or all.
        """
        self._native.write_facts(sink, utf8_json(json.dumps(first, ensure_ascii=False)), most)


class History:
    """Runs, a baseline and a register over a period. Its length is the number of entries in it.

    `unread` counts the runs that the register or the baseline names, and that the store lacks.
    """

    _BATCH = 2048

    def __init__(self, native: _native.History) -> None:
        self._native = native
        self.summary: HistorySummary
        self.unread: int
        self.summary, self.unread = json.loads(native.summary())

    def __len__(self) -> int:
        return len(self._native)

    def write_unread(self, sink: Sink) -> None:
        """Write the `on_record_not_read` array of `log --json`."""
        self._native.write_unread(sink)

    def write_entries(self, sink: Sink) -> None:
        """Write the `register` array of `log --json`."""
        self._native.write_entries(sink)

    def entries(
        self, describe: "Callable[[Decision], T]"
    ) -> Iterator[tuple[tuple[str, str | None] | None, str, str, T]]:
        """For each entry: the baseline's key and `promoted_at` where that key changes, then
        `recorded_at`, the run's key, and what `describe` makes of the decision.
        """

        @cache  # there may be a million entries, which differ in few ways
        def described(decision: str) -> T:
            return describe(json.loads(decision))

        starts = range(0, len(self), self._BATCH)
        return chain.from_iterable(self._native.rows(at, self._BATCH, described) for at in starts)
