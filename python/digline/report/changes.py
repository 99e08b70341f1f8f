"""Changed files, settings and rules in words: clauses for the headline, lines for under it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from digline._i18n import Words
from digline.core.comparison import Comparison
from digline.core.health import NAMED, first_few, named, some
from digline.run.case import GENERATED_PREFIX

if TYPE_CHECKING:
    from digline.core.rows import ArtifactDelta, ConfigDelta, SuiteDelta

KNOWN_CHANGES = ("changed", "new", "missing")


def artifact_clauses(comparison: Comparison, words: Words) -> Iterator[str]:
    outcomes = [delta.outcome for delta in comparison.artifact_deltas]
    if count := sum(outcome in KNOWN_CHANGES for outcome in outcomes):
        yield words.count("{n} file under test changed.", "{n} files under test changed.", count)
    elif "unknown" in outcomes:
        yield words.say("Whether a file under test changed is unknown.")
    elif outcomes:
        yield words.say("No file under test changed.")
    if count := len(comparison.pinned_changed):
        yield words.count("{n} pinned file drifted.", "{n} pinned files drifted.", count)
    if count := len(comparison.pinned_unchecked):
        yield words.count(
            "{n} pinned file could not be checked.", "{n} pinned files could not be checked.", count
        )
    if count := len(comparison.pinned_unreferenced):
        yield words.count(
            "{n} pinned file is not in the reference.",
            "{n} pinned files are not in the reference.",
            count,
        )
    yield from withdrawn_clauses(comparison, words)
    if comparison.pinned_lost:
        yield words.say("One pin went and another came: a rename cannot be told from a removal.")


def withdrawn_clauses(comparison: Comparison, words: Words) -> Iterator[str]:
    if count := len(comparison.pinned_withdrawn):
        yield words.count(
            "{n} pin was withdrawn; promoting approves the removal.",
            "{n} pins were withdrawn; promoting approves the removal.",
            count,
        )


def source_clauses(comparison: Comparison, words: Words) -> Iterator[str]:
    """The sources that differ from the baseline's, but for the files under test."""
    provenance, artifacts = comparison.summary["provenance"], comparison.summary["artifacts"]
    changed, under_test = provenance["sources_changed"], {file["path"] for file in artifacts}
    names = [name for name in changed["first"] if name not in under_test]
    if count := changed["count"] - len(changed["first"]) + len(names):
        yield words.count(
            "{n} source differs from the reference's: {names}.",
            "{n} sources differ from the reference's: {names}.",
            count,
            names=some(names[:5], count),
        )
    if provenance["tracked_files_changed"]:
        yield words.say("The files that git tracks differ from the reference's.")


def target_clauses(comparison: Comparison, words: Words) -> Iterator[str]:
    deltas = comparison.target_config_deltas
    private = comparison.summary["target"]["private_changed"]
    if comparison.target_config_changed:
        yield words.say("The target changed: {changes}.", changes=_changed(deltas, words))
    elif deltas and all(delta.outcome == "unknown" for delta in deltas):
        yield words.say("Whether the target's settings changed is unknown.")
    elif count := sum(delta.withheld for delta in deltas):
        yield words.count(
            "{n} of the target's settings is withheld; the others are the same.",
            "{n} of the target's settings are withheld; the others are the same.",
            count,
        )
    elif deltas:
        yield words.say("The target's settings are the same.")
    if private:
        yield words.say("The target has another {names}.", names=", ".join(private))
    if comparison.summary["target_echoed"]:
        yield words.say(
            "The provider only echoed the model id {model}, which does not tell what answered.",
            model=next(delta.after for delta in deltas if delta.field == "model"),
        )


def judge_clauses(comparison: Comparison, words: Words) -> Iterator[str]:
    if comparison.judge_config_changed:
        yield words.say(
            "The judge changed, so the scores compare less well: {changes}.",
            changes=_changed(comparison.judge_config_deltas, words),
        )
    if any(
        delta.field.endswith("_prompt_digest") and delta.outcome == "changed"
        for delta in comparison.judge_config_deltas
    ):
        yield words.say(
            "Its system prompt differs: digline 1.x and digline-rs word theirs differently, "
            "and a subclass may have its own."
        )
    if private := comparison.summary["judge"]["private_changed"]:
        yield words.say("The judge has another {names}.", names=", ".join(private))


