"""What happened to one row, in words: the step that decided it, and its numbers."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from digline._i18n import Words
from digline.core.health import named

if TYPE_CHECKING:
    from digline._shapes import GateResult, Listed, Paired, Suspects

FindingKind: TypeAlias = Literal[
    "contradicted",
    "regressed",
    "failing",  # in a run that is read alone
    "errored",
    "new",
    "missing",
    "improved",
    "within_noise",
    "unchanged",  # moved, within the tolerance
    "suspended",
]


class FindingFacts(NamedTuple):
    """What one or more lines have in common. The names are `AssertionDelta`'s.

    `step` is empty where no comparison decided anything. `gate` is the id of the check whose
    paired gate the line is.
    """

    kind: FindingKind
    scope: str
    before: float | None
    after: float | None
    delta: float | None
    limits: Sequence[float] | None
    noise_min: float | None = None
    noise_max: float | None = None
    noise_samples: int = 0
    step: str = ""
    concern: str = "none"
    gate_effect: str | None = None
    times_worse: int = 0
    by_baseline_limits: bool = False
    denominators: Sequence[int] | None = None
    gate: str | None = None


def outside_band(score: float | None, band: tuple[float, float], words: Words) -> str:
    return words.say(
        "Scored {score}, outside its calibration band of {low} to {high}.",
        score=words.figure(score),
        low=words.figure(band[0]),
        high=words.figure(band[1]),
    )


def against_review(score: float, threshold: float, words: Words) -> str:
    """For a verdict that contradicts the person who reviewed the answer."""
    numbers = {"score": words.figure(score), "threshold": words.figure(threshold)}
    if score >= threshold:
        return words.say(
            "Passed an answer that a person rejected ({score}, threshold {threshold}).", **numbers
        )
    return words.say(
        "Failed an answer that a person approved ({score}, threshold {threshold}).", **numbers
    )


def how_it_went(row: FindingFacts, words: Words) -> str:
    """For a row that is not a gate's, whatever band it has."""
    if "contradicted" in (row.kind, row.concern) and row.limits and row.after is not None:
        return against_review(row.after, row.limits[0], words)
    if row.delta is None:
        return _not_compared(row, words)
    sentences = [
        _gate_effect(row, words) if row.gate_effect else _movement(row, words),
        _noise(row, words),
    ]
    if row.by_baseline_limits:
        sentences.append(
            words.say(
                "The baseline's threshold and tolerance decided this; "
                "promoting approves the new ones."
            )
        )
    if row.concern == "canary_rose":
        sentences.append(words.say("A canary that rises has moved too."))
    return " ".join(filter(None, sentences))


def _not_compared(row: FindingFacts, words: Words) -> str:
    before, after = words.figure(row.before), words.figure(row.after)
    if row.concern in ("unpaired", "replacement"):
        return words.say(
            "The check or its expectation was edited, so it was not compared; "
            "promoting approves it."
        )
    if row.concern == "suspended":
        if row.scope == "run":
            return words.say("Has no score, because the cases that it needs are suspended.")
        return words.say("The case is suspended; it scored {before} before.", before=before)
    if row.limits is None:
        return words.say("Not in this run; it scored {before} in the reference.", before=before)
    if row.after is None:
        return words.say("Could not be judged.")
    if row.step != "new":
        return words.say("Scored {after}; the reference could not judge it.", after=after)
    threshold, _ = row.limits
    if row.after >= threshold:
        return words.say("New, and passing ({after}).", after=after)
    return words.say(
        "New, and failing ({after}, below the threshold {threshold}).",
        after=after,
        threshold=words.figure(threshold),
    )


