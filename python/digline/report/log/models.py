"""Which model answered: over the runs, where it rolled, and for the baseline."""

from collections.abc import Iterator

from digline.core.records import Record
from digline.words import Words

_UNIDENTIFIED = ("echoed", "withheld", "not_reported", "not_recorded")


def model_lines(facts: Record, words: Words) -> Iterator[str]:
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


def reference_lines(reference: Record | None, words: Words) -> Iterator[str]:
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


def _titles(words: Words) -> dict[str, str]:
    return {"target": words.say("Target"), "judge": words.say("Judge")}


def _sighting(seen: Record, words: Words) -> str:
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


def _span(span: Record, words: Words) -> str:
    runs = runs_between(span["runs"], span["first_seen"], span["last_seen"], words)
    environments = ", ".join(span["environments"])
    return f"{_sighting(span, words)} — {runs} ({environments}){_unread(span, words)}"


def _roll(roll: Record, words: Words) -> str:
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


def _unread(stretch: Record, words: Words) -> str:
    if not stretch["unread_on_record"]:
        return ""
    return "; " + words.count(
        "{n} run on record in between was not read",
        "{n} runs on record in between were not read",
        stretch["unread_on_record"],
    )
