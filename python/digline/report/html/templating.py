"""The templates' environment, in which whatever is printed is text, and of a bounded length."""

import re
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from digline.report.html import charts
from digline.report.summary import short_commit
from digline.text import visible
from digline.words import figure, words_in

LONGEST_TEXT = 4000
"""Characters. A longer value is cut, unless a template that has measured it prints it `whole`."""

_HIDDEN = re.compile(
    "[\x00-\x1f\x7f-\x9f\u202a-\u202e\ud800-\udfff\ufff9-\ufffb\U000e0000-\U000e007f]"
)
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
    made.filters.update(whole=_escaped, with_code=_with_code, figure=figure, signed=_signed)
    made.filters.update(moment=_moment, short_commit=short_commit)
    return made


def _as_text(value: object) -> object:
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return _escaped(value if len(value) <= LONGEST_TEXT else f"{value[:LONGEST_TEXT]}…")


def _escaped(text: str) -> Markup:
    return escape(text) if text.isprintable() else Markup(_HIDDEN.sub(_spell_out, escape(text)))


def _spell_out(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"&#x{code:02x};" if code <= 0x9F else visible(match[0])


def _with_code(message: str) -> Markup:
    """One of our own messages, with what it has in backticks set as code."""
    return Markup(re.sub("`(.+?)`", r"<code>\1</code>", str(escape(message))))


def _signed(change: float) -> str:
    return f"{change:+.6f}" if change else figure(0)


def _moment(time: str) -> str:
    match = _UTC_TIME.fullmatch(time)
    return f"{match[1]} {match[2]} UTC" if match else time