def _movement(row: FindingFacts, words: Words) -> str:
    assert row.limits is not None and row.after is not None
    threshold, tolerance = row.limits
    numbers = {
        "scores": scores(row.before, row.after, words),
        "threshold": words.figure(threshold),
        "tolerance": words.figure(tolerance),
    }
    if row.step == "began_failing":
        return words.say(
            "Went from passing to failing ({scores}), below the threshold {threshold}.", **numbers
        )
    if row.step == "sample_failed":
        return words.say(
            "Its samples fall below the threshold {threshold} more often ({scores}), "
            "and the check is strict.",
            **numbers,
        )
    if row.step == "reask_failed":
        return words.say(
            "It fell below the threshold {threshold} when the case was asked again, "
            "and the check is strict.",
            threshold=numbers["threshold"],
        )
    if row.denominators:
        return _incomparable(row, words, *row.denominators)
    if row.step == "began_passing":
        return words.say("Went from failing to passing ({scores}).", **numbers)
    if row.step == "within_tolerance":
        return words.say("Within the tolerance {tolerance} ({scores}).", **numbers)
    if row.step == "within_noise":
        return words.say("Moved within the noise ({scores}).", **numbers)
    if row.step == "rose":
        return words.say("Rose by more than the tolerance {tolerance} ({scores}).", **numbers)
    if row.after < threshold:
        return words.say(
            "Dropped by more than the tolerance {tolerance} ({scores}), "
            "further below the threshold {threshold}.",
            **numbers,
        )
    return words.say("Dropped by more than the tolerance {tolerance} ({scores}).", **numbers)


def _incomparable(row: FindingFacts, words: Words, before: int, now: int) -> str:
    return words.say(
        "Measured over {now} cases, against {before} in the reference, "
        "so the scores do not compare ({scores}).",
        now=now,
        before=before,
        scores=scores(row.before, row.after, words),
    )


def _gate_effect(row: FindingFacts, words: Words) -> str:
    both, times = scores(row.before, row.after, words), row.times_worse
    match row.gate_effect:
        case "confirmed":
            return words.say(
                "Was worse {times} times in a row ({scores}).", times=times, scores=both
            )
        case "cleared":
            return words.say("Fell ({scores}), and recovered when asked again.", scores=both)
        case "suspected":
            return words.say(
                "Fell ({scores}), and was not asked again: its check was already red.", scores=both
            )
        case "unconfirmed":
            fell = words.count(
                "Was worse {n} time ({scores}).",
                "Was worse {n} times ({scores}).",
                times,
                scores=both,
            )
            return f"{fell} " + words.say("That may be noise; a new run asks it again.")
        case "under_min_drop":
            return words.say("Fell ({scores}), in a mean drop too small to count.", scores=both)
        case "broken":
            return words.say("Passed every sample before, and none now ({scores}).", scores=both)
        case "over_limit":
            return words.say(
                "Dropped by the gate's limit for one case, or more ({scores}).", scores=both
            )
    return words.say("Left to the check's paired gate ({scores}).", scores=both)


def _noise(row: FindingFacts, words: Words) -> str:
    if row.noise_min is None:
        return ""
    return words.say(
        "The reference's noise runs from {low} to {high}, over {samples} samples.",
        low=words.figure(row.noise_min),
        high=words.figure(row.noise_max),
        samples=row.noise_samples,
    )


def scores(before: float | None, after: float | None, words: Words) -> str:
    return f"{words.figure(before)} → {words.figure(after)}"


def mean_change(check: "Paired", words: Words) -> str:
    """For an item of `Comparison.paired` with at least one case."""
    change = f"{check['mean_change']:+z.{words.decimals}f}"
    if check["interval"]:
        low, high = (f"{end:+z.{words.decimals}f}" for end in check["interval"])
        interval = words.say("95% interval {low} to {high}", low=low, high=high)
        change += f", {interval}"
    return words.count(
        "Over {n} case the mean went {scores} ({change}).",
        "Over {n} cases the mean went {scores} ({change}).",
        check["cases"],
        scores=scores(check["before"], check["after"], words),
        change=change,
    )


