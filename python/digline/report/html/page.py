"""The HTML report: one page of bounded size, from templates that escape all that they print."""

import re
from collections.abc import Iterator
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from digline._i18n import Locale, Words, figure, words_in
from digline.core.browse import Selection
from digline.core.comparison import Comparison
from digline.core.exit_codes import gate_verdict
from digline.core.health import Declared
from digline.core.records import Record
from digline.core.redaction import Disclosure
from digline.core.run import Run
from digline.report.changes import rule_line, with_judges_merged
from digline.report.headlines import headline
from digline.report.html import charts, content, rows
from digline.report.html.content import Alone, Compared
from digline.report.sentence import trial_heading
from digline.report.summary import short_commit
from digline.report.text_diff import edit_lines
from digline.text import UNSAFE, is_plain, spelt_out

LONGEST_TEXT = 4000
"""Characters. A longer value is cut, unless a template that has measured it prints it `whole`."""

_UTC_TIME = re.compile(r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d)(\.\d+)?(\+00:00|Z)")


@cache
def environment(locale: str, *packages: str) -> Environment:
    """For our templates and those of `packages`. `say` and `count` are the methods of `Words`."""
    words = words_in(locale)
    made = Environment(
        loader=ChoiceLoader([PackageLoader(package) for package in (*packages, __package__)]),
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    # Babel's extractor finds a message only in the call of a plain name.
    made.globals.update(locale=locale, words=words, say=words.say, count=words.count, charts=charts)
    made.globals.update(trial_heading=trial_heading)
    made.filters.update(whole=_escaped, with_code=_with_code, figure=figure, signed=_signed)
    made.filters.update(
        moment=_moment, short_commit=short_commit, with_judges_merged=with_judges_merged
    )
    return made


def _as_text(value: object) -> object:
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return _escaped(value if len(value) <= LONGEST_TEXT else f"{value[:LONGEST_TEXT]}…")


def _escaped(text: str) -> Markup:
    return escape(text) if is_plain(text) else Markup(re.sub(UNSAFE, _entity, str(escape(text))))


def _entity(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"&#x{code:02x};" if code <= 0x9F else spelt_out(match)


def _with_code(message: str) -> Markup:
    """One of our own messages, with what it has in backticks set as code."""
    return Markup(re.sub("`(.+?)`", r"<code>\1</code>", str(escape(message))))


def _signed(change: float) -> str:
    return f"{change:+.6f}" if change else figure(0)


def _moment(time: str) -> str:
    match = _UTC_TIME.fullmatch(time)
    return f"{match[1]} {match[2]} UTC" if match else time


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
    return page(
        content.alone(run, gate_verdict(run), _secrecy_of(run), None, words_in(locale)), locale
    )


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
            "checks": charts.run_checks(run),
        }
    comparison = report.comparison
    return shared | {
        "sections": rows.compared_sections(comparison, run, selection, words),
        "checks": charts.compared_checks(comparison),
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
        "serious": rows.SERIOUS,
        "evidence": rows.evidence_in(run),
        "edit_lines": cache(edit_lines),
    }
