"""Paging: cutting a tool's result to the size that an agent's host accepts.

`omitted` has the `total` of rows, those `matching` the filter, those `shown`, the `next_offset` and
a `sentence`. If another value, or a single row, is too long, it is cut and `omitted.shortened`
names its key. A tally of `explain` lists the first 20 of what it counts, unless `limit` is null.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, chain, islice
from typing import Any, NamedTuple, TypeAlias

import msgspec

from digline.wire.encoding import write_json

Payload: TypeAlias = Mapping[str, object]
Result: TypeAlias = dict[str, msgspec.Raw]
"""A payload with each value as compact JSON."""

# A result stays under 40,000 characters. This leaves room for `omitted`.
_PAGE_BYTES = 38_000
_MOST_ROWS = _PAGE_BYTES // 8
_FIXED_KEYS = 40  # no object of a fixed shape has more
_FIRST = ("exit_code", "sentence", "note", "omitted")


class Window(NamedTuple):
    """At most `limit` rows (None for all) from `offset`; if `only_notable`, among those alone.

    A tool that has no next page says in `rest_from` how to read what was left out. `alias`
    is a second key under which the payload has the same rows.
    """

    limit: int | None
    offset: int
    only_notable: bool = False
    rest_from: str = ""
    alias: str = ""

    def page(
        self,
        array: str,
        every: Sequence[int],
        payload_of: Callable[[Sequence[int]], Payload],
        notable: Callable[[], Sequence[int]] = list,
    ) -> Result:
        """The payload with a page of its `array`, whose rows are `every`.

        A whole array keeps its order. A part of one starts with the `notable` rows, in theirs, and
        has `omitted`.
        """
        limit = len(every) if self.limit is None else min(self.limit, _MOST_ROWS)
        if limit >= len(every) and not self.offset and not self.only_notable:
            whole = encoded(payload_of(every))
            if self.limit is None or _size(whole) <= _PAGE_BYTES:
                return whole
        first = dict.fromkeys(notable())
        rest = () if self.only_notable else (row for row in every if row not in first)
        matching = len(first) if self.only_notable else len(every)
        start = min(self.offset, matching)
        rows = list(islice(chain(first, rest), start, start + limit))
        result = encoded(payload_of(rows))
        shown, shortened = (
            (len(rows), []) if self.limit is None else _fit(result, array, self.alias)
        )
        if shown < len(every) or shortened:
            span = range(start, start + shown)
            omitted = _omitted(array, len(every), matching, span, shortened, self.rest_from)
            result |= encoded({"omitted": omitted})
        return result

    def page_of(self, array: str, payload: Payload, *, last_first: bool = False) -> Result:
        """`page`, for a payload that holds its whole `array` already."""
        whole = encoded(payload)
        items = _items(whole[array])
        every = range(len(items))

        def payload_of(rows: Sequence[int]) -> Payload:
            keys = filter(None, [array, self.alias])
            return whole | dict.fromkeys(keys, _joined([items[row] for row in rows]))

        return self.page(array, every, payload_of, lambda: every[::-1] if last_first else ())


def encoded(payload: Payload) -> Result:
    """Through the command line's own writer, which spells out hidden characters."""
    done = {key: value for key, value in payload.items() if isinstance(value, msgspec.Raw)}
    text = bytearray()
    write_json(text.extend, dict(payload) | dict.fromkeys(done))
    return msgspec.json.decode(msgspec.json.format(text, indent=-1), type=Result) | done


def as_text(result: Result) -> bytes:
    """The verdict comes first, where a host that cuts a result leaves it."""
    return msgspec.json.encode({key: result[key] for key in _FIRST if key in result} | result)


def _fit(result: Result, array: str, alias: str) -> tuple[int, list[str]]:
    """Cut `result` to a page. Gives the number of rows left, and the keys that were shortened."""
    items, shortened = _items(result.pop(array)), set()
    keys = [array, alias] if result.pop(alias, None) else [array]
    # The rest may take half of the page, or whatever the rows leave.
    room = max(_PAGE_BYTES // 2, _PAGE_BYTES - len(keys) * sum(len(item) + 1 for item in items))
    while _size(result) > room:
        key = max(result, key=lambda key: len(result[key]))
        result[key] = _shortened(result[key], len(result[key]) // 2)
        shortened.add(key)
    room = (_PAGE_BYTES - _size(result)) // len(keys)
    if items and len(items[0]) >= room:  # or paging would never get past this row
        items[0] = _shortened(items[0], room - 1)
        shortened.add(array)
    shown = sum(end <= room for end in accumulate(len(item) + 1 for item in items))
    result |= dict.fromkeys(keys, _joined(items[:shown]))
    return shown, sorted(shortened)


def _shortened(text: msgspec.Raw, size: int) -> msgspec.Raw:
    """The value with its long texts and arrays cut, to at most `size` bytes."""
    value, items = msgspec.json.decode(text), 1024
    while items:
        value = _cut(value, items)
        if len(text := encoded({"value": value})["value"]) <= size:
            return text
        items //= 2
    return msgspec.Raw(b"null")


def _cut(value: Any, items: int) -> Any:
    characters = 64 + 16 * items
    if isinstance(value, str) and len(value) > characters:
        return value[:characters] + "…"
    if isinstance(value, list):
        return [_cut(item, items) for item in value[:items]]
    if isinstance(value, dict):
        members = islice(value.items(), max(items, _FIXED_KEYS))
        return {_cut(key, items): _cut(member, items) for key, member in members}
    return value


def _omitted(
    array: str, total: int, matching: int, shown: range, shortened: list[str], rest_from: str
) -> Payload:
    following = 0 if rest_from else matching - shown.stop
    sentence = f"`{array}` shows {len(shown)} of its {total} rows."
    if matching < total:
        sentence += f" The filter leaves out {total - matching}."
    if following:
        sentence += f" Another {following} follow, from offset={shown.stop}."
    if rest_from:
        sentence += f" For the whole of it, {rest_from}."
    elif shortened:
        sentence += f" Long values in {', '.join(shortened)} are cut; limit=null gives them whole."
    return {
        "total": total,
        "matching": matching,
        "shown": len(shown),
        "next_offset": shown.stop if following else None,
        "sentence": sentence,
    } | ({"shortened": shortened} if shortened else {})


def _size(result: Result) -> int:
    return sum(len(key) + len(value) + len('"":,') for key, value in result.items())


def _items(array: msgspec.Raw) -> list[msgspec.Raw]:
    return msgspec.json.decode(array, type=list[msgspec.Raw])


def _joined(items: list[msgspec.Raw]) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(items))