def gate_findings(check: "Paired", words: Words, *, suspects: bool = True) -> str:
    """For an item of `Comparison.paired` that has a gate. It may leave out the `suspects`."""
    gate = check["gate"]
    assert gate is not None
    if check["carried_over"] and not check["cases"]:
        return words.say("Every case was carried over from the baseline.")
    if not check["cases"]:
        return words.say("No case is scored on both sides, so the gate has nothing to pair.")
    sentences = [mean_change(check, words)]
    if "shift" in gate["fired"]:
        sentences.append(words.say("That drop is beyond the noise."))
    if gate["under_min_drop"] and not gate["fired"]:
        sentences.append(
            words.say(
                "That drop is real, but under the {min_drop} that counts (min_drop).",
                min_drop=words.figure(gate["min_drop"]),
            )
        )
    if suspects and (found := gate["suspects"]):
        sentences += confirmed_clauses(found, words)
        if found["cleared"]["count"]:
            sentences.append(cleared_clause(found["cleared"], words))
    if (
        "broken" in gate
        and gate["broken"]["count"]
        and ("breaks" in gate["fired"] or gate["samples_to_settle"])
    ):
        sentences.append(_breaks(gate, words))
    if "limit" in gate["fired"]:
        sentences.append(
            words.count(
                "{n} case dropped by {limit} or more: {cases}.",
                "{n} cases dropped by {limit} or more: {cases}.",
                gate["over_limit"]["count"],
                limit=words.figure(gate["max_case_drop"]),
                cases=named(gate["over_limit"], 5),
            )
        )
    if gate["frozen"]:
        sentences.append(
            words.say("The baseline's settings decided this; promoting approves the new ones.")
        )
    if check["group"] is None:
        sentences += _sensitivity(gate, words)
    return " ".join(sentences)


def gate_name(check: "Paired") -> str:
    """What the row of a check's gate, or of a slice's, is called."""
    group = "" if check["group"] is None else f"[group={check['group']}]"
    return f"{check['check']}[paired]{group}"


def confirmed_clauses(suspects: "Suspects", words: Words) -> Iterator[str]:
    confirmed = suspects["confirmed"]
    for case, times in confirmed["first"][:5]:
        yield words.say("{case} was worse {times} times in a row.", case=case, times=times)
    if (count := confirmed["count"] - 5) > 0:
        yield words.count("So was {n} more case.", "So were {n} more cases.", count)


def cleared_clause(cases: "Listed[str]", words: Words) -> str:
    return words.count(
        "{n} case fell once and recovered when asked again: {cases}.",
        "{n} cases fell once and recovered when asked again: {cases}.",
        cases["count"],
        cases=named(cases, 5),
    )


def _breaks(gate: "GateResult", words: Words) -> str:
    count, cases = gate["broken"]["count"], named(gate["broken"], 5)
    if "breaks" in gate["fired"]:
        return words.count(
            "{n} case broke, which flakiness does not explain: {cases}.",
            "{n} cases broke, which flakiness does not explain: {cases}.",
            count,
            cases=cases,
        )
    return words.count(
        "{n} case may be broken or flaky ({cases}); {samples} samples would settle it.",
        "{n} cases may be broken or flaky ({cases}); {samples} samples would settle it.",
        count,
        cases=cases,
        samples=gate["samples_to_settle"],
    )


def _sensitivity(gate: "GateResult", words: Words) -> Iterator[str]:
    is_adaptive = gate["suspects"] is not None
    if not (gate["too_few_cases"] or gate["detectable_drop"] is None):
        yield words.say(
            "This suite catches a drop of {drop} four times in five.",
            drop=words.figure(gate["detectable_drop"]),
        )
    if gate["strict"]:
        yield words.say("The check is strict, so each case is also judged by itself.")
    elif gate["too_few_cases"] and not is_adaptive:
        yield words.say("So few cases cannot show a shift, so each is also judged by itself.")
    elif not (gate["declared_by_both"] or is_adaptive):
        yield words.say("Only one side declares the gate, so each case is also judged by itself.")