def _changed(deltas: Sequence["ConfigDelta"], words: Words) -> str:
    return ", ".join(config_lines(deltas, words))


def config_lines(deltas: Sequence["ConfigDelta"], words: Words) -> Iterator[str]:
    """A line for each setting that is known to differ."""
    unset = words.say("unset")
    for delta in with_judges_merged(deltas):
        if delta.outcome in KNOWN_CHANGES:
            before = unset if delta.outcome == "new" else shown_value(delta.before)
            after = unset if delta.outcome == "missing" else shown_value(delta.after)
            yield f"{delta.field} {before} → {after}"


def with_judges_merged(deltas: Sequence["ConfigDelta"]) -> Sequence["ConfigDelta"]:
    """One row from the old judges to the new, where the JSON has a row for each judge."""
    judges = [delta for delta in deltas if delta.field == "judge"]
    before = ", ".join(str(delta.before) for delta in judges if delta.before is not None)
    after = ", ".join(str(delta.after) for delta in judges if delta.after is not None)
    if len(judges) < 2 or not (before and after) or before == after:
        return deltas
    merged = replace(judges[0], outcome="changed", before=before, after=after)
    return [merged, *(delta for delta in deltas if delta.field != "judge")]


def shown_value(value: object) -> str:
    """A setting's value: text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value)


def artifact_lines(deltas: Sequence["ArtifactDelta"], words: Words) -> Iterator[str]:
    """A line for each changed or unpinned file. Where any is withheld, so are all paths."""
    if any(delta.withheld for delta in deltas):
        return
    happened = {
        "changed": words.say("changed"),
        "new": words.say("added"),
        "missing": words.say("removed"),
    }
    for delta in deltas:
        if delta.outcome in happened:
            pinned = delta.pinned or delta.reference_pinned
            pin = " " + words.say("(pinned)") if pinned else ""
            yield f"{delta.path} · {happened[delta.outcome]}{pin}"
    yield from unpinned_lines(deltas, words)


def unpinned_lines(deltas: Sequence["ArtifactDelta"], words: Words) -> Iterator[str]:
    """A line for each withdrawn pin, unless its file is withheld."""
    for delta in deltas:
        if delta.reference_pinned and not (delta.pinned or delta.withheld):
            yield f"{delta.path} · {words.say('no longer pinned')}"


def rule_line(delta: "SuiteDelta", words: Words) -> str:
    directions = {"loosened": words.say("loosened"), "tightened": words.say("tightened")}
    if delta.outcome == "unknown":
        what = words.say("{field} may have changed", field=delta.field).lstrip()
    elif delta.outcome == "changed":
        before, after = (
            words.say("unset") if value is None else value for value in (delta.before, delta.after)
        )
        what = f"{delta.field} {before} → {after}"
    elif delta.expansion:
        what = words.say("added for a group")
    else:
        what = words.say("added") if delta.outcome == "new" else words.say("removed")
    direction = f" ({directions[delta.direction]})" if delta.direction else ""
    return f"{delta.rule} · {what}{direction}"


def dropped_clauses(comparison: Comparison, words: Words) -> Iterator[str]:
    """The cases and checks that the baseline scored, and that the run lacks."""
    tally = comparison.summary
    cases, checks, gone = tally["dropped_cases"], tally["dropped_checks"], []
    if count := cases["count"]:
        names = named(cases, NAMED)
        gone.append(words.count("the case {names}", "the cases {names}", count, names=names))
    if count := len(checks):
        names = first_few(checks)
        gone.append(words.count("the check {names}", "the checks {names}", count, names=names))
    if gone:
        yield words.count(
            "{n} check of the reference is missing, so it was not compared ({gone}); "
            "promoting approves the removal.",
            "{n} checks of the reference are missing, so they were not compared ({gone}); "
            "promoting approves the removal.",
            tally["dropped"],
            gone="; ".join(gone),
        )
    if tally["cases_added"] and any(
        case_id.startswith(GENERATED_PREFIX) for case_id in cases["first"]
    ):
        yield words.say(
            "A row's generated id changes with any of its variables: to keep it when an "
            "expectation is edited, name the input's columns in `id_from`."
        )
