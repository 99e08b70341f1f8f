"""Diffs of texts: of two answers word by word, and of a file under test line by line."""

import re
from collections.abc import Iterator
from itertools import groupby, takewhile
from operator import eq, itemgetter
from typing import NamedTuple

_CONTEXT_LINES = 3
_WORD = re.compile(r"\w+|\W")
# A word or a sign, with the space before it. Chinese and Japanese have no spaces between words.
_TOKEN = re.compile(r"\s*(?:[^\s!-/:-@\[-`{-~\u3000-\u9fff\uff00-\uffef]+|\S)|\s+")
_LEAD = 200  # characters before the first change: with more, it is below the fold of its box
_BLOCK = 1000  # tokens that are aligned at a time, which keeps the work linear


class Excerpt(NamedTuple):
    """A stretch of a text, as (changed, text) parts, and how much comes before and after it."""

    parts: list[tuple[bool, str]]
    skipped: int = 0
    left: int = 0


def excerpt(text: str, length: int) -> Excerpt:
    return Excerpt([(False, text[:length])] if text else [], 0, max(len(text) - length, 0))


def word_diff(before: str, now: str, length: int) -> tuple[Excerpt, Excerpt]:
    """At most `length` characters of each text, from shortly before their first difference."""
    if before == now:
        return excerpt(before, length), excerpt(now, length)
    from rapidfuzz.distance import Prefix

    start, shared = 0, Prefix.similarity(before, now)
    if max(len(before), len(now)) > length and shared > length // 2:
        start = shared - min(length // 4, _LEAD)
        start = before.find(" ", start, shared) + 1 or start
    # Twice as much is compared as is shown, since a word may be further on in the other text.
    old, new = (_TOKEN.findall(text, start, start + 2 * length) for text in (before, now))
    kept_old, kept_new = _kept(old, new)
    if len(kept_old) == 1 and "".join(old[kept_old[0].start :]) in (".", "!", "?"):
        kept_old, kept_new = [], []  # Two sentences do not resemble each other by their ends.
    return (
        _excerpt(_parts(old, kept_old), start, length, len(before)),
        _excerpt(_parts(new, kept_new), start, length, len(now)),
    )


def _kept(old: list[str], new: list[str]) -> tuple[list[range], list[range]]:
    """The tokens that both have in the same order, as stretches of each."""
    from rapidfuzz.distance import Indel

    sides = [[token.removeprefix(" ") for token in tokens] for tokens in (old, new)]
    kept: tuple[list[range], list[range]] = [], []
    at_old = at_new = 0
    while at_old < len(old) and at_new < len(new):
        a, b = sides[0][at_old : at_old + _BLOCK], sides[1][at_new : at_new + _BLOCK]
        is_last, taken = max(len(old) - at_old, len(new) - at_new) <= _BLOCK, (len(a), len(b))
        for block in Indel.opcodes(a, b).as_matching_blocks()[:-1]:
            # A lone sign that both have, in the middle of a changed passage, is chance.
            if block.size > 1 or a[block.a][-1:].isalnum() or len(a) - block.a == 1 or not block.a:
                kept[0].append(range(at_old + block.a, at_old + block.a + block.size))
                kept[1].append(range(at_new + block.b, at_new + block.b + block.size))
            if not is_last and max(block.a, block.b) + block.size >= _BLOCK // 2:
                taken = block.a + block.size, block.b + block.size
                break
        at_old, at_new = at_old + taken[0], at_new + taken[1]
    return kept


def _parts(tokens: list[str], kept: list[range]) -> Iterator[tuple[bool, str]]:
    at = 0
    for stretch in [*kept, range(len(tokens), len(tokens))]:
        changed = "".join(tokens[at : stretch.start])
        if changed[:1] == " " and changed != " ":
            yield False, " "
            changed = changed[1:]
        yield True, changed
        yield False, "".join(tokens[stretch.start : stretch.stop])
        at = stretch.stop


def _excerpt(parts: Iterator[tuple[bool, str]], start: int, length: int, whole: int) -> Excerpt:
    shown, room = [], length
    for changed, group in groupby((part for part in parts if part[1]), itemgetter(0)):
        text = "".join(text for _, text in group)[:room]
        shown.append((changed, text))
        if not (room := room - len(text)):
            break
    return Excerpt(shown, start, whole - start - (length - room))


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
