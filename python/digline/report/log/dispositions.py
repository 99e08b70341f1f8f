"""What people decided, grouped by the reference that they decided against."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from digline.report.log.facts import Log
from digline.report.log.models import promotion_time
from digline.words import Words

_BATCH = 2048


class _Decided(NamedTuple):
    """The last item of a row of `History.rows`."""

    disposition: str
    superseded: bool
    exit_code: int
    regressed: int
    improved: int
    unjudged: int
    unpaired: int
    canary_moved: bool
    nothing_judged: bool
    aggregate_unjudged: bool
    nothing_compared: bool


def disposition_lines(log: Log, words: Words) -> Iterator[str]:
    if log.facts["register_unreadable"]:
        yield "  " + words.say("The register could not be read.")
    elif len(log.native):
        yield from _entries(log, words)
    elif any(log.facts["window"].values()):
        yield "  " + words.say("None in this period.")
    else:
        yield "  " + words.say("None yet.")
    if log.facts["register_torn"]:
        yield "  " + words.say("The register's last line is not one whole entry, and was left out.")


def _entries(log: Log, words: Words) -> Iterator[str]:
    @cache  # there may be a million entries, which differ in few ways
    def told(facts: tuple[Any, ...]) -> tuple[str, str]:
        return _told(_Decided(*facts), words)

    between: tuple[str, ...] = ()
    changed = ("  " + words.say("The reference changed."),)
    for start in range(0, len(log.native), _BATCH):
        for reference, recorded_at, run_key, facts in log.native.rows(start, _BATCH):
            if reference:
                yield from between
                yield "  " + words.say("Against reference {key}:", key=reference[0])
                yield f"    ({promotion_time(reference[1], words)})"
                between = changed
            disposition, outcome = told(facts)
            yield f"    {recorded_at} · {disposition}: {run_key}, {outcome}"


def _told(decided: _Decided, words: Words) -> tuple[str, str]:
    disposition = {
        "accepted": words.say("accepted"),
        "rejected": words.say("rejected"),
        "unsure": words.say("unsure"),
    }[decided.disposition]
    counts = words.say(
        "exit {exit_code} — {regressed} worse, {improved} better, {unjudged} not judged",
        **decided._asdict(),
    )
    unpaired = words.count(
        "{n} edited check not compared", "{n} edited checks not compared", decided.unpaired
    )
    causes = (
        (decided.canary_moved, words.say("a canary moved")),
        (decided.nothing_judged, words.say("nothing judged")),
        (decided.aggregate_unjudged, words.say("an aggregate not judged")),
        (decided.unpaired, unpaired),
        (decided.nothing_compared, words.say("nothing compared")),
    )
    outcome = ", ".join([counts, *(cause for holds, cause in causes if holds)])
    return disposition, f"{outcome} ({words.say('superseded')})" if decided.superseded else outcome
