"""What `compare` says under its headline, for the terminal, Markdown and pytest to lay out."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from digline._i18n import Words
from digline.core.comparison import Comparison
from digline.core.exit_codes import GateVerdict
from digline.core.health import first_few
from digline.core.run import Run
from digline.report.changes import artifact_lines, config_lines, rule_line
from digline.report.figures import AT_LEAST, UsageRow, check_cells, decimals, duration
from digline.run.case import GENERATED_PREFIX, Case

if TYPE_CHECKING:
    from digline._shapes import CheckLine, Paired
    from digline.core.difference import CheckDifference
    from digline.core.rows import AssertionDelta

RUN_SCOPE = "<run>"
"""Stands where a case id would, for an aggregate or a paired gate."""

_FEWEST_CASES, _ROWS_OF_A_CASE, _NOTES_OF_A_KIND = 5, 5, 5
_ROW_TEXT_CHARS = 56


class Table(NamedTuple):
    """Texts, not yet escaped. The first columns hold users' `names`, and the others figures."""

    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    names: int = 1
    footnote: str = ""


class ShownRow(NamedTuple):
    check: str
    text: str


class ShownCase(NamedTuple):
    """One of the worst cases. `row_text` says which case a generated id stands for."""

    case_id: str
    row_text: str
    rows: Sequence[ShownRow]

    @property
    def label(self) -> str:
        return case_label(self.case_id, self.row_text)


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


def change_lines(
    comparison: Comparison, run: Run, words: Words, texts_of: Iterable[Case] = ()
) -> list[str]:
    """Files, target, judge, rules with the loosened first, cases, and modules not read."""
    added, removed = ([first_few(ids)] if ids else [] for ids in comparison.cases_changed())
    rules = sorted(comparison.suite_deltas, key=lambda delta: not delta.loosened)
    groups = {
        words.say("file"): artifact_lines(comparison.artifact_deltas, words),
        words.say("target"): config_lines(comparison.target_config_deltas, words),
        words.say("judge"): config_lines(comparison.judge_config_deltas, words),
        words.say("rule"): (rule_line(delta, words) for delta in rules),
        words.say("cases added"): (with_row_texts(line, texts_of) for line in added),
        words.say("cases removed"): removed,
        words.say("module not read"): iter(run.modules_unchecked or ()),
    }
    return [f"{label}: {line}" for label, lines in groups.items() for line in lines]


def row_label(row: "AssertionDelta | CheckDifference") -> str:
    return f"{row.case_id if row.scope == 'case' else RUN_SCOPE} · {row.assertion}"


def check_table(comparison: Comparison, words: Words) -> Table:
    """A line for each check and aggregate, the most serious first."""
    lines = comparison.overview["checks"]
    head = [words.say("Check"), *_figure_heads(words)]
    rows = [[_name(comparison, line), *check_cells(line, words)] for line in lines]
    if any(line["errored"] and line["scope"] == "case" for line in lines):
        head.append(words.say("Errors"))
        for row, line in zip(rows, lines, strict=True):
            row.append(str(line["errored"]) if line["scope"] == "case" else "")
    return Table(head, rows)


def group_table(comparison: Comparison, words: Words) -> Table:
    """A line for each group and check that moved, the worst first."""
    rows = [
        [line["group"] or "", _name(comparison, line), *check_cells(line, words)]
        for line in comparison.overview["groups"]
    ]
    return Table([words.say("Group"), words.say("Check"), *_figure_heads(words)], rows, names=2)


def _figure_heads(words: Words) -> list[str]:
    heads = words.say("Before"), words.say("Now"), words.say("Change")
    return [*heads, words.say("Worse"), words.say("Better")]


def _name(comparison: Comparison, line: "CheckLine") -> str:
    return comparison.overview["names"].get(line["assertion_id"], line["check"])


def usage_table(rows: Sequence[UsageRow], words: Words, sides: Sequence[str] = ()) -> Table:
    """`sides` head the two runs' columns, in place of before and now."""
    before, now, change, *_ = _figure_heads(words)
    head = [words.say("Usage"), *(sides or (before, now)), change]
    is_partial = any(AT_LEAST in row.before + row.now for row in rows)
    footnote = words.say("≥ leaves out calls that reported no cost") if is_partial else ""
    return Table(head, [row[1:] for row in rows] if tells_anything(rows) else [], 1, footnote)


