"""The data behind a report. Redaction happens here, so no template can undo it."""

from collections.abc import Sequence
from typing import NamedTuple

from digline._i18n import Words
from digline.core.comparison import Comparison, compare
from digline.core.exit_codes import GateVerdict
from digline.core.health import listed
from digline.core.redaction import Disclosure, redact
from digline.core.run import Run, SystemConfig
from digline.report.changes import artifact_clauses
from digline.report.explain import Side, alone_sentence, public_systems
from digline.report.headlines import Headline, exit_code
from digline.report.html.cards import Declarations
from digline.report.stale import Staleness, stale_clause


class Background(NamedTuple):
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
    background: Background = Background()

    @property
    def template(self) -> str:
        return "compared.html"

    @property
    def exit_code(self) -> int:
        return exit_code(self.headline)


class Alone(NamedTuple):
    """A run that has no baseline. `systems` are its settings, less the private ones."""

    run: Run
    sentence: str
    systems: dict[Side, SystemConfig]
    exit_code: int
    stale: str
    background: Background = Background()

    @property
    def template(self) -> str:
        return "alone.html"


class Secrecy(NamedTuple):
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
    secrecy: Secrecy,
    staleness: Staleness | None,
    words: Words,
) -> Compared:
    """The verdict is that of the documents as given, since redaction would hide a drifted pin."""
    files = " ".join(artifact_clauses(comparison, words))
    comparison, run, baseline = secrecy.compared(comparison, run, baseline)
    return Compared(run, baseline, comparison, headline, files, _stale_note(staleness, words))


def alone(
    run: Run,
    verdict: GateVerdict,
    secrecy: Secrecy,
    staleness: Staleness | None,
    words: Words,
) -> Alone:
    sentence, note = alone_sentence(run, verdict, staleness, words), _stale_note(staleness, words)
    return Alone(secrecy.applied(run), sentence, public_systems(run), verdict.exit_code, note)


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
    return staleness._replace(artifacts=listed(files), sources=(), command="digline run")
