"""What `compare` prints under its headline."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from digline._i18n import Words
from digline.core.comparison import Comparison
from digline.core.exit_codes import GateVerdict
from digline.core.run import Run
from digline.report.changes import artifact_lines, config_lines, rule_line

if TYPE_CHECKING:
    from digline._shapes import Paired
    from digline.core.difference import CheckDifference
    from digline.core.rows import AssertionDelta

RUN_SCOPE = "<run>"
"""Stands where a case id would, for an aggregate or a paired gate."""

_ROWS_SHOWN = 20


def against_line(run: Run, baseline: Run, words: Words, *, latest: bool) -> str:
    """Edits to the application go unseen, so a gate on `latest` says which run it read."""
    line = words.say(
        "tenant {tenant!r}, against baseline {key}", tenant=run.tenant, key=baseline.key
    )
    return f"{line}; {latest_run(run, words)}" if latest else line


def latest_run(run: Run, words: Words) -> str:
    if run.git_commit is None:
        return words.say("latest run made {time}, at no commit", time=run.created_at)
    commit = short_commit(run.git_commit)
    return words.say(
        "latest run made {time}, at commit {commit}", time=run.created_at, commit=commit
    )


def short_commit(commit: str) -> str:
    return commit[:7] + ("-dirty" if commit.endswith("-dirty") else "")


def change_lines(comparison: Comparison, run: Run, words: Words) -> list[str]:
    """Files, target, judge, rules with the loosened first, and modules that were not read."""
    rules = sorted(comparison.suite_deltas, key=lambda delta: not delta.loosened)
    groups = {
        words.say("file"): artifact_lines(comparison.artifact_deltas, words),
        words.say("target"): config_lines(comparison.target_config_deltas, words),
        words.say("judge"): config_lines(comparison.judge_config_deltas, words),
        words.say("rule"): (rule_line(delta, words) for delta in rules),
        words.say("module not read"): iter(run.modules_unchecked or ()),
    }
    return [f"{label}: {line}" for label, lines in groups.items() for line in lines]


def row_label(row: "AssertionDelta | CheckDifference") -> str:
    return f"{row.case_id if row.scope == 'case' else RUN_SCOPE} · {row.assertion}"


def row_lines(comparison: Comparison, words: Words) -> Iterator[str]:
    """The worst rows, and how many there were if they are not all shown."""
    rows = comparison.worst_first
    if not rows:
        return
    for row in rows[:_ROWS_SHOWN]:
        yield f"{row_label(row)} · {row.described(words)}"
    if len(rows) > _ROWS_SHOWN:
        yield words.say(
            "The worst {shown} of {total} are shown.", shown=_ROWS_SHOWN, total=len(rows)
        )


def error_hint(verdict: GateVerdict, words: Words) -> Iterator[str]:
    """Where to read the messages that the gate's own output leaves out."""
    if verdict.health["errors"]:
        yield words.say("For each error's message, open the page that `digline report` writes.")


def mean_lines(comparison: Comparison, words: Words) -> Iterator[str]:
    """Each check's mean change over its cases, with its interval."""
    from digline.core.reasons import mean_change

    for check in comparison.paired:
        if check["cases"]:
            yield f"{check['check']} · {mean_change(check, words)}"


def noise_lines(comparison: Comparison, words: Words) -> Iterator[str]:
    """What each green gate found, and the checks that seem to be red for lack of one."""
    for check in comparison.paired_with_slices.values():
        if _is_green_with_findings(check):
            from digline.core.reasons import gate_findings, gate_name

            yield f"{RUN_SCOPE} · {gate_name(check)} · {gate_findings(check, words)}"
        if check["looks_like_noise"]:
            yield noise_hint(check, words)


def _is_green_with_findings(check: "Paired") -> bool:
    """Every check of an adaptive run has a gate, and many have slices. Most have nothing to say."""
    gate = check["gate"]
    if gate is None or gate["outcome"] not in ("unchanged", "improved"):
        return False
    if check["group"] is not None:
        return gate["under_min_drop"]
    return gate["suspects"] is None or bool(check["rose"] or check["fell"])


def noise_hint(check: "Paired", words: Words) -> str:
    """For an item of `Comparison.paired` that `looks_like_noise`."""
    return words.say(
        "{check} may be red from noise alone: {fell} cases fell, {rose} rose, and its mean "
        "did not clearly move. To tell noise from a real fall, make the baseline with: "
        "digline run --for-baseline",
        **check,
    )
