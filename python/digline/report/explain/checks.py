"""What `explain` says of each check that moved, or that fails in a run read alone."""

import json
from collections.abc import Iterator
from itertools import groupby

from digline import _native
from digline._gc import collector_paused
from digline.core.comparison import Comparison
from digline.core.happening import FindingKind, Happening
from digline.core.reasons import gate_findings, how_it_went
from digline.report.summary import RUN_SCOPE
from digline.words import Words, figure


def check_groups(
    findings: _native.Findings, comparison: Comparison | None, words: Words
) -> Iterator[tuple[str, list[str]]]:
    """A heading and its lines for each kind of finding, the gravest kind and largest move first."""
    with collector_paused():
        records, lines = json.loads(findings.outline())
        happenings = [Happening(**record) for record in records]
    gates = {check["assertion_id"]: check for check in (comparison.paired if comparison else ())}
    told = [
        gate_findings(gates[happening.gate], words) if happening.gate else _told(happening, words)
        for happening in happenings
    ]
    headings = _headings(words)
    for kind, of_kind in groupby(lines, lambda line: happenings[line[2]].kind):
        group = [
            f"{case_id or RUN_SCOPE} · {check} · {told[at]}" if check else case_id
            for case_id, check, at in of_kind
        ]
        yield f"{headings[kind]} ({len(group)})", group


def _headings(words: Words) -> dict[FindingKind, str]:
    return {
        "regressed": words.say("Got worse"),
        "failing": words.say("Failing"),
        "errored": words.say("Without a score"),
        "new": words.say("Not in the reference"),
        "missing": words.say("Not in this run"),
        "improved": words.say("Got better"),
        "within_noise": words.say("Moved within the noise"),
        "unchanged": words.say("Moved too little to count"),
        "suspended": words.say("Suspended cases"),
    }


def _told(happening: Happening, words: Words) -> str:
    if happening.kind != "failing" or happening.bars is None:
        return how_it_went(happening, words)
    failing = words.say(
        "Scored {score}, below the threshold {threshold}.",
        score=figure(happening.after),
        threshold=figure(happening.bars[0]),
    )
    if happening.noise_min is None:
        return failing
    low, high = figure(happening.noise_min), figure(happening.noise_max)
    return f"{failing} " + words.say("Its samples run from {low} to {high}.", low=low, high=high)