def tells_anything(rows: Sequence[UsageRow]) -> bool:
    """Whether there is more to say than that the target takes under 10 ms, as a fake does."""
    instant = set(map(duration, (None, *range(10))))
    return any(not {row.before, row.now} <= instant for row in rows)


def worst_cases(
    comparison: Comparison, words: Words, limit: int, texts_of: Iterable[Case] = ()
) -> list[ShownCase]:
    """The first cases, as many as have about `limit` rows. `texts_of` has their rows' texts."""
    overview, shown = comparison.overview, list[ShownCase]()
    texts = row_texts_of(texts_of, [case["case_id"] for case in overview["worst"]["first"]])
    for case in overview["worst"]["first"]:
        rows = list(_case_rows(comparison.rows(case["rows"]), overview["names"], words))
        limit -= len(rows)
        if limit < 0 and len(shown) >= _FEWEST_CASES:
            break
        shown.append(ShownCase(case["case_id"], texts.get(case["case_id"], ""), rows))
    return shown


def quotable(cases: Sequence[Case], runs: Iterable[Run]) -> Sequence[Case]:
    """The cases whose own text may be shown beside these runs: none, if one was redacted."""
    return () if any(run.redacted or run.projected for run in runs) else cases


def row_texts_of(cases: Iterable[Case], ids: Iterable[str]) -> Mapping[str, str]:
    """By id, the text of each of those cases whose id is generated."""
    if not (generated := {case_id for case_id in ids if case_id.startswith(GENERATED_PREFIX)}):
        return {}
    from digline.run.casefile import row_texts

    return row_texts(cases, generated, _ROW_TEXT_CHARS)


def with_row_texts(sentence: str, cases: Iterable[Case]) -> str:
    """The sentence with each row's text after the first mention of its generated id."""
    if GENERATED_PREFIX not in sentence:
        return sentence
    from digline.run.casefile.columns import GENERATED_ID

    texts = dict(row_texts_of(cases, re.findall(GENERATED_ID, sentence)))
    # What is between backticks is a command, to be typed as it stands.
    mention = f"`[^`]*`|{GENERATED_ID}"
    return re.sub(mention, lambda found: case_label(found[0], texts.pop(found[0], None)), sentence)


def case_label(case_id: str, row_text: str | None) -> str:
    return f'{case_id} "{row_text}"' if row_text else case_id


def cases_heading(comparison: Comparison, shown: int, words: Words) -> str:
    total = comparison.overview["worst"]["count"]
    if shown < total:
        return words.say("The worst {shown} of {total} cases", shown=shown, total=total)
    return words.count("{n} case to look at", "{n} cases to look at", total)


def _case_rows(
    rows: Sequence["AssertionDelta"], names: Mapping[str, str], words: Words
) -> Iterator[ShownRow]:
    def name(row: "AssertionDelta") -> str:
        verdict = row.current or row.baseline
        return names.get(str(verdict and verdict.assertion_id), row.assertion)

    def checks(count: int) -> str:
        return words.count("{n} check", "{n} checks", count)

    # A case whose target failed, or which is gone, has the same to say of every check.
    if len(rows) > 1 and rows[0].after is None and rows[0].concern == rows[-1].concern:
        yield ShownRow(checks(len(rows)), _what_happened(rows[0], words))
        return
    shown = rows[: _ROWS_OF_A_CASE - (len(rows) > _ROWS_OF_A_CASE)]
    yield from (ShownRow(name(row), row_summary(row, words)) for row in shown)
    if left := len(rows) - len(shown):
        yield ShownRow("…", words.count("and {n} more check", "and {n} more checks", left))


def row_summary(row: "AssertionDelta", words: Words) -> str:
    """The two scores and a few words. It has as many decimals as tell its numbers apart."""
    under = row.after - row.limits[0] if row.limits and row.after is not None else 0.0
    words = words.with_decimals(decimals(row.delta, round(min(under, 0.0), 6)))
    text = f"{words.figure(row.before)} → {words.figure(row.after)}, {_what_happened(row, words)}"
    if row.by_baseline_limits:
        text += " " + words.say("(by the baseline's limits)")
    return text


