"""What `explain` says of a run as a whole."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from digline.core.comparison import Comparison
from digline.core.run import Run
from digline.core.standing import Standing
from digline.words import Words

_ALWAYS = ("cases", "checks", "unjudged", "suspended", "suite_config")


class Tally(NamedTuple):
    """A count, a `state` that holds or does not, or the `shape` of a judged check's scores."""

    kind: str
    value: int | bool | Mapping[str, Any]


def tallies(run: Run, standing: Standing, comparison: Comparison | None) -> list[Tally]:
    """Those that always appear, and the others where they have something to say."""
    summary = comparison.summary if comparison else {}
    values = {
        "unreconciled": standing["unreconciled"]["count"],
        "reference_unreconciled": comparison and len(comparison.reference_unreconciled),
        "calibration": standing["out_of_band"]["count"],
        "comparability": comparison and comparison.judge_config_changed,
        "rejudged": run.rejudged_from is not None,
        "cases": standing["cases"],
        "checks": standing["checks"],
        "misnamed": standing["misnamed"]["count"],
        "unjudged": standing["unjudged"]["count"],
        "suspended": standing["suspended"],
        "on_the_line": standing["on_the_line"],
        "denominator_moved": summary.get("denominator_moved"),
        "within_noise": summary.get("within_noise"),
        "suite_config": summary.get("config_changed"),
        "echoed": summary.get("target_echoed"),
        "canary": comparison and comparison.canary_moved,
    }
    shapes = json.loads(comparison.native.shape()) if comparison else []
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
        "comparability": words.say("the judge changed"),
        "rejudged": words.say("stored answers were judged again"),
        "cases": words.say("cases"),
        "checks": words.say("checks"),
        "misnamed": words.say("verdicts that came back under another name"),
        "unjudged": words.say("cases that could not be judged"),
        "suspended": words.say("suspended cases"),
        "on_the_line": words.say("checks with samples on both sides of their threshold"),
        "denominator_moved": words.say("aggregates measured over another number of cases"),
        "within_noise": words.say("checks that moved within the noise"),
        "suite_config": words.say("the suite's rules changed"),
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


def _shape_line(shape: Mapping[str, Any], words: Words) -> str:
    def share(side: Mapping[str, int]) -> str:
        text = words.say("{extremes} of {scores}", **side)
        if left_out := side["single_claim"] + side["sample_means"]:
            text += " " + words.say("({n} left out, as single claims or means)", n=left_out)
        return text

    line = words.say("judged scores at 0 or 1: {share}", share=share(shape["run"]))
    if shape["reference"]:
        line += "; " + words.say("in the reference, {share}", share=share(shape["reference"]))
    return f"{shape['check']} · {line}"
