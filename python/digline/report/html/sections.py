"""A page's sections of cards, within a limit of bytes, and the index that its filter searches."""

import zlib
from base64 import b64encode
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self, TypeAlias

from markupsafe import Markup

from digline.core.browse import CaseList, IndexEntry, Selection, visible_json
from digline.core.records import REDACTED
from digline.core.rows import AssertionDelta
from digline.core.verdict import Verdict
from digline.report.figures import UNKNOWN, decimals, score
from digline.report.html.cards import Card, Declaration, Declarations, card

AT_ONCE = 50
"""The cards of a section that are open to view. Their texts are shown at the greatest length."""

_SHORTEST = 250
_CHARACTERS = 500_000  # of one text, over all the other cards
_INDEX_BYTES = 1_500_000
_INDEX_CHARACTERS = 8_000_000
_FILTERS = 1000  # checks, and groups
_QUIET = ("unchanged", "passing")

_Entry: TypeAlias = tuple[int | None, list[int], str, list[str]]
"""A group, the checks that moved, an id, and the texts as filter.js takes them."""


class Section(NamedTuple):
    total: int
    cards: list[Markup]


class RunRow(NamedTuple):
    """An aggregate or a paired gate, as text. `mark` is its outcome, or else its status."""

    mark: str
    name: str
    before: str
    now: str
    fails: bool
    threshold: str
    cases: str
    why: str

    @classmethod
    def alone(cls, verdict: Verdict, digits: int = 3) -> Self:
        now, bar = score(verdict.score.score, digits), score(verdict.threshold, digits)
        mark, fails = verdict.status.replace("error", "errored"), verdict.status == "fail"
        cases = str(verdict.score.metadata.get("considered", UNKNOWN))
        why = "" if verdict.reason == REDACTED else verdict.reason
        return cls(mark, verdict.name, UNKNOWN, now, fails, bar, cases, why)

    @classmethod
    def compared(cls, row: AssertionDelta, happened: str) -> Self:
        verdict, digits = row.current or row.baseline, decimals(row.delta)
        assert verdict is not None
        own = cls.alone(verdict, digits)
        mark = row.concern if row.concern in ("incomparable", "errored") else row.outcome
        if row.paired:
            own = own._replace(fails=False, threshold=UNKNOWN, cases=str(row.paired["cases"]))
        why = own.why if row.current and not row.paired else ""
        return own._replace(
            mark=mark,
            before=score(row.before, digits),
            now=score(row.after, digits),
            why=why if why and mark == "unchanged" else f"{happened} {why}".strip(),
        )


class Sections:
    """The selected cards of a `case_list`. `describe` gives a sentence for each of some rows."""

    def __init__(
        self,
        case_list: CaseList,
        selection: Selection,
        declarations: Declarations,
        describe: Callable[[Sequence[int]], Sequence[str]],
    ) -> None:
        found = case_list.cards(selection, declarations.holding(selection.text))
        self._case_list, self._declarations, self._found = (
            case_list,
            declarations,
            found["sections"],
        )
        cases = [case for listed in self._found.values() for case in listed["first"]]
        rows = [row for case in cases for c in case["checks"] if (row := c["row"]) is not None]
        self._sentences = dict(zip(rows, describe(rows), strict=True))
        self._declared = declarations.of(case["case_id"] for case in cases)
        self._is_cut = False
        self.run_rows = found["run_rows"]
        self.checks, self.groups = (
            {name: number for number, name in enumerate(found[names][:_FILTERS])}
            for names in ("checks", "groups")
        )
        self.shown = {name: Section(listed["count"], []) for name, listed in self._found.items()}
        self.index = ""
        self.searched: int | None = None  # the length at which the index cut a text, if it did

    @property
    def alarming(self) -> list[str]:
        """The sections that start with a score outside its calibration band."""
        firsts = ((name, one["first"][:1]) for name, one in self._found.items())
        return [
            name
            for name, cases in firsts
            for case in cases
            for check in case["checks"][:1]
            if check["mark"] == "out_of_band"
        ]

    @property
    def lacks_answers(self) -> bool:
        """Whether cases that changed were answered, and no answer to any of them is at hand."""
        cases = (c for name, one in self._found.items() if name not in _QUIET for c in one["first"])
        sides = [side for case in cases for side in (case["before"], case["now"]) if side]
        return bool(sides) and not any(side["shown"] for side in sides)

    def render(self, template: Callable[[Card], Markup], length: int, room: int | None) -> None:
        """Fill `shown`. With only `room` bytes, the worst cards go in, and `index` has the rest."""
        total = sum(len(listed["first"]) for listed in self._found.values())
        shorter = min(length, max(_SHORTEST, _CHARACTERS // (total or 1)))
        # Each section has its first few, however many the worst one has.
        places = [
            (name, at) for name, one in self._found.items() for at in range(len(one["first"]))
        ]
        places.sort(key=lambda place: (place[1] >= 6, place[1] >= AT_ONCE))
        made: list[tuple[str, int]] = []
        size = 0
        for name, at in places:
            if room is not None and size > room:
                break
            case = self._found[name]["first"][at]
            declared, limit = (
                self._declared.get(case["case_id"]),
                length if at < AT_ONCE else shorter,
            )
            html = template(card(case, declared, self._sentences, limit))
            self.shown[name].cards.append(html)
            self._is_cut |= name not in _QUIET and '<i class="more">' in html
            size += (taken := len(html.encode()))
            made.append((name, taken))
        if room is None:
            return
        changed = [section for name, section in self.shown.items() if name not in _QUIET]
        if size > room or self._is_cut or any(len(one.cards) < one.total for one in changed):
            self.index = self._packed_index(length)
        while made and size + len(self.index) > room:
            name, taken = made.pop()
            self.shown[name].cards.pop()
            size -= taken

    def _packed_index(self, length: int) -> str:
        """Compressed JSON in base64, with as much of each text as there is room for."""
        count = sum(one.total for name, one in self.shown.items() if name not in _QUIET)
        length, share = min(length * 4, _INDEX_CHARACTERS // (count or 1)), 1.0
        index = {
            name: self._entries(listed) for name, listed in self._case_list.index(length).items()
        }
        longest = max((len(t) for one in index.values() for *_, ts in one for t in ts), default=0)
        while True:
            cut = {
                name: [
                    [*names, *(text[:length] for text in texts)]
                    for *names, texts in listed[: int(len(listed) * share)]
                ]
                for name, listed in index.items()
            }
            packed = b64encode(zlib.compress(visible_json(cut), 3)).decode()
            if len(packed) <= _INDEX_BYTES:
                self.searched = length if longest >= length else None
                return packed
            fits = 0.8 * _INDEX_BYTES / len(packed)
            length, share = int(min(length, longest) * fits), share if length else share * fits

    def _entries(self, listed: Sequence[IndexEntry]) -> list[_Entry]:
        """With numbers for names, and with what the suite declares."""
        declared, entries = self._declarations.of(entry[0] for entry in listed), list[_Entry]()
        for case_id, group, checks, (question, *recorded) in listed:
            one = declared.get(case_id, Declaration())
            variables = "\n".join(text for _, text in one.variables)
            others = "\n".join(text for text in one.texts() if text not in (question or variables))
            texts = [one.title or "", question or variables, *recorded, others]
            moved = [self.checks[name] for name in checks if name in self.checks]
            entries.append((self.groups.get(group or ""), moved, case_id, texts))
        return entries
