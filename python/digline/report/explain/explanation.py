"""An explanation, and its text."""

from collections.abc import Iterator
from typing import NamedTuple

from digline import _native
from digline.core.comparison import Comparison
from digline.core.run import Run
from digline.report.explain.checks import check_groups
from digline.report.explain.settings import Setting, setting_lines
from digline.report.explain.tallies import Tally, tally_lines
from digline.report.facts import Staleness
from digline.report.sentence import stale_clause
from digline.report.summary import mean_lines, noise_hint
from digline.words import Words


class Explanation(NamedTuple):
    """The facts about a run. `baseline` and `comparison` are None where it is read alone.

    `note` is about resolving `latest`, and belongs in JSON too. `notes` is all that goes to stderr.
    """

    run: Run
    baseline: Run | None
    comparison: Comparison | None
    sentence: str
    exit_code: int
    unjudged_causes: tuple[str, ...]
    stale: bool
    tallies: list[Tally]
    settings: list[Setting]
    findings: _native.Findings
    latest: bool
    note: str
    notes: tuple[str, ...]

    def groups(self, words: Words) -> Iterator[tuple[str, list[str]]]:
        """The three headings, each with its lines."""
        comparison, nothing = self.comparison, [words.say("Nothing.")]
        yield words.say("What ran"), list(tally_lines(self.tallies, words))
        yield (
            words.say("What differs underneath") if comparison else words.say("What it ran under"),
            setting_lines(self.settings, comparison, words) or nothing,
        )
        lines: list[str] = []
        if comparison:
            lines += mean_lines(comparison, words)
            lines += (noise_hint(c, words) for c in comparison.paired if c["looks_like_noise"])
        for heading, group in check_groups(self.findings, comparison, words):
            lines += [f"{heading}:", *(f"  {line}" for line in group)]
        heading = words.say("What moved") if comparison else words.say("What does not pass")
        yield heading, lines or nothing


def alone_sentence(causes: tuple[str, ...], staleness: Staleness | None, words: Words) -> str:
    """What stands in for the headline where there is no baseline."""
    clauses = [words.say("There is no baseline, so this run is read alone.")]
    if staleness and staleness.gates:
        clauses.append(stale_clause(staleness, words))
        clauses.append(words.say("Run the suite again, or name this run by its key."))
    if "nothing_judged" in causes:
        clauses.append(words.say("Nothing was judged, so this run gives no answer."))
    elif "unjudged" in causes or "aggregate_unjudged" in causes:
        clauses.append(words.say("Some of its checks could not be judged."))
    if "scale_lost" in causes:
        clauses.append(words.say("The judge scored a calibration case outside its band."))
    return " ".join(clauses)
