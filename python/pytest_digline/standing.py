"""What a suite's gate means for this session, given the rows that were selected."""

from collections.abc import Iterator, Sequence

from pytest_digline.sheet import Sheet


class Standing:
    """`holds` says that the suite keeps the session from ending green."""

    def __init__(self, sheet: Sheet, selected_ids: Sequence[str], *, listing: bool) -> None:
        self.sheet = sheet
        label, _, names, troubles = sheet.rows
        red = {f"{label}::{name}" for name, (state, _) in troubles.items() if state != "skipped"}
        self._hidden = len(red.difference(selected_ids))
        self._listing = listing
        excused = listing or (
            sheet.only_stale and {f"{label}::{name}" for name in names}.isdisjoint(selected_ids)
        )
        self.holds = bool(sheet.exit_code) and not excused

    def lines(self) -> Iterator[str]:
        """The suite's part of the summary."""
        sheet = self.sheet
        said = [sheet.headline, *(f"note: {note}" for note in sheet.notes), *self._consequence()]
        yield from (f"{sheet.rows.label}: {line}" for line in said)
        yield from (f"  {line}" for line in sheet.details)

    def _consequence(self) -> Iterator[str]:
        code = self.sheet.exit_code
        if self.holds:
            yield f"digline exits {code}, so this session does not end green."
            if self._hidden:
                rows = "1 red row was" if self._hidden == 1 else f"{self._hidden} red rows were"
                yield f"{rows} deselected, which does not change that."
        elif code:
            why = "no test was run" if self._listing else "none of its rows was selected"
            yield f"digline would exit {code}, but {why}."
