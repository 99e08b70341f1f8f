"""The report on a stored run: against the baseline if there is one, and otherwise alone."""

from typing import NamedTuple

from digline.host.gating import Examined, examine, judge
from digline.host.keys import LATEST
from digline.host.project import Project
from digline.report.html import content
from digline.report.html.document import page
from digline.words import Locale, words_in


class Reported(NamedTuple):
    """The page, the exit code of the gate that it shows, and the notes for stderr."""

    html: str
    exit_code: int
    notes: tuple[str, ...]


def report_on(
    project: Project, key: str = LATEST, *, locale: Locale = "en", redacted: bool = False
) -> Reported:
    """`redacted` leaves out all that the suite's `Disclosure` does not let through."""
    examined = examine(project, key)
    shown = content_of(project, examined, locale, redacted=redacted)
    return Reported(page(shown, locale), shown.exit_code, examined.notes)


def content_of(
    project: Project, examined: Examined, locale: Locale, *, redacted: bool = False
) -> content.Compared | content.Alone:
    suite, words, staleness = project.suite, words_in(locale), examined.staleness
    secrecy = content.Secrecy(suite.disclosure, redacted or examined.run.redacted)
    if secrecy.redacted and not suite.disclosure.artifacts:
        staleness = content.without_paths(staleness, words)
    if examined.baseline is None:
        return content.alone(examined.run, suite.declared(), secrecy, staleness, words)
    gated = judge(project, examined._replace(staleness=staleness), locale)
    sides = gated.comparison, gated.run, gated.baseline, gated.headline
    return content.compared(*sides, secrecy, staleness, words)
