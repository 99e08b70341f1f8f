"""How far each aggregate ranged between runs.

It never says whether the newest score lies in the range: a few runs make no test of it.
"""

from collections.abc import Iterator

from digline.core.records import Record
from digline.words import Words, figure


def spread_lines(facts: Record, words: Words) -> Iterator[str]:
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


def _earlier_runs(spread: Record, words: Words) -> Iterator[str]:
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


def _aggregate(spread: Record, words: Words) -> str:
    parts = [words.say("{score} in the newest run", score=figure(spread["latest"]))]
    if spread["within_run_low"] is not None:
        low, high = figure(spread["within_run_low"]), figure(spread["within_run_high"])
        parts[0] += " " + words.say("(its own samples: {low} to {high})", low=low, high=high)
    if spread["reference"] is not None:
        parts.append(words.say("{score} in the reference", score=figure(spread["reference"])))
    return f"{spread['name']}: {'; '.join(parts)}; {_range(spread, words)}"


def _range(spread: Record, words: Words) -> str:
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
        "target_config": words.say("other target settings"),
        "judge_config": words.say("other judge settings"),
        "identity": words.say("before the model last changed"),
        "scoreless": words.say("no score in the newest run"),
        "projected": words.say("the reference is projected"),
        "flipped": words.say("another status than in the reference"),
    }
    return ", ".join(f"{told} ({counts[name]})" for name, told in causes.items() if name in counts)
