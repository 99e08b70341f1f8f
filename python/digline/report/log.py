"""The text of `digline log`: which models answered, how aggregates ranged, what was decided.

It never says whether the newest score lies in the range: a few runs make no test of it.
"""

from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from digline._i18n import Words, figure
from digline.core.browse import History

if TYPE_CHECKING:
    from digline._shapes import Decision, LogFacts, Reference, Roll, Side, Sighting, Span, Spread


class Log(NamedTuple):
    """`facts` has the keys of `log --json`, less the two long arrays, which `history` keeps."""

    facts: "LogFacts"
    history: History
    note: str  # why the register, or its last line, was not read
    schema_version: int


_UNIDENTIFIED = ("echoed", "withheld", "not_reported", "not_recorded")


def model_lines(facts: "LogFacts", words: Words) -> Iterator[str]:
    if not facts["runs"]:
        return
    for side, title in _titles(words).items():
        yield from ("", title)
        yield from (f"  {_span(span, words)}" for span in facts["spans"] if span["side"] == side)
        for replay in facts["replays"] if side == "target" else ():
            yield "  " + words.say("{key} is a replay of {source}: it called no target", **replay)
    if any(span["absence"] in _UNIDENTIFIED for span in facts["spans"]):
        yield ""
        yield words.say("Where the model that answered is unknown, a canary can show it changing.")
    yield from ("", words.say("Rolls"))
    yield from (f"  {_roll(roll, words)}" for roll in facts["rolls"])
    if not facts["rolls"]:
        yield "  " + words.say("None was recorded.")


def reference_lines(reference: "Reference | None", words: Words) -> Iterator[str]:
    if reference is None:
        yield words.say("There is no reference: no run has been promoted.")
        return
    yield words.say("Reference {key}", **reference)
    yield "  " + words.say("made: {created_at}", **reference)
    yield f"  {promotion_time(reference['promoted_at'], words)}"
    for side, title in _titles(words).items():
        yield f"  {title.lower()}: {_sighting(reference[side], words)}"


def promotion_time(promoted_at: str | None, words: Words) -> str:
    return words.say("promoted: {time}", time=promoted_at or words.say("not recorded"))


def runs_between(runs: int, first: str, last: str, words: Words) -> str:
    counted = words.count("{n} run", "{n} runs", runs)
    if runs == 1:
        return words.say("{runs}, at {first}", runs=counted, first=first)
    return words.say("{runs}, from {first} to {last}", runs=counted, first=first, last=last)


def _titles(words: Words) -> "dict[Side, str]":
    return {"target": words.say("Target"), "judge": words.say("Judge")}


def _sighting(seen: "Sighting", words: Words) -> str:
    sent = " ".join(filter(None, [seen["provider"], ", ".join(seen["sent"])]))
    match seen["absence"]:
        case "several_judges":
            return words.say("several judges: {sent}", sent=sent)
        case "declared_nothing":
            return words.say("no model declared")
        case "projected":
            return words.say("not named in a projected document")
        case "echoed":
            return words.say("{sent}, and the provider only echoed that name", sent=sent)
        case "withheld":
            return words.say("{sent}, and the model behind its endpoint is withheld", sent=sent)
        case "not_reported":
            return words.say("{sent}, and the provider did not say what answered", sent=sent)
        case "not_recorded":
            return words.say("{sent}, and the run does not record what answered", sent=sent)
    return words.say("{sent}, answered by {answered}", sent=sent, answered=seen["answered"])


def _span(span: "Span", words: Words) -> str:
    runs = runs_between(span["runs"], span["first_seen"], span["last_seen"], words)
    environments = ", ".join(span["environments"])
    return f"{_sighting(span, words)} — {runs} ({environments}){_unread(span, words)}"


def _roll(roll: "Roll", words: Words) -> str:
    line = f"{_titles(words)[roll['side']]} {roll['provider']} {roll['sent']}: " + words.say(
        "{before} until {last_before}, then {after} from {first_after}", **roll
    )
    if silent := roll["silent_between"]:
        line += "; " + words.count(
            "{n} run in between does not say what answered",
            "{n} runs in between do not say what answered",
            silent,
        )
    return line + _unread(roll, words)


def _unread(stretch: "Span | Roll", words: Words) -> str:
    if not stretch["unread_on_record"]:
        return ""
    return "; " + words.count(
        "{n} run on record in between was not read",
        "{n} runs on record in between were not read",
        stretch["unread_on_record"],
    )


def spread_lines(facts: "LogFacts", words: Words) -> Iterator[str]:
    absence = facts["spread_absence"]
    if "no_runs" in absence:
        yield words.say("There is no run to take it from.")
    elif "declares_none" in absence:
        yield words.say("The newest run has no aggregate.")
    elif absence:
        yield words.say("Every aggregate is left out: {causes}.", causes=_counted(absence, words))
    else:
        yield from _earlier_runs(facts["spread"][0], words)
        for spread in facts["spread"]:
            yield _aggregate(spread, words)
        yield words.say("A range only describes the runs that it was taken from. It is no verdict.")


