"""The text of `digline explain`: tallies, then settings, then each check that moved."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from digline._i18n import Words, figure
from digline.core.browse import Findings
from digline.core.comparison import Comparison
from digline.core.exit_codes import GateVerdict
from digline.core.reasons import FindingFacts, FindingKind, gate_findings, how_it_went
from digline.core.run import ConfigValue, Run, SystemConfig
from digline.report.changes import rule_line, shown_value, unpinned_lines, with_judges_merged
from digline.report.health import (
    Staleness,
    agreement_clauses,
    carried_clauses,
    contradiction_clauses,
    error_clauses,
    stale_clauses,
    stopped_clauses,
    trial_clauses,
)
from digline.report.summary import (
    RUN_SCOPE,
    case_label,
    mean_lines,
    noise_hint,
    quotable,
    row_texts_of,
)

if TYPE_CHECKING:
    from digline._shapes import Health, Shape, ShapeSide
    from digline.core.rows import ArtifactDelta, Change, ConfigDelta
    from digline.run import Case


_ALWAYS = ("cases", "checks", "unjudged", "suspended", "suite_config")


class Tally(NamedTuple):
    """A count, a `state` that holds or does not, or the `shape` of a judged check's scores."""

    kind: str
    value: "int | bool | Shape"


def tallies(run: Run, health: "Health", comparison: Comparison | None) -> list[Tally]:
    """Those that always appear, and the others where they have something to say."""
    summary = comparison.summary if comparison else None
    values = {
        "unreconciled": health["unreconciled"]["count"],
        "reference_unreconciled": comparison and len(comparison.reference_unreconciled),
        "calibration": health["out_of_band"]["count"],
        "reviewed": health["contradictions"]["count"],
        "comparability": comparison and comparison.judge_config_changed,
        "rejudged": run.rejudged_from is not None,
        "trial": run.trial,
        "stopped_early": run.stopped_early,
        "cases": health["cases"],
        "carried_over": run.carried_over,
        "checks": health["checks"],
        "misnamed": health["misnamed"]["count"],
        "unjudged": health["unjudged"]["count"],
        "suspended": health["suspended"],
        "on_the_line": health["on_the_line"],
        "uncertain": Findings(run).uncertain(),
        "denominator_moved": summary and summary["denominator_moved"],
        "within_noise": summary and summary["within_noise"],
        "confirmed": summary and summary["confirmed"]["count"],
        "cleared": summary and summary["cleared"]["count"],
        "unconfirmed": summary and summary["unconfirmed"]["count"],
        "suite_config": summary and summary["config_changed"],
        "tracked_files": summary and summary["provenance"]["tracked_files_changed"],
        "echoed": summary and summary["target_echoed"],
        "canary": comparison and comparison.canary_moved,
    }
    shapes = comparison.shape() if comparison else []
    return [
        Tally(kind, value)
        for kind, value in values.items()
        if isinstance(value, int) and (value or kind in _ALWAYS)
    ] + [Tally("shape", shape) for shape in shapes]


def tally_lines(found: list[Tally], words: Words) -> Iterator[str]:
    labels = {
        "unreconciled": words.say("checks that do not match their verdicts"),
        "reference_unreconciled": words.say("the reference's checks that do not match theirs"),
        "calibration": words.say("calibration scores outside their band"),
        "reviewed": words.say("verdicts that contradict a person's review"),
        "comparability": words.say("the judge changed"),
        "rejudged": words.say("stored answers were judged again"),
        "trial": words.say("a trial, and not the gate"),
        "stopped_early": words.say("stopped before its last case"),
        "cases": words.say("cases"),
        "carried_over": words.say("cases carried over, and not asked again"),
        "checks": words.say("checks"),
        "misnamed": words.say("verdicts that came back under another name"),
        "unjudged": words.say("cases that could not be judged"),
        "suspended": words.say("suspended cases"),
        "on_the_line": words.say("checks with samples on both sides of their threshold"),
        "uncertain": words.say("judged scores near their threshold, or with split samples"),
        "denominator_moved": words.say("aggregates measured over another number of cases"),
        "within_noise": words.say("checks that moved within the noise"),
        "confirmed": words.say("cases that stayed worse when asked again"),
        "cleared": words.say("cases that fell and recovered when asked again"),
        "unconfirmed": words.say("cases that fell and are still to be asked again"),
        "suite_config": words.say("the suite's rules changed"),
        "tracked_files": words.say("the files that git tracks changed"),
        "echoed": words.say("the provider only echoed the model id"),
        "canary": words.say("a canary moved"),
    }
    for kind, value in found:
        if isinstance(value, bool):
            yield f"{labels[kind]}: " + (words.say("yes") if value else words.say("no"))
        elif isinstance(value, int):
            yield f"{labels[kind]}: {value}"
        else:
            yield _shape_line(value, words)


