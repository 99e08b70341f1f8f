"""`digline report`: the HTML page on a run, against the baseline or alone."""

from dataclasses import replace
from typing import NamedTuple

from digline._i18n import Locale, words_in
from digline.host.commands.compare import GateInput, decide, read_gate_input, verdict_on
from digline.host.project import LATEST, Project
from digline.report.html import content
from digline.report.html.page import page


class Reported(NamedTuple):
    """The page, the exit code of the gate that it shows, and the notes for stderr."""

    html: str
    exit_code: int
    notes: tuple[str, ...]


def report_on(
    project: Project,
    key: str = LATEST,
    *,
    locale: Locale = "en",
    redacted: bool = False,
    against: str | None = None,
) -> Reported:
    """`redacted` leaves out all that the suite's `Disclosure` does not let through."""
    given = read_gate_input(project, key, against=against)
    shown = content_of(project, given, locale, redacted=redacted)
    return Reported(page(shown, locale), shown.exit_code, given.notes)


def content_of(
    project: Project, given: GateInput, locale: Locale, *, redacted: bool = False
) -> content.Compared | content.Alone:
    suite, words, staleness = project.suite, words_in(locale), given.staleness
    secrecy = content.Secrecy(suite.disclosure, redacted or given.run.redacted)
    if secrecy.redacted and not suite.disclosure.artifacts:
        staleness = content.without_paths(staleness, words)
        given = given._replace(run=replace(given.run, sources=None))  # or the headline names them
    if given.baseline is None:
        return content.alone(given.run, verdict_on(project, given, None), secrecy, staleness, words)
    gated = decide(project, given._replace(staleness=staleness), locale)
    sides = gated.comparison, gated.run, gated.baseline, gated.headline
    return content.compared(*sides, secrecy, staleness, words)
