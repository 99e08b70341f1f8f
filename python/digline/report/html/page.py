"""The HTML report: one page of bounded size, from templates that escape all that they print."""

import re
from base64 import b64encode
from collections.abc import Iterator
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from digline._i18n import Locale, Words, words_in
from digline.core.browse import Selection
from digline.core.comparison import Comparison
from digline.core.exit_codes import gate_verdict
from digline.core.health import Declared
from digline.core.records import Record
from digline.core.redaction import Disclosure
from digline.core.run import Run
from digline.report import figures
from digline.report.changes import with_judges_merged
from digline.report.headlines import headline_of
from digline.report.health import trial_heading
from digline.report.html import charts, content, sections
from digline.report.html.content import Alone, Compared
from digline.report.summary import noise_hint, short_commit
from digline.text import UNSAFE, is_plain, spelt_out, truncated

LONGEST_TEXT = 4000
"""Characters. A longer value is cut, unless a template that has measured it prints it `whole`."""

_UTC_TIME = re.compile(r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d)(\.\d+)?(\+00:00|Z)")


def page_words(locale: str) -> Words:
    """Pages show three decimals."""
    return words_in(locale).with_decimals(3)


@cache
def environment(locale: str, *packages: str) -> Environment:
    """For our templates and those of `packages`. `say` and `count` are the methods of `Words`."""
    words = page_words(locale)
    made = Environment(
        loader=ChoiceLoader([PackageLoader(package) for package in (*packages, __package__)]),
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        optimized=False,  # Folding constants takes longer than it saves on one page.
    )
    # Babel's extractor finds a message only in the call of a plain name.
    made.globals.update(locale=locale, words=words, say=words.say, count=words.count, charts=charts)
    made.globals.update(trial_heading=trial_heading, noise_hint=noise_hint, figures=figures)
    made.filters.update(whole=_escaped, with_code=_with_code, figure=figures.score)
    made.filters.update(signed=figures.signed)
    made.filters.update(
        moment=_moment, short_commit=short_commit, with_judges_merged=with_judges_merged
    )
    return made


def _as_text(value: object) -> object:
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    if len(value) <= LONGEST_TEXT and is_plain(value):
        return value  # Jinja escapes it.
    return _escaped(truncated(value, LONGEST_TEXT))


def _escaped(text: str) -> Markup:
    return escape(text) if is_plain(text) else Markup(re.sub(UNSAFE, _entity, str(escape(text))))


def _entity(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"&#x{code:02x};" if code <= 0x9F else spelt_out(match)


def _with_code(message: str) -> Markup:
    """One of our own messages, with what it has in backticks set as code."""
    return Markup(re.sub("`(.+?)`", r"<code>\1</code>", str(escape(message))))


def _moment(time: str) -> str:
    match = _UTC_TIME.fullmatch(time)
    return f"{match[1]} {match[2]} UTC" if match else time


MAX_BYTES = 4_900_000
_CARD_BYTES = 4_300_000
_EXCERPT, _SHORTEST_EXCERPT = 1000, 250
"""The characters that are shown of a file's line or an aggregate's reason. A card has more."""


def render_html(
    comparison: Comparison, run: Run, baseline: Run, *, locale: Locale, declared: Declared | None
) -> str:
    """The HTML report on two runs that you hold in memory.

    `declared` is `suite.declared()`, or None. For a redacted page, compare `redact(run)`.
    """
    words, verdict = page_words(locale), gate_verdict(run, comparison, declared=declared)
    sides = comparison, run, baseline, headline_of(verdict, comparison, run, baseline, None, words)
    return page(content.compared(*sides, _policy_of(run, baseline), None, words), locale)


def render_run_html(run: Run, *, locale: Locale) -> str:
    """The HTML report on a run that has no baseline."""
    return page(
        content.alone(run, gate_verdict(run), _policy_of(run), None, page_words(locale)), locale
    )


def _policy_of(run: Run, *others: Run) -> content.RedactionPolicy:
    """With no suite at hand, files are shown if whoever redacted the runs left them in."""
    disclosed = all(
        any(not file.withheld for file in side.artifacts.values())
        for side in (run, *others)
        if side.redacted
    )
    return content.RedactionPolicy(Disclosure(artifacts=disclosed), run.redacted)


def page(report: Compared | Alone, locale: Locale) -> str:
    """At most `MAX_BYTES`: a page that would be larger has fewer cards and shorter excerpts."""
    template, selection = environment(locale).get_template(report.template), Selection()
    if len(report.run.results) > selection.limit:  # Nobody looks for one case in a sample of these.
        selection = selection._replace(unremarkable_limit=sections.AT_ONCE)
    values = content.context(report, selection, page_words(locale)) | {
        "links": None,
        "script": _script(),
    }
    render_cards(environment(locale), values, LONGEST_TEXT, _CARD_BYTES)
    limit, excerpt = selection.limit, _EXCERPT
    while True:
        chunks = template.generate(
            values, limit=limit, chart_limit=limit // 20 + 1, excerpt=excerpt
        )
        text = "".join(chunks) if limit == 1 else _joined_if_it_fits(chunks)
        if text is not None:
            return text
        limit, excerpt = limit // 2, max(excerpt // 2, _SHORTEST_EXCERPT)


class _Script(NamedTuple):
    source: Markup
    digest: Markup


def _script() -> _Script:
    """The filter of the cards, and the hash by which the page's policy lets it alone run."""
    source = (Path(__file__).with_name("templates") / "filter.js").read_text("utf-8")
    digest = b64encode(sha256(source.encode()).digest()).decode()
    return _Script(Markup(source), Markup(f"sha256-{digest}"))


def render_cards(templates: Environment, values: Record, length: int, room: int | None) -> None:
    """Render the `cases` among `values`, each text up to `length`, and all within `room` bytes."""
    module = templates.get_template("card.html").make_module(values)
    values["cases"].render(vars(module)["card"], length, room)


def _joined_if_it_fits(chunks: Iterator[str]) -> str | None:
    kept, size = [], 0
    for chunk in chunks:
        kept.append(chunk)
        if (size := size + len(chunk.encode())) > MAX_BYTES:
            return None
    return "".join(kept)
