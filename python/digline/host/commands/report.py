"""`digline report`: the HTML page on a run, against the baseline or alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from digline._i18n import Locale
from digline.core.provenance import CaseDigests
from digline.core.run import Run
from digline.host.commands.compare import GateInput, decide, read_gate_input, verdict_on
from digline.host.loader.python import source_tree
from digline.host.project import LATEST, Project
from digline.report.headlines import headline_of
from digline.report.html import content
from digline.report.html.cards import Declarations
from digline.report.html.page import page, page_words
from digline.run.case import Case
from digline.run.engine.protocols import judges
from digline.secrets import Secrets
from digline.store.reader import runs_behind


class Reported(NamedTuple):
    """The result of `report_on`: the page, the gate's exit code, and the notes for stderr."""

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
    """Make the HTML page that `digline report` writes.

    `redacted` leaves out all that the suite's `Disclosure` does not let through. The same documents
    always give the same bytes. The page's one script is the filter, which is inline and pinned by
    its hash, and all else reads without it. To stay under 5 MB, the page shows at most:

    - 200 cards in a section of unchanged, passing or added cases, or 50 in a run of over 2,000
      cases.
    - 2,000 cards in any other section, or as many as fit. The filter still finds the rest.
    - 4,000 characters of a text on a section's first 50 cards, and at least 250 on the rest. A long
      answer starts near its first change.
    - 50 checks, 20 variables, 20 passages and 4 other samples on a card, and 101 charts.
    """
    given = read_gate_input(project, key, against=against)
    shown = content_of(project, given, locale, redacted=redacted)
    return Reported(page(shown, locale), shown.exit_code, given.notes)


def content_of(
    project: Project, given: GateInput, locale: Locale, *, redacted: bool = False
) -> content.Compared | content.Alone:
    suite, words, staleness = project.suite, page_words(locale), given.staleness
    policy = content.RedactionPolicy(suite.disclosure, redacted or given.run.redacted)
    card_data = card_data_of(project, given.run, given.baseline, policy)
    if policy.redacted and not suite.disclosure.artifacts:
        staleness = content.without_paths(staleness, words)
        given = given._replace(run=replace(given.run, sources=None))  # or the headline names them
    if given.baseline is None:
        alone = content.alone(given.run, verdict_on(project, given, None), policy, staleness, words)
        return alone._replace(card_data=card_data)
    gated = decide(project, given._replace(staleness=staleness), locale)
    sides = gated.comparison, gated.run, gated.baseline
    headline = headline_of(gated.verdict, *sides, staleness, words)
    compared = content.compared(*sides, headline, policy, staleness, words)
    return compared._replace(card_data=card_data)


def card_data_of(
    project: Project, run: Run, other: Run | None, policy: content.RedactionPolicy
) -> content.CardData:
    """What the suite and the store add to the cards on `run`. To a redacted page, nothing."""
    if policy.redacted or run.projected:
        return content.CardData()
    is_recording = project.suite.record_responses or run.has_responses
    runs: list[Run] = []
    for side in (run, other):
        if is_recording and side and side.promoted_at and not side.has_responses:
            runs += runs_behind(project.store, side)
    return content.CardData(declarations_of(project, run), runs)


def declarations_of(project: Project, run: Run | None = None) -> Declarations:
    """The suite's cases, without secrets, and without those that were edited since `run`."""
    (store, loaded), suite = project, project.suite

    def edited(cases: Sequence[Case]) -> Sequence[str]:
        if run is None or run.sources is None:
            return ()
        folder = source_tree(loaded.spec, store.project_root).top
        return CaseDigests(cases, suite.assertions, folder).changes(run).edited

    mask = Secrets([loaded.target, *judges(suite.assertions)]).mask_shown
    return Declarations(suite.cases, suite.assertions, edited, mask)
