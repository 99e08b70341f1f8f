"""The part of a long array that a call asks for, and an account of the rest."""

from collections.abc import Callable, Sequence
from itertools import chain, islice
from typing import NamedTuple


class Page(NamedTuple):
    """The rows to show. `account` has the key `omitted` if any row is not among them."""

    rows: Sequence[int]
    account: dict[str, object]


class Window(NamedTuple):
    """`limit` rows, or all with None, from `offset`; if `only_notable`, among those alone."""

    limit: int | None
    offset: int
    only_notable: bool = False

    def over(
        self, array: str, every: Sequence[int], notable: Callable[[], Sequence[int]] = list
    ) -> Page:
        """A page of the payload's `array`, whose rows are `every`.

        A whole array keeps its order. A part of one starts with the `notable` rows, in theirs.
        """
        fits = self.limit is None or self.limit >= len(every)
        if fits and not self.offset and not self.only_notable:
            return Page(every, {})
        first = dict.fromkeys(notable())
        rest = () if self.only_notable else (row for row in every if row not in first)
        matching = len(first) if self.only_notable else len(every)
        start = min(self.offset, matching)
        end = matching if self.limit is None else min(start + self.limit, matching)
        rows = list(islice(chain(first, rest), start, end))
        if len(rows) == len(every):
            return Page(rows, {})
        sentence = f"`{array}` shows {len(rows)} of its {len(every)} rows."
        if matching < len(every):
            sentence += f" The filter leaves out {len(every) - matching}."
        if end < matching:
            sentence += f" Another {matching - end} follow, from offset={end}."
        omitted = {
            "total": len(every),
            "matching": matching,
            "shown": len(rows),
            "next_offset": end if end < matching else None,
            "sentence": sentence,
        }
        return Page(rows, {"omitted": omitted})
