"""A diff in words. Each run goes by a label, since neither is "before" nor "after"."""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

from digline._i18n import Words, figure
from digline.core.difference import CheckDifference, Difference
from digline.core.run import Run
from digline.report.changes import artifact_lines, config_lines
from digline.report.summary import row_label

Labels: TypeAlias = tuple[str, str]

_ROWS_SHOWN = 20


def run_labels(left: Run, right: Run) -> Labels:
    """The two times to the minute, or to the second if those tie, or else the keys."""
    for width in (len("YYYY-MM-DD HH:MM"), len("YYYY-MM-DD HH:MM:SS")):
        first, second = (run.created_at[:width].replace("T", " ") for run in (left, right))
        if first != second:
            return first, second
    return left.key, right.key


def counts_sentence(counts: Mapping[str, int], labels: Labels, words: Words) -> str:
    total = counts["total"]
    if not counts["differing"]:
        return words.say("No check differs, out of {total}.", total=total)
    parts = []
    for side, label in zip(("left", "right"), labels, strict=True):
        if count := counts[f"favours_{side}"]:
            parts.append(words.count("{n} favours {run}", "{n} favour {run}", count, run=label))
        if count := counts[f"only_{side}"]:
            parts.append(
                words.count("{n} is only in {run}", "{n} are only in {run}", count, run=label)
            )
    if count := counts["errored"]:
        parts.append(words.count("{n} lacks a score", "{n} lack a score", count))
    sentences = [
        words.count(
            "{n} check of {total} differs: {parts}.",
            "{n} checks of {total} differ: {parts}.",
            counts["differing"],
            total=total,
            parts=", ".join(parts),
        )
    ]
    if pairs := counts["interval_pairs"]:
        apart = counts["left_exceeds"] + counts["right_exceeds"]
        sentences.append(
            words.say(
                "The ranges of the samples are apart in {apart} of the {pairs} that have them.",
                apart=apart,
                pairs=pairs,
            )
        )
    return " ".join(sentences)


def setting_lines(difference: Difference, words: Words) -> Iterator[str]:
    """What differs between the two systems, from left to right, and the judges that they share."""
    comparison = difference.comparison
    for line in config_lines(comparison.target_config_deltas, words):
        yield words.say("target") + f": {line}"
    if private := comparison.summary["target"]["private_changed"]:
        yield words.say("The target has another {names}.", names=", ".join(private))
    for line in artifact_lines(comparison.artifact_deltas, words):
        yield words.say("file") + f": {line}"
    if difference.judges:
        yield words.say("judge") + ": " + ", ".join(difference.judges)


def check_lines(difference: Difference, labels: Labels, words: Words) -> Iterator[str]:
    """The widest differences, and how many there were if they are not all shown."""
    checks = difference.widest_first
    for check in checks[:_ROWS_SHOWN]:
        yield f"{row_label(check)} · {how_it_differs(check, labels, words)}"
    if len(checks) > _ROWS_SHOWN:
        yield words.say(
            "The widest {shown} of {total} are shown.", shown=_ROWS_SHOWN, total=len(checks)
        )


def how_it_differs(check: CheckDifference, labels: Labels, words: Words) -> str:
    """For a check that is not `same`."""
    left, right = figure(check.left), figure(check.right)
    if check.outcome == "only_left":
        return words.say("Only in {run} ({score}).", run=labels[0], score=left)
    if check.outcome == "only_right":
        return words.say("Only in {run} ({score}).", run=labels[1], score=right)
    scores = f"{left} | {right}"
    if check.outcome == "errored":
        return words.say("Not judged in both runs ({scores}).", scores=scores)
    run = labels[check.favours == "right"]
    if check.flipped:
        return words.say("Passes only in {run} ({scores}).", run=run, scores=scores)
    higher = words.say("Higher in {run} ({scores}).", run=run, scores=scores)
    if check.intervals_overlap:
        return f"{higher} " + words.say("The ranges of the samples overlap.")
    if check.intervals_disjoint:
        return f"{higher} " + words.say("The ranges of the samples are apart.")
    return higher
