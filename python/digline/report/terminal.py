"""The terminal's layout: aligned tables, and all that `compare` prints under its headline."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from digline._i18n import Words
from digline.core.comparison import Comparison
from digline.core.run import Run
from digline.report import summary
from digline.report.figures import UsageRow, usage_rows
from digline.report.summary import ShownCase, Table
from digline.text import visible

if TYPE_CHECKING:
    from digline.run.case import Case

COLUMNS = 80
_GREEN_LINES = 8  # with the headline and the line under it, ten
_LINES_SHOWN, _GROUPS_SHOWN, ROWS_SHOWN = 50, 10, 20
_NARROWEST, _WIDEST_ID = 12, 24
_OUR_SYMBOLS = frozenset("—→×≥…·")


def width(text: str) -> int:
    """The columns that a terminal gives to the text: two for a CJK character or an emoji."""
    if text.isascii() or all(char < "\u0300" or char in _OUR_SYMBOLS for char in text):
        return len(text)
    from unicodedata import category, east_asian_width

    spacing = (char for char in text if category(char) not in ("Mn", "Me", "Cf"))
    return sum(2 if east_asian_width(char) in "WF" else 1 for char in spacing)


def padded(text: str, columns: int) -> str:
    return text + " " * (columns - width(text))


def clipped(text: str, columns: int) -> str:
    """Cut in the middle, since long names often differ only at their ends."""
    if width(text) <= columns:
        return text
    head, tail = text[: columns // 2], text[-((columns - 1) // 2) :]
    while width(head) + 1 + width(tail) > columns:
        head, tail = (head[:-1], tail) if width(head) > width(tail) else (head, tail[1:])
    return f"{head}…{tail}"


def aligned(table: Table) -> list[str]:
    """The head and the rows, figures to the right. Names are cut to keep within `COLUMNS`."""
    if not table.rows:
        return []
    rows = [[*map(visible, row)] for row in (table.head, *table.rows)]
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    room = COLUMNS - 2 * (len(widths) - 1) - sum(widths[table.names :])
    names = [min(columns, COLUMNS) for columns in widths[: table.names]]
    while sum(names) > room and max(names) > _NARROWEST:
        names[names.index(max(names))] -= 1
    widths[: table.names] = names

    def cell(text: str, at: int) -> str:
        if at < table.names:
            return padded(clipped(text, widths[at]), widths[at])
        return " " * (widths[at] - width(text)) + text

    lines = ["  ".join(map(cell, row, range(len(row)))).rstrip() for row in rows]
    return [*lines, table.footnote] if table.footnote else lines


def compare_blocks(
    comparison: Comparison,
    sides: tuple[Run, Run],
    cases: Sequence[ShownCase],
    words: Words,
    texts_of: "Sequence[Case]" = (),
) -> list[list[str]]:
    """For a gate that is not green. `sides` are the baseline and the run."""
    changes = summary.change_lines(comparison, sides[1], words, texts_of)
    return [
        *table_blocks(comparison, words),
        _first(list(summary.note_lines(comparison, words)), ROWS_SHOWN, words),
        [summary.cases_heading(comparison, len(cases), words), *case_lines(cases)] if cases else [],
        aligned(summary.usage_table(usage_rows(*sides, words), words)),
        _first([f"  {line}" for line in changes], ROWS_SHOWN, words),
    ]


def table_blocks(comparison: Comparison, words: Words) -> list[list[str]]:
    """The table of checks, and that of the groups that moved."""
    checks, groups = summary.check_table(comparison, words), summary.group_table(comparison, words)
    return [_first_rows(checks, _LINES_SHOWN, words), _first_rows(groups, _GROUPS_SHOWN, words)]


def green_lines(
    comparison: Comparison,
    sides: tuple[Run, Run],
    cases: Sequence[ShownCase],
    words: Words,
    texts_of: "Sequence[Case]" = (),
) -> list[str]:
    """The same for a green gate, in eight lines. The sections take turns at what room there is."""
    table = summary.check_table(comparison, words)
    sections = [
        list(summary.note_lines(comparison, words)),
        [f"{case.label} · {row.check} · {row.text}" for case in cases for row in case.rows],
        list(usage_lines(usage_rows(*sides, words), words)),
        [f"  {line}" for line in summary.change_lines(comparison, sides[1], words, texts_of)],
    ]
    wanted = [len(table.rows) + bool(table.rows), *map(len, sections)]
    shares = [min(count, least) for count, least in zip(wanted, (3, 1, 1, 2, 1), strict=True)]
    for at in [4, 1, 2, 0] * _GREEN_LINES:
        shares[at] += sum(shares) < _GREEN_LINES and shares[at] < wanted[at]
    rows = shares[0] - 1 if shares[0] == wanted[0] else shares[0] - 2
    blocks = [_first_rows(table, rows, words)]
    for lines, share in zip(sections, shares[1:], strict=True):
        blocks.append(lines[:share])
        if lines is sections[1] and comparison.overview["worst"]["count"] > len(cases):
            blocks[-1][-1] += " …"
        elif len(lines) > share:
            blocks[-1][-1] += f" {_more(len(lines) - share, words)}"
    blocks = [block for block in blocks if block]
    gap = [""] if sum(shares) + len(blocks) <= _GREEN_LINES else []
    return [line for block in blocks for line in (*gap, *block)]


def usage_lines(rows: Sequence[UsageRow], words: Words) -> Iterator[str]:
    """The figures per answer in a line for the target, and one for the judges."""

    def both(row: UsageRow, unit: str = "") -> str:
        if row.before == row.now:
            return row.now + unit
        change = f" ({row.change})" if row.change and not unit else ""
        return f"{row.before} → {row.now}{unit}{change}"

    tokens = " " + words.say("tokens")
    sides: Mapping[str, Mapping[str, str]] = {
        words.say("Per answer"): {"cost": "", "tokens": tokens, "latency": ""},
        words.say("Judging it"): {"judge_cost": "", "judge_tokens": tokens},
    }
    for label, units in sides.items() if summary.tells_anything(rows) else ():
        if parts := [both(row, units[row.kind]) for row in rows if row.kind in units]:
            yield f"{label}: {', '.join(parts)}"


def case_lines(cases: Sequence[ShownCase]) -> Iterator[str]:
    """Each case once. Its id is never cut, so a long one has a line of its own."""
    labels = [visible(case.label) for case in cases]
    id_width = max(map(width, labels))
    names = {row.check: clipped(visible(row.check), 24) for case in cases for row in case.rows}
    name_width = max(map(width, names.values()))
    for label, case in zip(labels, cases, strict=True):
        lead = f"{padded(label, id_width)} · "
        if id_width > _WIDEST_ID:
            yield label
            lead = "  "
        for row in case.rows:
            yield f"{lead}{padded(names[row.check], name_width)} · {row.text}"
            lead = lead if id_width > _WIDEST_ID else f"{' ' * id_width} · "


def _first_rows(table: Table, limit: int, words: Words) -> list[str]:
    lines, left = aligned(table._replace(rows=table.rows[:limit])), len(table.rows) - limit
    return [*lines, _more(left, words)] if lines and left > 0 else lines


def _first(lines: list[str], limit: int, words: Words) -> list[str]:
    return lines if len(lines) <= limit else [*lines[:limit], _more(len(lines) - limit, words)]


def _more(count: int, words: Words) -> str:
    return words.say("… and {n} more", n=count)
