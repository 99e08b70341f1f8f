"""The rows of a page. The core sorts and filters them; only those that are shown come to Python."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from digline._i18n import Words, figure
from digline.core.browse import Selection, case_records
from digline.core.comparison import Comparison
from digline.core.records import Record
from digline.core.rows import AssertionDelta
from digline.core.run import Run
from digline.core.verdict import Verdict

if TYPE_CHECKING:
    from digline._shapes import Listed, RunRow

T = TypeVar("T")

SERIOUS = frozenset(
    {"worse", "failing", "unjudged", "edited", "dropped", "incomparable", "differs"}
)
"""The sections that are open, and that may list many rows."""

_IN_FULL = SERIOUS | {"aggregates", "suspended", "calibration"}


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

    sections = sections_of(selection.of_comparison(comparison), selection, rows)
    if selection.section in ("", "suspended"):
        sections |= run_sections(run, selection._replace(section="suspended"), words)
    return sections


def run_sections(run: Run, selection: Selection, words: Words) -> dict[str, Section]:
    found = selection.of_run(run)
    return sections_of(found, selection, lambda entries: (_row(entry, words) for entry in entries))


def sections_of(
    found: "Mapping[str, Listed[T]]", selection: Selection, rows: Callable[[list[T]], Iterable[Row]]
) -> dict[str, Section]:
    """The sections that the core `found`, with their items made `rows`."""
    sections = {}
    for name, listed in found.items():
        limit = selection.limit if name in _IN_FULL else selection.unremarkable_limit
        sections[name] = Section(listed["count"], list(rows(listed["first"][:limit])))
    return sections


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


def _row(entry: "RunRow", words: Words) -> Row:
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
        band=(band["low"], band["high"]) if band else None,
    )


class Evidence(NamedTuple):
    """What a run recorded of a case: its distinct responses, each with how often it came."""

    responses: list[tuple[Record, int]]
    error_kind: str | None


def evidence_in(run: Run) -> Callable[[Row], Evidence]:
    """Looks up the evidence for a row, reading each case once."""
    nothing = Evidence([], None)
    has_responses = run.has_responses and not run.redacted

    @cache
    def of_case(position: int) -> Evidence:
        [case] = case_records(run, [position])
        responses = case.get("responses", ()) if has_responses else ()
        shown = ("input", "output", "tool_calls", "oversize", "withheld")
        distinct = Counter(json.dumps({key: r.get(key) for key in shown}) for r in responses)
        return Evidence([(json.loads(r), n) for r, n in distinct.items()], case.get("error_kind"))

    def of_row(row: Row) -> Evidence:
        wanted = row.now and (has_responses or row.mark == "errored")
        position = run.position(row.case_id) if wanted else None
        return nothing if position is None else of_case(position)

    return of_row