def _shape_line(shape: "Shape", words: Words) -> str:
    def share(side: "ShapeSide") -> str:
        text = words.say("{extremes} of {scores}", **side)
        if left_out := side["single_claim"] + side["sample_means"]:
            text += " " + words.say("({n} left out, as single claims or means)", n=left_out)
        return text

    line = words.say("judged scores at 0 or 1: {share}", share=share(shape["run"]))
    if shape["reference"]:
        line += "; " + words.say("in the reference, {share}", share=share(shape["reference"]))
    return f"{shape['check']} · {line}"


Side: TypeAlias = Literal["target", "judge"]


class Setting(NamedTuple):
    """`outcome` is None in a run that is read alone. `added` and `removed` count a file's lines."""

    kind: Literal["artifact", "source", "case", "target", "judge", "rule"]
    name: str
    outcome: "Change | None" = None
    before: ConfigValue = None
    after: ConfigValue = None
    withheld: bool = False
    added: int = 0
    removed: int = 0
    direction: str = ""
    expansion: str = ""


def settings(run: Run, baseline: Run | None, comparison: Comparison | None) -> list[Setting]:
    """What is not known to be the same in a comparison; of a run alone, all that it ran under."""
    if baseline is None or comparison is None:
        return list(_recorded(run))
    found = [*_differing(comparison), *_rules(comparison)]
    is_one_run = run.key == baseline.key  # so what a copy withholds is the same too
    return [setting for setting in found if not (is_one_run and setting.withheld)]


def public_systems(run: Run) -> dict[Side, SystemConfig]:
    """The two configurations, with their private values withheld."""
    from digline.core.redaction import redact

    public = redact(replace(run, results=(), aggregate=(), metadata={}))
    return {"target": public.target_config, "judge": public.judge_config}


def _recorded(run: Run) -> Iterator[Setting]:
    for path, artifact in sorted(run.artifacts.items()):
        yield Setting("artifact", path, withheld=artifact.withheld)
    for kind, config in public_systems(run).items():
        for name, value in sorted(config.values.items()):
            yield Setting(kind, name, after=value)
        for name in sorted(config.withheld):
            yield Setting(kind, name, withheld=True)


def _differing(comparison: Comparison) -> Iterator[Setting]:
    for file in comparison.artifact_deltas:
        if file.outcome != "same":
            counts = _lines_added_and_removed(file)
            yield Setting("artifact", file.path, file.outcome, None, None, file.withheld, *counts)
    sources, cases = comparison.provenance()
    under_test = {file.path for file in comparison.artifact_deltas}
    yield from (Setting("source", n, how) for n, how in sources.items() if n not in under_test)
    yield from (Setting("case", case_id, "changed") for case_id in cases)
    yield from _config_settings("target", comparison.target_config_deltas, comparison)
    yield from _config_settings("judge", comparison.judge_config_deltas, comparison)


def _config_settings(
    side: Side, deltas: Sequence["ConfigDelta"], comparison: Comparison
) -> Iterator[Setting]:
    """A private setting is `unknown` among the deltas even where both runs show it to be equal."""
    same = comparison.summary[side]["private_same"]
    for delta in deltas:
        if delta.outcome != "same" and delta.field not in same:
            yield Setting(
                side, delta.field, delta.outcome, delta.before, delta.after, delta.withheld
            )


def _lines_added_and_removed(file: "ArtifactDelta") -> tuple[int, int]:
    if file.before is None or file.after is None:
        return 0, 0
    from digline.report.text_diff import edit_lines

    kinds = [line.kind for line in edit_lines(file.before, file.after)]
    return kinds.count("added"), kinds.count("removed")


def _rules(comparison: Comparison) -> Iterator[Setting]:
    for delta in comparison.suite_deltas:
        name = f"{delta.rule}.{delta.field}" if delta.field else delta.rule
        rule = Setting("rule", name, delta.outcome, delta.before, delta.after)
        yield rule._replace(direction=delta.direction, expansion=delta.expansion)


def setting_lines(found: list[Setting], comparison: Comparison | None, words: Words) -> list[str]:
    labels = {
        "artifact": words.say("file"),
        "source": words.say("source"),
        "case": words.say("case"),
        "target": words.say("target"),
        "judge": words.say("judge"),
        "rule": words.say("rule"),
    }
    if comparison and comparison.judge_config_changed:
        judges = with_judges_merged(comparison.judge_config_deltas)
        found = [setting for setting in found if setting.kind != "judge"]
        found += _config_settings("judge", judges, comparison)
    lines = [
        " · ".join(
            filter(None, [f"{labels[setting.kind]}: {setting.name}", _setting_text(setting, words)])
        )
        for setting in found
        if setting.kind != "rule"
    ]
    if comparison:
        unpinned = unpinned_lines(comparison.artifact_deltas, words)
        lines += (f"{labels['artifact']}: {line}" for line in unpinned)
        lines += (f"{labels['rule']}: {rule_line(d, words)}" for d in comparison.suite_deltas)
    return lines


