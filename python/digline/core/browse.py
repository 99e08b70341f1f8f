"""Views of large runs that Rust computes: sections of rows, binned scores, findings, history.

Only what is shown comes to Python. The Rust side is `rust/browse`, `explain` and `history`.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, TypeVar, cast

from digline import _native
from digline._startup import collector_paused
from digline.core.comparison import Comparison
from digline.core.records import Record, Sink, encode, utf8_json
from digline.core.run import Run

if TYPE_CHECKING:
    from digline._shapes import CheckScores, Decision, HistorySummary, Listed, Movement, RunRow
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
    """Which rows to show: `case` is a part of an id, and an empty text selects everything."""

    section: str = ""
    case: str = ""
    check: str = ""
    start: int = 0
    limit: int = 2000
    unremarkable_limit: int = 200

    @property
    def narrows(self) -> bool:
        return bool(self.section or self.case or self.check)

    def of_comparison(self, comparison: Comparison) -> "dict[str, Listed[int]]":
        """The indices of the rows in each section that has any, the most serious first."""
        text = _native.comparison_sections(comparison.native, self._record())
        return cast("dict[str, Listed[int]]", json.loads(text))

    def of_difference(self, comparison: Comparison) -> "dict[str, Listed[int]]":
        """The same for a diff, whose one section has the rows that differ."""
        text = _native.difference_sections(comparison.native, self._record())
        return cast("dict[str, Listed[int]]", json.loads(text))

    def of_run(self, run: Run) -> "dict[str, Listed[RunRow]]":
        """The same for a run alone, with the rows themselves."""
        text = _native.run_sections(run.document, self._record())
        return cast("dict[str, Listed[RunRow]]", json.loads(text))

    def _record(self) -> bytes:
        return encode(self._asdict() | {"section": self.section or None})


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

        for start in range(0, len(self), self._BATCH):
            for baseline, recorded_at, run_key, decision in self._native.rows(start, self._BATCH):
                yield baseline, recorded_at, run_key, described(decision)
