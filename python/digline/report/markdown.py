"""A comparison as a pull-request comment or a job summary. It holds no reason and no answer.

GitHub finds mentions, links and issue numbers even in escaped text, but not in a code span. So
every word that is more than letters or a number goes into one.
"""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from digline._i18n import Words
from digline.core.comparison import Comparison
from digline.core.run import Run
from digline.report import summary
from digline.report.figures import signed, usage_rows
from digline.report.health import carried_clauses, trial_heading
from digline.report.summary import Table
from digline.text import visible

if TYPE_CHECKING:
    from digline.run.case import Case

# GitHub takes 65,536 characters. The headline and five sections stay under 60,000 bytes.
_SECTION_BYTES = 9_000
_SENTENCE_CHARS, _LINE_CHARS, _NAME_CHARS = 2_500, 600, 100
_GROUPS_SHOWN, _ROWS_SHOWN = 20, 50

# Seven or more hexadecimal digits could be taken for a commit.
_PLAIN = re.compile(
    r"\(?(?![0-9a-fA-F]{7,}\b)([^\W\d_]+('[^\W\d_]*)?|[+-]?\d{1,6}(\.\d{1,6})?%?|[→·—])[).,;:]*"
)
_COMMAND = r"`digline [^`]*`[.,;]?"  # a code span already


def render_markdown(
    run: Run,
    baseline: Run,
    comparison: Comparison,
    sentence: str,
    exit_code: int,
    words: Words,
    texts_of: "Iterable[Case]" = (),
) -> str:
    """What the terminal shows, in its order. `texts_of` has the text of rows with generated ids."""
    usage = summary.usage_table(usage_rows(baseline, run, words), words)
    blocks = [
        *_opening(run, sentence, exit_code, words),
        _figures(_with_intervals(summary.check_table(comparison, words), comparison, words), words),
        _figures(summary.group_table(comparison, words), words, _GROUPS_SHOWN),
        _list(list(summary.note_lines(comparison, words)), words),
        _cases(comparison, texts_of, words),
        _figures(usage._replace(names=0), words),
        [usage.footnote] if usage.footnote else [],
        _list(summary.change_lines(comparison, run, words), words),
        [_footer(run, baseline, words)],
    ]
    return _joined(blocks)


def render_stale(
    run: Run, baseline: Run, sentence: str, exit_code: int, words: Words, command: str
) -> str:
    """No tables, which would be out of date, and last the `command` that renews the run."""
    step = summary.refresh_step(_code(visible(command)), words)
    opening = _opening(run, sentence, exit_code, words)
    return _joined([*opening, [_footer(run, baseline, words)], [step]])


def _opening(run: Run, sentence: str, exit_code: int, words: Words) -> list[list[str]]:
    verdict = (words.say("Not worse"), words.say("Worse"), words.say("No answer"))[exit_code]
    if run.trial:
        verdict = trial_heading(exit_code, words)
    # A long headline is clipped, and what was carried over is always told.
    shown = _clipped(sentence, _SENTENCE_CHARS)
    carried = [clause for clause in carried_clauses(run, words) if clause not in shown]
    return [
        [f"### {verdict}: {_name(f'{run.tenant}/{run.suite}')}"],
        [_prose(sentence, _SENTENCE_CHARS), *carried],
    ]


def _joined(blocks: Iterable[Sequence[str]]) -> str:
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _with_intervals(table: Table, comparison: Comparison, words: Words) -> Table:
    """A page has room for each check's number of cases, and the interval of its change."""
    rows = []
    for row, line in zip(table.rows, comparison.overview["checks"], strict=True):
        interval = " … ".join(map(signed, line["interval"] or ()))
        rows.append([*row, str(line["cases"] or ""), interval])
    return Table([*table.head, words.say("Cases"), words.say("Interval (95%)")], rows)


def _figures(table: Table, words: Words, limit: int | None = None) -> list[str]:
    """Only the names are users' text. GitHub would take what is between two `$` for a formula."""
    names = table.names
    rows = (
        _row([*map(_name, row[:names]), *(re.sub("([$<])", r"\\\1", cell) for cell in row[names:])])
        for row in table.rows[:limit]
    )
    return _table(table.head, _fitting(rows, len(table.rows), words), max(names, 1))


def _cases(comparison: Comparison, texts_of: "Iterable[Case]", words: Words) -> list[str]:
    def rows(case: summary.ShownCase) -> str:
        label = " ".join(_name(text) for text in (case.case_id, case.row_text) if text)
        return "\n".join(
            _row(["" if at else label, _name(row.check), _prose(row.text)])
            for at, row in enumerate(case.rows)
        )

    cases = summary.worst_cases(comparison, words, _ROWS_SHOWN, texts_of)
    lines = _fitting(map(rows, cases), comparison.overview["worst"]["count"], words)
    return _table([words.say("Case"), words.say("Check"), words.say("What happened")], lines, 3)


def _list(lines: list[str], words: Words) -> list[str]:
    return _fitting((f"- {_prose(line)}" for line in lines), len(lines), words)


def _footer(run: Run, baseline: Run, words: Words) -> str:
    line = words.say(
        "Run {run}, against baseline {baseline}.", run=_name(run.key), baseline=_name(baseline.key)
    )
    if run.git_commit is None:
        return line
    commit = _name(summary.short_commit(run.git_commit))
    return f"{line} " + words.say("Made at commit {commit}.", commit=commit)


def _fitting(lines: Iterable[str], total: int, words: Words) -> list[str]:
    """As many lines as a section has room for, and then how many there were."""
    shown, room = [], _SECTION_BYTES
    for line in lines:
        room -= len(line.encode()) + 1
        if room < 0:
            break
        shown.append(line)
    if len(shown) == total:
        return shown
    cut = words.say(
        "{n} of {total} are shown; `digline explain` lists more.", n=len(shown), total=total
    )
    return [*shown, "", cut]


def _table(columns: Sequence[str], rows: list[str], to_the_left: int) -> list[str]:
    rule = ["---" if at < to_the_left else "---:" for at in range(len(columns))]
    return [_row(columns), _row(rule), *rows] if rows else []


def _row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _prose(text: str, limit: int = _LINE_CHARS) -> str:
    """A sentence that may quote users' text anywhere."""
    words = re.findall(rf"{_COMMAND}(?!\S)|\S+", _clipped(text, limit))
    return " ".join(word if _PLAIN.fullmatch(word) else _quoted(word) for word in words)


def _quoted(word: str) -> str:
    """A code span, with the sentence's own punctuation left outside."""
    if re.fullmatch(_COMMAND, word):
        return word
    core = word.rstrip(".,;") or word
    return _code(core) + word[len(core) :]


def _name(text: str) -> str:
    return _code(_clipped(text, _NAME_CHARS))


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    pad = " " if len(fence) > 1 or text != text.strip() else ""
    return f"{fence}{pad}{text}{pad}{fence}"


def _clipped(text: str, limit: int) -> str:
    text = visible(text)
    return text if len(text) <= limit else text[: limit - 1] + "…"
