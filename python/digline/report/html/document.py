"""The report: one page that fits in an attachment, whatever the run holds."""

from collections.abc import Iterator
from functools import cache

from digline.core.comparison import Comparison
from digline.core.disclosure import Disclosure
from digline.core.records import Record
from digline.core.run import Run
from digline.core.standing import Declared
from digline.report.changes import rule_line
from digline.report.facts import headline
from digline.report.html import checks, content, rows
from digline.report.html.content import Alone, Compared
from digline.report.html.edits import edit_lines
from digline.report.html.rows import Selection
from digline.report.html.templating import environment
from digline.words import Locale, Words, words_in

MAX_BYTES = 4_900_000
_EXCERPT = 1000
"""The characters that are shown of a reason, an input or an answer. The first rows get more."""

_SHORTEST_EXCERPT = 250


def render_html(
    comparison: Comparison, run: Run, baseline: Run, *, locale: Locale, declared: Declared | None
) -> str:
    """The page that `digline report` writes. For a redacted one, compare `redact(run)`."""
    head = headline(comparison, run, baseline, locale=locale, declared=declared)
    sides, secrecy = (comparison, run, baseline, head), _secrecy_of(run, baseline)
    return page(content.compared(*sides, secrecy, None, words_in(locale)), locale)


def render_run_html(run: Run, *, locale: Locale) -> str:
    """The page for a run that has no baseline."""
    return page(content.alone(run, None, _secrecy_of(run), None, words_in(locale)), locale)


def _secrecy_of(run: Run, *others: Run) -> content.Secrecy:
    """With no suite at hand, files are shown if whoever redacted the runs left them in."""
    disclosed = all(
        any(not file.withheld for file in side.artifacts.values())
        for side in (run, *others)
        if side.redacted
    )
    return content.Secrecy(Disclosure(artifacts=disclosed), run.redacted)


def page(report: Compared | Alone, locale: Locale) -> str:
    """At most `MAX_BYTES`: a page that would be larger has fewer rows and shorter excerpts."""
    template, selection = environment(locale).get_template(report.template), Selection()
    values = context(report, selection, words_in(locale))
    limit, excerpt = selection.limit, _EXCERPT
    while True:
        chunks = template.generate(
            values, limit=limit, chart_limit=limit // 20 + 1, excerpt=excerpt, links=None
        )
        text = "".join(chunks) if limit == 1 else _joined_if_it_fits(chunks)
        if text is not None:
            return text
        limit, excerpt = limit // 2, max(excerpt // 2, _SHORTEST_EXCERPT)


def _joined_if_it_fits(chunks: Iterator[str]) -> str | None:
    kept, size = [], 0
    for chunk in chunks:
        kept.append(chunk)
        if (size := size + len(chunk.encode())) > MAX_BYTES:
            return None
    return "".join(kept)


def context(report: Compared | Alone, selection: Selection, words: Words) -> Record:
    """What the report's templates take, but for the three sizes and the viewer's `links`."""
    run = report.run
    shared = row_context(run, selection) | {"report": report}
    if isinstance(report, Alone):
        return shared | {
            "sections": rows.run_sections(run, selection, words),
            "totals": rows.run_sections(run, Selection(limit=0), words),
            "checks": checks.run_checks(run),
        }
    comparison = report.comparison
    return shared | {
        "sections": rows.compared_sections(comparison, run, selection, words),
        "checks": checks.compared_checks(comparison),
        "rules": [
            (delta.loosened, rule_line(delta, words))
            for delta in sorted(comparison.suite_deltas, key=lambda delta: not delta.loosened)
        ],
    }


def row_context(run: Run, selection: Selection) -> Record:
    """What the macros for rows and files take, besides the `sections`."""
    return {
        "run": run,
        "selection": selection,
        "grave": rows.GRAVE,
        "evidence": rows.evidence_in(run),
        "edit_lines": cache(edit_lines),
    }
