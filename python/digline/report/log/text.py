"""The whole log, and its heading: what was read, and what was not."""

from collections.abc import Iterator
from itertools import chain

from digline.report.log.dispositions import disposition_lines
from digline.report.log.facts import Log
from digline.report.log.models import model_lines, reference_lines, runs_between
from digline.report.log.spread import spread_lines
from digline.words import Words


def log_lines(log: Log, words: Words) -> Iterator[str]:
    return chain(
        _heading(log, words),
        _not_read(log, words),
        model_lines(log.facts, words),
        ["", words.say("Spread between runs")],
        (f"  {line}" for line in spread_lines(log.facts, words)),
        [""],
        reference_lines(log.facts["reference"], words),
        ["", words.say("Dispositions recorded")],
        disposition_lines(log, words),
    )


def _heading(log: Log, words: Words) -> Iterator[str]:
    facts = log.facts
    if facts["runs"]:
        runs = runs_between(facts["runs"], facts["first"], facts["last"], words)
    else:
        runs = words.say("no run was read")
    yield f"tenant {facts['tenant']!r} · {facts['suite']} · {runs}"
    if since := facts["window"]["since"]:
        yield words.say("Only from {time} on.", time=since)
    if until := facts["window"]["until"]:
        yield words.say("Only up to and including {time}.", time=until)


def _not_read(log: Log, words: Words) -> Iterator[str]:
    for schema, count in log.facts["skipped"].items():
        yield words.count(
            "{n} run has the schema {schema}, which this release cannot read.",
            "{n} runs have the schema {schema}, which this release cannot read.",
            count,
            schema=schema,
        )
    if count := sum(log.facts[kind] for kind in ("unreadable", "refused", "misfiled")):
        yield words.count(
            "{n} file is unreadable, invalid or misfiled, and was left out: see `digline list`.",
            "{n} files are unreadable, invalid or misfiled, and were left out: see `digline list`.",
            count,
        )
    if log.unread:
        yield words.count(
            "{n} run that the baseline or the register names is not among those read.",
            "{n} runs that the baseline or the register names are not among those read.",
            log.unread,
        )
