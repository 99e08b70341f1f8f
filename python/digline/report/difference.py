"""A diff in words. Each run goes by a name, since neither is "before" nor "after"."""

from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, TypeAlias

from digline._i18n import Words
from digline.core.comparison import Comparison
from digline.core.difference import CheckDifference, Difference
from digline.core.health import first_few
from digline.core.identity import RATE_NAMES
from digline.core.run import Run
from digline.report import summary
from digline.report.changes import KNOWN_CHANGES, artifact_lines, config_lines, shown_value
from digline.report.figures import decimals, score, signed, usage_rows
from digline.report.summary import Table
from digline.report.terminal import aligned, clipped, padded, width
from digline.text import visible

if TYPE_CHECKING:
    from digline._shapes import MeanDifference
    from digline.run.case import Case

Labels: TypeAlias = tuple[str, str]

_ROWS_SHOWN = 20
_LONGEST_NAME, _WIDEST_HEAD = 60, 12
_MODEL_FIELDS = ("model", "provider")


def side_names(
    runs: tuple[Run, Run], comparison: Comparison, metadata: Container[str], words: Words
) -> Labels:
    """The two runs by the first thing that differs between them, or else by their times.

    Of the runs' metadata, only the keys in `metadata` are used.
    """
    for pair in _differences(runs, comparison, metadata, words):
        first, second = (clipped(name, _LONGEST_NAME) for name in pair)
        if first != second:
            return first, second
    return run_labels(*runs)


def _differences(
    runs: tuple[Run, Run], comparison: Comparison, metadata: Container[str], words: Words
) -> Iterator[Sequence[str]]:
    """Pairs of names, the most telling first. A pair may be equal."""
    unset = words.say("unset")

    def setting(name: str, value: object) -> str:
        text = unset if value is None else shown_value(value)
        return text if name in _MODEL_FIELDS and value is not None else f"{name}={text}"

    def versions(path: str) -> list[str]:
        name = PurePath(path).name
        both = [words.say("older {file}", file=name), words.say("newer {file}", file=name)]
        return both if runs[0].created_at <= runs[1].created_at else both[::-1]

    settings = [
        d for d in comparison.target_config_deltas if d.outcome in KNOWN_CHANGES and not d.withheld
    ]
    # What a provider reports of itself, and a price, come with a model and do not name a system.
    last = ("resolved_model", "fingerprint", "pricing", *RATE_NAMES)
    for delta in sorted(
        settings, key=lambda delta: (delta.field not in _MODEL_FIELDS, delta.field)
    ):
        if delta.field not in last:
            yield [setting(delta.field, value) for value in (delta.before, delta.after)]
    files = (
        [] if any(d.withheld for d in comparison.artifact_deltas) else comparison.artifact_deltas
    )
    gone, new, changed = (
        [d.path for d in files if d.outcome == kind] for kind in KNOWN_CHANGES[::-1]
    )
    if gone and new:
        yield gone[0], new[0]
    for key in sorted((runs[0].metadata.keys() | runs[1].metadata.keys()) - {"completed_from"}):
        if key in metadata:
            yield [setting(key, run.metadata.get(key)) for run in runs]
    yield from map(versions, changed[:1])
    if runs[0].sources and runs[1].sources:
        targets = (run.sources.target if run.sources else "" for run in runs)
        yield [PurePath(target).name or words.say("the suite's target") for target in targets]
    for delta in settings:
        if delta.field == "resolved_model" and delta.outcome == "changed":
            yield shown_value(delta.before), shown_value(delta.after)
    yield [run.environment for run in runs]
    if runs[0].git_commit and runs[1].git_commit:
        yield [summary.short_commit(run.git_commit or "") for run in runs]
    yield from map(versions, comparison.summary["provenance"]["sources_changed"]["first"][:1])


