"""A comparison as a pull-request comment or a job summary. It holds no reason and no answer.

GitHub finds mentions, links and issue numbers even in escaped text, but not in a code span. So
every word that is more than letters or a number goes into one.
"""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from digline._i18n import Words, figure
from digline.core.comparison import Comparison
from digline.core.run import Run
from digline.report import summary
from digline.report.sentence import carried_clauses, trial_heading
from digline.text import visible

if TYPE_CHECKING:
    from digline._shapes import Paired

# GitHub takes 65,536 characters. The headline and four sections stay under 60,000 bytes.
_SECTION_BYTES = 10_000
_SENTENCE_CHARS, _LINE_CHARS, _NAME_CHARS = 2_500, 600, 100
_ROWS_SHOWN = 50

# Seven or more hexadecimal digits could be taken for a commit.
_PLAIN = re.compile(
    r"\(?(?![0-9a-fA-F]{7,}\b)([^\W\d_]+('[^\W\d_]*)?|[+-]?\d{1,6}(\.\d{1,6})?%?|[→·—])[).,;:]*"
)


def render_markdown(
    run: Run, baseline: Run, comparison: Comparison, sentence: str, exit_code: int, words: Words
) -> str:
    """The verdict, the worst rows, each check's mean change, and what else changed."""
    verdict = (words.say("Not worse"), words.say("Worse"), words.say("No answer"))[exit_code]
    if run.trial:
        verdict = trial_heading(exit_code, words)
    # A long headline is clipped, and what was carried over is always told.
    shown = _clipped(sentence, _SENTENCE_CHARS)
    carried = [clause for clause in carried_clauses(run, words) if clause not in shown]
    rows, checks = comparison.worst_first, [c for c in comparison.paired if c["cases"]]
    changes = summary.change_lines(comparison, run, words)
    noise = list(summary.noise_lines(comparison, words))
    blocks = [
        [f"### {verdict}: {_name(f'{run.tenant}/{run.suite}')}"],
        [_prose(sentence, _SENTENCE_CHARS), *carried],
        _table(
            [words.say("Case"), words.say("Check"), words.say("What happened")],
            _fitting(_worst_rows(comparison, words), len(rows), words),
        ),
        _table(_mean_columns(words), _fitting(map(_mean_row, checks), len(checks), words)),
        _fitting((f"- {_prose(line)}" for line in noise), len(noise), words),
        _fitting((f"- {_prose(line)}" for line in changes), len(changes), words),
        [_footer(run, baseline, words)],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _worst_rows(comparison: Comparison, words: Words) -> Iterator[str]:
    for row in comparison.worst_first[:_ROWS_SHOWN]:
        case = _name(row.case_id or summary.RUN_SCOPE)
        yield _row([case, _name(row.assertion), _prose(row.described(words))])


def _mean_columns(words: Words) -> list[str]:
    return [
        *(words.say("Check"), words.say("Cases"), words.say("Mean before"), words.say("Mean now")),
        *(words.say("Change"), words.say("Interval (95%)")),
    ]


def _mean_row(check: "Paired") -> str:
    interval = " … ".join(f"{end:+.6f}" for end in check["interval"] or ()) or figure(None)
    means = figure(check["before"]), figure(check["after"]), f"{check['mean_change']:+.6f}"
    return _row([_name(check["check"]), str(check["cases"]), *means, interval])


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


def _table(columns: list[str], rows: list[str]) -> list[str]:
    return [_row(columns), _row(["---"] * len(columns)), *rows] if rows else []


def _row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _prose(text: str, limit: int = _LINE_CHARS) -> str:
    """A sentence that may quote users' text anywhere."""
    words = _clipped(text, limit).split()
    return " ".join(word if _PLAIN.fullmatch(word) else _quoted(word) for word in words)


def _quoted(word: str) -> str:
    """A code span, with the sentence's own punctuation left outside."""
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
