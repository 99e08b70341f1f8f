"""The diff of a file under test, line by line, with the changed part of each line marked."""

import re
from collections.abc import Iterator
from itertools import groupby, takewhile
from operator import eq
from typing import NamedTuple

_CONTEXT_LINES = 3
_WORD = re.compile(r"\w+|\W")


class Line(NamedTuple):
    """`kind` is `same`, `removed`, `added`, or `gap` for lines left out. Its text is in three."""

    kind: str
    number: int = 0
    head: str = ""
    changed: str = ""
    tail: str = ""


def edit_lines(before: str | None, after: str | None) -> list[Line]:
    """Empty where the texts differ only in their line endings. None is a file that is absent."""
    from rapidfuzz.distance import Levenshtein  # difflib takes minutes on a long, much edited file

    old, new = _lines(before), _lines(after)
    if old == new:
        return []
    lines: list[Line] = []
    for same, group in groupby(Levenshtein.opcodes(old, new), lambda step: step.tag == "equal"):
        steps = list(group)
        old_start, new_start = steps[0].src_start, steps[0].dest_start
        went, came = old[old_start : steps[-1].src_end], new[new_start : steps[-1].dest_end]
        if same:
            is_last = steps[-1].src_end == len(old) and steps[-1].dest_end == len(new)
            lines += _context(new_start, came, follows=bool(lines), precedes=not is_last)
        else:
            lines += _side("removed", old_start, went, came)
            lines += _side("added", new_start, came, went)
    return lines


def _context(start: int, texts: list[str], *, follows: bool, precedes: bool) -> list[Line]:
    """Of a stretch of unchanged lines, those next to the change that it follows or precedes."""
    lines = [Line("same", number, tail=text) for number, text in enumerate(texts, start + 1)]
    first, last = _CONTEXT_LINES * follows, _CONTEXT_LINES * precedes
    if len(lines) <= first + last:
        return lines
    return [*lines[:first], Line("gap"), *lines[len(lines) - last :]]


def _lines(text: str | None) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def _side(kind: str, start: int, own: list[str], other: list[str]) -> Iterator[Line]:
    for position, text in enumerate(own):
        number = start + position + 1
        if position < len(other):
            yield Line(kind, number, *_split(text, other[position]))
        else:
            yield Line(kind, number, tail=text)


def _split(text: str, other: str) -> tuple[str, str, str]:
    """The words that `text` shares with `other` at its start, its own, and those shared after."""
    own, others = _WORD.findall(text), _WORD.findall(other)
    start = _shared(own, others)
    end = len(own) - _shared(own[start:][::-1], others[start:][::-1])
    return "".join(own[:start]), "".join(own[start:end]), "".join(own[end:])


def _shared(a: list[str], b: list[str]) -> int:
    return sum(takewhile(bool, map(eq, a, b)))