def _what_happened(row: "AssertionDelta", words: Words) -> str:
    """What `row.described` says in sentences."""
    threshold = words.figure(row.limits[0] if row.limits else None)
    times, (low, high) = row.times_worse, map(words.figure, row.band or (None, None))
    match row.concern, row.gate_effect:
        case "contradicted", _ if row.current and row.current.passed:
            return words.say("passes an answer that a person rejected")
        case "contradicted", _:
            return words.say("fails an answer that a person approved")
        case "errored", _:
            return words.say("could not be judged")
        case "dropped" | "missing", _:
            return words.say("not in this run")
        case "new_and_failing", _:
            return words.say("new, and fails (under {threshold})", threshold=threshold)
        case "out_of_band", _:
            return words.say("outside its band of {low} to {high}", low=low, high=high)
        case "incomparable", _ if row.denominators:
            before, now = row.denominators
            return words.say("over {now} cases, against {before}", before=before, now=now)
        case _ if row.canary:
            return words.say("a canary moved")
        case _, "confirmed":
            return words.say("worse {times} times in a row", times=times)
        case _, "suspected":
            return words.say("fell, and was not asked again")
        case _, "unconfirmed":
            return words.say("fell, which may be noise")
        case _, "broken":
            return words.say("now fails every sample")
        case _, "over_limit":
            return words.say("past the limit for one case")
        case _ if row.step == "began_failing" and (row.delta or 0) >= 0:
            return words.say("now fails: the threshold rose to {threshold}", threshold=threshold)
        case _ if row.step == "began_failing":
            return words.say("now fails (under {threshold})", threshold=threshold)
        case _ if row.step == "sample_failed":
            return words.say("a sample fails (under {threshold})", threshold=threshold)
        case _ if row.step == "reask_failed":
            return words.say("a re-ask fails (under {threshold})", threshold=threshold)
    return words.say("fell")


def next_steps(verdict: GateVerdict, explain: str, report: str, words: Words) -> Iterator[str]:
    """The two commands that show the rest."""
    yield words.say("Every case and check: {command}", command=explain)
    if verdict.health["errors"]:
        yield words.say("Each error's message: {command}", command=report)
    else:
        yield words.say("Answers and reasons:  {command}", command=report)


def stale_steps(old: str, refresh: str, words: Words) -> Iterator[str]:
    """The command that shows a stale run's tables, and last the one to type."""
    yield words.say("What the stale run showed: {command}", command=old)
    yield refresh_step(refresh, words)


def refresh_step(command: str, words: Words) -> str:
    return words.say("To bring it up to date:    {command}", command=command)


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


def note_lines(comparison: Comparison, words: Words) -> Iterator[str]:
    """What the tables do not show: the findings of paired gates, and why a line is red."""
    overview = comparison.overview
    for check in comparison.paired:
        yield from _gate_lines(check, words)
        if check["looks_like_noise"]:
            yield noise_hint(check, words)
    hidden = [line for line in overview["checks"] if line["worse"] and (line["change"] or 0) >= 0]
    for line in [line for line in hidden if line["scope"] == "case"][:_NOTES_OF_A_KIND]:
        yield f"{_name(comparison, line)} · " + words.count(
            "Its mean did not fall, but {n} case got worse.",
            "Its mean did not fall, but {n} cases got worse.",
            line["worse"],
        )
    rows = comparison.rows(overview["run_rows"]) if overview["run_rows"] else ()
    for row in islice((row for row in rows if not row.paired), _NOTES_OF_A_KIND):
        yield f"{row_label(row)} · {row_summary(row, words)}"


def _gate_lines(check: "Paired", words: Words) -> Iterator[str]:
    """For a check and its slices. A gate that is red for single cases leaves it to them to say."""
    for one in (check, *check["slices"]):
        if not (gate := one["gate"]):
            continue
        has_shifted = "shift" in gate["fired"]
        if not (has_shifted or gate["frozen"] or _is_green_with_findings(one)):
            continue
        from digline.core.reasons import gate_findings, gate_name, mean_change

        brief = words.with_decimals(decimals(one["mean_change"]) if gate["fired"] else 3)
        if has_shifted and not gate["frozen"]:
            found = f"{mean_change(one, brief)} " + words.say("That drop is beyond the noise.")
            found += " " + words.say("Cases that fell: {fell}; that rose: {rose}.", **one)
        else:
            found = gate_findings(one, brief, suspects=False)
        yield f"{gate_name(one)} · {found}"
        if has_shifted and one is check:
            return  # Its groups fell with it.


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
