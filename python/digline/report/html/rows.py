"""The rows of a page. The core sorts and filters them; only those that are shown come to Python."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from digline import _native
from digline._i18n import Words, figure
from digline.core.comparison import Comparison
from digline.core.records import Record, encode
from digline.core.rows import AssertionDelta
from digline.core.run import Run
from digline.core.verdict import Verdict

GRAVE = frozenset({"worse", "failing", "unjudged", "edited", "dropped", "incomparable", "differs"})
"""The sections that are open, and that may list many rows."""

_IN_FULL = GRAVE | {"aggregates", "suspended", "calibration"}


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

    def record(self) -> bytes:
        return encode(self._asdict() | {"section": self.section or None})

    def limit_of(self, section: str) -> int:
        return self.limit if section in _IN_FULL else self.unremarkable_limit


class Row(NamedTuple):
    """A check on a case; with no `case_id` an aggregate or a gate; with no `check` a suspension.

    `mark` is the outcome, or the status where there is no baseline. `reason` is the check's own.
    """

    mark: str
    case_id: str
    check: str = ""
    now: Verdict | None = None
    before: Verdict | None = None
    happened: str = ""
    reason: str | None = None
    canary: bool = False
    band: tuple[float, float] | None = None

    @property
    def change(self) -> float | None:
        now, before = (side.score.score if side else None for side in (self.now, self.before))
        return None if now is None or before is None else now - before


class Section(NamedTuple):
    total: int
    rows: list[Row]


def compared_sections(
    comparison: Comparison, run: Run, selection: Selection, words: Words
) -> dict[str, Section]:
    def rows(indices: list[int]) -> Iterable[Row]:
        return (_compared_row(delta, run, words) for delta in comparison.rows(indices))

    found = _native.comparison_sections(comparison.native, selection.record())
    sections = sections_of(found, selection, rows)
    if selection.section in ("", "suspended"):
        sections |= run_sections(run, selection._replace(section="suspended"), words)
    return sections


def run_sections(run: Run, selection: Selection, words: Words) -> dict[str, Section]:
    found = _native.run_sections(run.document, selection.record())
    return sections_of(found, selection, lambda entries: (_row(entry, words) for entry in entries))


def sections_of(
    found: str, selection: Selection, rows: Callable[..., Iterable[Row]]
) -> dict[str, Section]:
    """The sections that the core `found`, with their items made `rows`."""
    return {
        name: Section(listed["count"], list(rows(listed["first"][: selection.limit_of(name)])))
        for name, listed in json.loads(found).items()
    }


def _compared_row(delta: AssertionDelta, run: Run, words: Words) -> Row:
    stands_out = delta.concern in ("incomparable", "errored", "out_of_band")
    return Row(
        mark=delta.concern if stands_out else delta.outcome,
        case_id=delta.case_id,
        check=delta.assertion,
        now=delta.current,
        before=delta.baseline,
        happened=delta.described(words),
        reason=None if delta.paired else reason_of(delta, run),
        canary=delta.canary,
        band=delta.band,
    )


def reason_of(delta: AssertionDelta, run: Run) -> str | None:
    return delta.current.reason if delta.current and not run.redacted else None


def _row(entry: Record, words: Words) -> Row:
    if entry["verdict"] is None:
        return Row("suspended", entry["case_id"], reason=entry["suspended_reason"])
    verdict, band = Verdict.from_record(entry["verdict"]), entry["band"]
    score = verdict.score.score
    if score is None:
        mark, happened = "errored", words.say("Could not be judged.")
    else:
        mark = verdict.status
        happened = words.say(
            "Scored {score}, against the threshold {threshold}.",
            score=figure(score),
            threshold=figure(verdict.threshold),
        )
        if band:
            mark = "pass" if band["low"] <= score <= band["high"] else "out_of_band"
    return Row(
        mark=mark,
        case_id=entry["case_id"],
        check=verdict.name,
        now=verdict,
        happened=happened,
        reason=entry["verdict"].get("reason"),
        canary=entry["canary"],
        band=band and (band["low"], band["high"]),
    )


class Evidence(NamedTuple):
    """What a run recorded of a case: its distinct responses, each with how often it came."""

    responses: list[tuple[Record, int]]
    error_kind: str | None


def evidence_in(run: Run) -> Callable[[Row], Evidence]:
    """Looks up the evidence for a row, reading each case once."""
    document, nothing = run.document, Evidence([], None)
    has_responses = document.has_responses and not run.redacted

    @cache
    def of_case(position: int) -> Evidence:
        [case] = json.loads(document.cases([position]))
        responses = case.get("responses", ()) if has_responses else ()
        shown = ("input", "output", "tool_calls", "oversize", "withheld")
        distinct = Counter(json.dumps({key: r.get(key) for key in shown}) for r in responses)
        return Evidence([(json.loads(r), n) for r, n in distinct.items()], case.get("error_kind"))

    def of_row(row: Row) -> Evidence:
        wanted = row.now and (has_responses or row.mark == "errored")
        position = document.position(row.case_id) if wanted else None
        return nothing if position is None else of_case(position)

    return of_row