def run_labels(left: Run, right: Run) -> Labels:
    """The two times to the minute, or to the second if those tie, or else the keys."""
    for length in (len("YYYY-MM-DD HH:MM"), len("YYYY-MM-DD HH:MM:SS")):
        first, second = (run.created_at[:length].replace("T", " ") for run in (left, right))
        if first != second:
            return first, second
    return left.key, right.key


def verdict_sentence(means: "Sequence[MeanDifference]", labels: Labels, words: Words) -> str:
    """Which side is clearly higher on which checks, if any is."""
    sentences = []
    for side, label in zip(("left", "right"), labels, strict=True):
        if checks := [mean["check"] for mean in means if mean["favours"] == side]:
            names = first_few(checks)
            sentences.append(words.say("{run} scores higher on {checks}.", run=label, checks=names))
    if not sentences:
        left, right = labels
        return words.say("No clear difference between {left} and {right}.", left=left, right=right)
    if count := sum(mean["favours"] == "neither" and mean["scope"] == "case" for mean in means):
        sentences.append(
            words.count(
                "The other check shows no clear difference.",
                "The other {n} checks show no clear difference.",
                count,
            )
        )
    return " ".join(sentences)


def column_heads(labels: Labels) -> Labels:
    """The names, or `A` and `B` where they are too long for a table."""
    return labels if all(width(visible(name)) <= _WIDEST_HEAD for name in labels) else ("A", "B")


def side_lines(runs: tuple[Run, Run], labels: Labels) -> Iterator[str]:
    """A line for each run: its head in the tables, its name, its key and its environment."""
    columns = max(width(visible(label)) for label in labels)
    for head, label, run in zip(column_heads(labels), labels, runs, strict=True):
        tag = "" if head == label else f"{head}: "
        yield f"{tag}{padded(visible(label), columns)}  {run.key}  {run.environment}"


def mean_lines(means: "Sequence[MeanDifference]", heads: Labels, words: Words) -> list[str]:
    return aligned(mean_table(means, heads, words))


def mean_table(means: "Sequence[MeanDifference]", heads: Labels, words: Words) -> Table:
    """A line for each check: both means, the change from left to right, and its interval."""
    higher = {"left": heads[0], "right": heads[1], "neither": words.say("unclear")}
    rows = []
    for mean in means:
        is_clear, interval = mean["favours"] != "neither", mean["interval"] or ()
        digits = decimals(*interval) if is_clear else 3
        figures = score(mean["left"]), score(mean["right"]), signed(mean["change"], digits)
        ends = " … ".join(signed(end, digits) for end in interval)
        side = higher[mean["favours"]] if mean["change"] else words.say("neither")
        rows.append([mean["check"], *figures, ends, side if mean["scope"] == "case" else ""])
    head = [words.say("Check"), *heads, words.say("Change"), words.say("Interval (95%)")]
    return Table([*head, words.say("Higher")], rows)


def usage_lines(runs: tuple[Run, Run], heads: Labels, words: Words) -> list[str]:
    return aligned(summary.usage_table(usage_rows(*runs, words), words, heads))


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


def check_lines(
    difference: Difference, labels: Labels, words: Words, texts_of: "Sequence[Case]" = ()
) -> Iterator[str]:
    """The counts of single checks, then the widest differences, if there are any."""
    checks = difference.widest_first
    shown = checks[:_ROWS_SHOWN]
    texts = summary.row_texts_of(texts_of, (check.case_id for check in shown))
    yield counts_sentence(difference.counts, labels, words)
    for check in shown:
        label = summary.case_label(check.case_id, texts.get(check.case_id))
        how = how_it_differs(check, labels, words.with_decimals(decimals(check.delta)))
        yield f"{summary.row_label(check._replace(case_id=label))} · {how}"
    if len(checks) > _ROWS_SHOWN:
        yield words.say(
            "The widest {shown} of {total} are shown.", shown=_ROWS_SHOWN, total=len(checks)
        )


def how_it_differs(check: CheckDifference, labels: Labels, words: Words) -> str:
    """For a check that is not `same`."""
    left, right = words.figure(check.left), words.figure(check.right)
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
