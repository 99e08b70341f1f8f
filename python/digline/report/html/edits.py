"""The edit of a file under test, line by line, with the changed part of each line picked out."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import takewhile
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
    old, new = _lines(before), _lines(after)
    lines: list[Line] = []
    for hunk in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT_LINES):
        if lines:
            lines.append(Line("gap"))
        for tag, old_start, old_end, new_start, new_end in hunk:
            went, came = old[old_start:old_end], new[new_start:new_end]
            if tag == "equal":
                lines += (Line("same", n, tail=text) for n, text in enumerate(came, new_start + 1))
            else:
                lines += _side("removed", old_start, went, came)
                lines += _side("added", new_start, came, went)
    return lines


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
