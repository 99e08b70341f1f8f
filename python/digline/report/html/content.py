"""The data behind a report. Redaction happens here, so no template can undo it."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple, TypeVar

from digline._i18n import Words
from digline.core.browse import CaseList, Selection
from digline.core.comparison import Comparison, compare
from digline.core.exit_codes import GateVerdict
from digline.core.health import listed
from digline.core.records import Record
from digline.core.redaction import Disclosure, redact
from digline.core.rows import Outcome
from digline.core.run import Run, SystemConfig
from digline.report import figures
from digline.report.changes import artifact_clauses, rule_line
from digline.report.explain import Side, alone_sentence, public_systems
from digline.report.headlines import Headline
from digline.report.health import Staleness, stale_clause
from digline.report.html import charts
from digline.report.html.cards import Declarations
from digline.report.html.sections import AT_ONCE, RunRow, Sections
from digline.report.sentence import worse_checks
from digline.report.summary import tells_anything
from digline.report.text_diff import edit_lines

T = TypeVar("T")


class CardData(NamedTuple):
    """What cards show besides the two documents: the suite's cases, and a baseline's answers."""

    declarations: Declarations = Declarations()
    runs: Sequence[Run] = ()


class Compared(NamedTuple):
    """A run against its baseline. `files` says how many changed, even where they are withheld."""

    run: Run
    baseline: Run
    comparison: Comparison
    headline: Headline
    files: str
    stale: str
    card_data: CardData = CardData()

    @property
    def template(self) -> str:
        return "compared.html"

    @property
    def counts(self) -> dict[Outcome, int]:
        """The rows by outcome, the worse ones as the sentence counts them."""
        return {**self.headline.counts, "regressed": worse_checks(self.comparison)}

    @property
    def exit_code(self) -> int:
        return self.headline.exit_code


class Alone(NamedTuple):
    """A run that has no baseline. `systems` are its settings, less the private ones."""

    run: Run
    sentence: str
    systems: dict[Side, SystemConfig]
    exit_code: int
    stale: str
    card_data: CardData = CardData()

    @property
    def template(self) -> str:
        return "alone.html"


class RedactionPolicy(NamedTuple):
    """Whether the whole report is `redacted`, and what redaction lets through."""

    disclosure: Disclosure
    redacted: bool

    def applied(self, run: Run) -> Run:
        """A document that calls itself redacted is redacted again: the flag proves nothing."""
        return redact(run, self.disclosure) if self.redacted or run.redacted else run

    def compared(self, given: Comparison, run: Run, baseline: Run) -> tuple[Comparison, Run, Run]:
        """The same three, as they may be shown."""
        run, baseline = self.applied(run), self.applied(baseline)
        return compare(run, baseline) if run.redacted or baseline.redacted else given, run, baseline


def compared(
    comparison: Comparison,
    run: Run,
    baseline: Run,
    headline: Headline,
    policy: RedactionPolicy,
    staleness: Staleness | None,
    words: Words,
) -> Compared:
    """The verdict is that of the documents as given, since redaction would hide a drifted pin."""
    files = " ".join(artifact_clauses(comparison, words))
    comparison, run, baseline = policy.compared(comparison, run, baseline)
    return Compared(run, baseline, comparison, headline, files, _stale_note(staleness, words))


def alone(
    run: Run,
    verdict: GateVerdict,
    policy: RedactionPolicy,
    staleness: Staleness | None,
    words: Words,
) -> Alone:
    sentence, note = alone_sentence(run, verdict, staleness, words), _stale_note(staleness, words)
    return Alone(policy.applied(run), sentence, public_systems(run), verdict.exit_code, note)


def _stale_note(staleness: Staleness | None, words: Words) -> str:
    """Where staleness gates, the verdict's own sentence says so."""
    return stale_clause(staleness, words) if staleness and not staleness.gates else ""


def without_paths(staleness: Staleness | None, words: Words) -> Staleness | None:
    """`staleness` with the number of changed files in place of their names."""
    if staleness is None:
        return None
    files = []
    if count := staleness.artifacts["count"]:
        files.append(words.count("{n} file under test", "{n} files under test", count))
    if count := len(staleness.sources):
        files.append(words.count("{n} source", "{n} sources", count))
    bare = Staleness._field_defaults["command"]
    return staleness._replace(artifacts=listed(files), sources=(), command=bare)


def context(report: Compared | Alone, selection: Selection, words: Words) -> Record:
    """What the report's templates take, but for the three sizes and the viewer's `links`."""
    run, card_data = report.run, report.card_data
    if isinstance(report, Alone):
        cases = Sections(CaseList(run), selection, card_data.declarations, lambda rows: [])
        verdicts = [v for v in run.aggregate if selection.check in ("", v.name)]
        verdicts.sort(key=lambda verdict: verdict.status == "pass")
        values = cases_context(cases, (run, run), ("", words.say("Answer")), selection, words)
        return values | {
            "report": report,
            **run_rows_context(verdicts, lambda shown: [*map(RunRow.alone, shown)], selection),
            "checks": charts.run_checks(run),
        }
    comparison, names = report.comparison, (words.say("Before"), words.say("Now"))

    def describe(rows: Sequence[int]) -> list[str]:
        return [
            row.described(words.with_decimals(figures.decimals(row.delta)))
            for row in comparison.rows(rows)
        ]

    def run_rows(rows: Sequence[int]) -> list[RunRow]:
        return [*map(RunRow.compared, comparison.rows(rows), describe(rows))]

    case_list = CaseList(comparison, card_data.runs)
    cases = Sections(case_list, selection, card_data.declarations, describe)
    return cases_context(cases, (report.baseline, run), names, selection, words) | {
        "report": report,
        **run_rows_context(cases.run_rows, run_rows, selection),
        "checks": charts.compared_checks(comparison),
        "rules": [
            (delta.loosened, rule_line(delta, words))
            for delta in sorted(comparison.suite_deltas, key=lambda delta: not delta.loosened)
        ],
    }


def cases_context(
    cases: Sections,
    runs: tuple[Run, Run],
    names: tuple[str, str],
    selection: Selection,
    words: Words,
) -> Record:
    """What the macros for cards, costs and files take. `runs` and `names` are before and now."""
    run, usage = runs[1], figures.usage_rows(*runs, words)
    record = words.say("Not recorded. A suite with `record_responses=True` records its answers.")
    commit = words.say(
        "Not stored here. `digline promote --with-answers` commits the answers of a run "
        "with `record_responses=True`."
    )
    no_answers = words.say(
        "No answer is at hand. To see each case's answers before and now, set "
        "`record_responses=True` in the suite, run it, and promote with `--with-answers`."
    )
    advice = [commit if side.promoted_at else record for side in runs]
    return {
        "run": run,
        "redacted": run.redacted,
        "selection": selection,
        "cases": cases,
        "at_once": AT_ONCE,
        "sides": [*zip(names, advice, strict=True)],
        "no_answers": no_answers if cases.lacks_answers and not run.redacted else "",
        "usage": usage if tells_anything(usage) else [],
        "edit_lines": cache(edit_lines),
    }


def run_rows_context(
    items: Sequence[T], rows: Callable[[Sequence[T]], list[RunRow]], selection: Selection
) -> Record:
    """The table of the whole run, unless the selection is of some cases."""
    if (
        selection.case
        or selection.text
        or selection.group
        or selection.section not in ("", "aggregates")
    ):
        items = ()
    shown = items[selection.start :][: selection.limit]
    return {"run_rows": rows(shown), "run_row_count": len(items)}