def _earlier_runs(spread: "Spread", words: Words) -> Iterator[str]:
    """What all of the aggregates share."""
    if excluded := spread["excluded"]:
        yield words.say("Earlier runs left out: {causes}.", causes=_counted(excluded, words))
    if commits := spread["commits"]:
        yield words.count(
            "The runs that count were made at {n} commit.",
            "The runs that count were made at {n} commits.",
            commits,
        )
    if versions := spread["versions"]:
        yield words.say(
            "The runs that count were written by digline {versions}.", versions=", ".join(versions)
        )
    if unidentified := spread["unidentified"]:
        yield words.count(
            "{n} run that counts does not say which model answered.",
            "{n} runs that count do not say which model answered.",
            unidentified,
        )


def _aggregate(spread: "Spread", words: Words) -> str:
    parts = [words.say("{score} in the newest run", score=figure(spread["latest"]))]
    if spread["within_run_low"] is not None:
        low, high = figure(spread["within_run_low"]), figure(spread["within_run_high"])
        parts[0] += " " + words.say("(its own samples: {low} to {high})", low=low, high=high)
    if spread["reference"] is not None:
        parts.append(words.say("{score} in the reference", score=figure(spread["reference"])))
    return f"{spread['name']}: {'; '.join(parts)}; {_range(spread, words)}"


def _range(spread: "Spread", words: Words) -> str:
    if not spread["runs"]:
        return words.say("no earlier run measured the same")
    runs = words.count("{n} earlier run", "{n} earlier runs", spread["runs"])
    low, high = figure(spread["low"]), figure(spread["high"])
    if spread["runs"] == 1:
        return words.say("{low} in {runs}", low=low, runs=runs)
    return words.say("{low} to {high} over {runs}", low=low, high=high, runs=runs)


def _counted(counts: dict[str, int], words: Words) -> str:
    causes = {
        "rejudged": words.say("a replay"),
        "unjudged": words.say("not fully judged"),
        "scale_lost": words.say("the judge left its calibration band"),
        "config_hash": words.say("other rules"),
        "population": words.say("other cases"),
        "artifacts": words.say("other files"),
        "config_unrecorded": words.say("settings recorded on one side only"),
        "target_config": words.say("other target settings"),
        "judge_config": words.say("other judge settings"),
        "identity": words.say("before the model last changed"),
        "scoreless": words.say("no score in the newest run"),
        "projected": words.say("the reference is projected"),
        "flipped": words.say("another status than in the reference"),
    }
    return ", ".join(f"{text} ({counts[name]})" for name, text in causes.items() if name in counts)


def disposition_lines(log: Log, words: Words) -> Iterator[str]:
    return chain(_entries(log, words), _missing_entries(log, words))


def _missing_entries(log: Log, words: Words) -> Iterator[str]:
    if log.facts["register_unreadable"]:
        yield "  " + words.say("The register could not be read.")
    elif not len(log.history):
        in_window = any(log.facts["window"].values())
        yield "  " + (words.say("None in this period.") if in_window else words.say("None yet."))
    if log.facts["register_torn"]:
        yield "  " + words.say("The register's last line is not one whole entry, and was left out.")


def _entries(log: Log, words: Words) -> Iterator[str]:
    between: tuple[str, ...] = ()
    changed = ("  " + words.say("The reference changed."),)
    entries = log.history.entries(lambda decision: _decision_text(decision, words))
    for reference, recorded_at, run_key, (disposition, outcome) in entries:
        if reference:
            yield from between
            yield "  " + words.say("Against reference {key}:", key=reference[0])
            yield f"    ({promotion_time(reference[1], words)})"
            between = changed
        yield f"    {recorded_at} · {disposition}: {run_key}, {outcome}"


def _decision_text(decision: "Decision", words: Words) -> tuple[str, str]:
    disposition = {
        "accepted": words.say("accepted"),
        "rejected": words.say("rejected"),
        "unsure": words.say("unsure"),
    }[decision["disposition"]]
    counts = words.say(
        "exit {exit_code} — {regressed} worse, {improved} better, {unjudged} not judged", **decision
    )
    unpaired, dropped = decision["unpaired"], decision["dropped"]
    causes = (
        (decision["contradicted"], words.say("a reviewed answer contradicted")),
        (decision["canary_moved"], words.say("a canary moved")),
        (decision["nothing_judged"], words.say("nothing judged")),
        (decision["aggregate_unjudged"], words.say("an aggregate not judged")),
        (
            unpaired,
            words.count(
                "{n} edited check not compared", "{n} edited checks not compared", unpaired
            ),
        ),
        (decision["nothing_compared"], words.say("nothing compared")),
        (dropped, words.count("{n} check dropped", "{n} checks dropped", dropped)),
    )
    outcome = ", ".join([counts, *(cause for holds, cause in causes if holds)])
    if decision["superseded"]:
        outcome += " (" + words.say("superseded") + ")"  # Babel reads no f-string before 3.12.
    return disposition, outcome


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
    if facts["first"] is not None and facts["last"] is not None:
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
    if count := log.facts["unreadable"] + log.facts["refused"] + log.facts["misfiled"]:
        yield words.count(
            "{n} file is unreadable, invalid or misfiled, and was left out: see `digline list`.",
            "{n} files are unreadable, invalid or misfiled, and were left out: see `digline list`.",
            count,
        )
    if log.history.unread:
        yield words.count(
            "{n} run that the baseline or the register names is not among those read.",
            "{n} runs that the baseline or the register names are not among those read.",
            log.history.unread,
        )