def _setting_text(setting: Setting, words: Words) -> str:
    if setting.withheld:
        return words.say("withheld")
    if setting.outcome == "unknown":
        return words.say("cannot be compared")
    if setting.kind in ("source", "case"):
        used = {"new": words.say("newly used"), "missing": words.say("no longer used")}
        return used.get(setting.outcome or "", words.say("changed"))
    if setting.kind == "artifact":
        return {
            None: "",
            "changed": words.say("changed") + f" (+{setting.added} -{setting.removed})",
            "new": words.say("added"),
            "missing": words.say("removed"),
        }[setting.outcome]
    before = words.say("unset") if setting.outcome == "new" else shown_value(setting.before)
    after = words.say("unset") if setting.outcome == "missing" else shown_value(setting.after)
    return f"{before} → {after}" if setting.outcome else after


def check_groups(
    findings: Findings, comparison: Comparison | None, words: Words, texts_of: "Sequence[Case]"
) -> Iterator[tuple[str, list[str]]]:
    """A heading and its lines for each kind of finding, the worst kind and largest move first."""
    distinct, lines = findings.outline()
    gates = comparison.paired_with_slices if comparison else {}
    texts = [
        gate_findings(gates[facts.gate], words) if facts.gate else _finding_text(facts, words)
        for facts in distinct
    ]
    row_texts = row_texts_of(texts_of, (line[0] for line in lines if line[0]))
    labels = {case_id: case_label(case_id, text) for case_id, text in row_texts.items()}
    if labels:
        lines = [(labels.get(case_id or "", case_id), check, at) for case_id, check, at in lines]
    headings = _headings(words)
    if any(facts.concern == "unconfirmed" for facts in distinct):
        headings["errored"] = words.say("Not settled")
    suspected = words.say("Fell, and not asked again")
    under = [suspected if f.gate_effect == "suspected" else headings[f.kind] for f in distinct]
    groups = defaultdict(list)
    for case_id, check, at in lines:
        line = f"{case_id or RUN_SCOPE} · {check} · {texts[at]}" if check else case_id or ""
        groups[under[at]].append(line)
    for heading, group in groups.items():
        yield f"{heading} ({len(group)})", group


def _headings(words: Words) -> dict[FindingKind, str]:
    return {
        "contradicted": words.say("Against a person's review"),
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


def _finding_text(facts: FindingFacts, words: Words) -> str:
    if facts.kind != "failing" or facts.limits is None:
        return how_it_went(facts, words)
    failing = words.say(
        "Scored {score}, below the threshold {threshold}.",
        score=figure(facts.after),
        threshold=figure(facts.limits[0]),
    )
    if facts.noise_min is None:
        return failing
    low, high = figure(facts.noise_min), figure(facts.noise_max)
    return f"{failing} " + words.say("Its samples run from {low} to {high}.", low=low, high=high)


class Explanation(NamedTuple):
    """The facts about a run. `baseline` and `comparison` are None where it is read alone.

    `note` is about resolving `latest`, and belongs in JSON too. `notes` is all that goes to stderr.
    """

    run: Run
    baseline: Run | None
    comparison: Comparison | None
    sentence: str
    verdict: GateVerdict
    staleness: Staleness | None
    tallies: list[Tally]
    settings: list[Setting]
    findings: Findings
    latest: bool
    note: str
    notes: tuple[str, ...]

    @property
    def exit_code(self) -> int:
        return self.verdict.exit_code

    def groups(self, words: Words, cases: "Sequence[Case]" = ()) -> Iterator[tuple[str, list[str]]]:
        """The three headings, each with its lines. `cases` have the texts of generated ids."""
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
        texts_of = quotable(cases, filter(None, (self.run, self.baseline)))
        for heading, group in check_groups(self.findings, comparison, words, texts_of):
            lines += [f"{heading}:", *(f"  {line}" for line in group)]
        heading = words.say("What moved") if comparison else words.say("What does not pass")
        yield heading, lines or nothing


def alone_sentence(
    run: Run, verdict: GateVerdict, staleness: Staleness | None, words: Words
) -> str:
    """What stands in for the headline where there is no baseline."""
    causes = verdict.causes
    clauses = [words.say("There is no baseline, so this run is read alone.")]
    if staleness and "stale" in causes:
        clauses += stale_clauses(staleness, words)
    clauses += contradiction_clauses(verdict.health, words)
    clauses += [*trial_clauses(run, words), *carried_clauses(run, words)]
    clauses += stopped_clauses(run, words)
    if "nothing_judged" in causes:
        clauses.append(words.say("Nothing was judged, so this run gives no answer."))
    elif "unjudged" in causes or "aggregate_unjudged" in causes:
        clauses.append(words.say("Some of its checks could not be judged."))
    clauses += error_clauses(verdict.health, words)
    if "scale_lost" in causes:
        clauses.append(words.say("The judge scored a calibration case outside its band."))
    clauses += agreement_clauses(verdict.health["agreement"], None, words)
    return " ".join(clauses)
