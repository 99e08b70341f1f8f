"""A suite's result as plain data, and what it means for the session's status and summary."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

State: TypeAlias = Literal["failed", "error", "skipped"]
NotPassed: TypeAlias = dict[str, tuple[State, str]]

DROPPED, STALE, NO_RUN = "<dropped>", "<stale>", "<no-run>"


class Rows(NamedTuple):
    """A suite's rows in order. A row's node id is `label::name`.

    `not_passed` has the state and the text of each row that did not pass, by its name. For a stale
    or absent run there is one row, and `replaced` names those in whose place it stands.
    """

    label: str
    path: str
    names: list[str]
    not_passed: NotPassed
    replaced: list[str] | None = None


class SuiteResult(NamedTuple):
    """A suite's rows, and what is said of the suite as a whole.

    `exit_code` is that of `digline compare`. It is 0 for a trial, whose rows alone decide.
    """

    rows: Rows
    exit_code: int
    headline: str
    notes: Sequence[str] = ()
    details: Sequence[str] = ()


class SuiteSummary:
    """`holds` says that the suite keeps the session from ending green.

    `listing` says that no test was run, and `opted_out` that `-m` was to leave out the rows.
    """

    def __init__(
        self, result: SuiteResult, selected_ids: Sequence[str], *, listing: bool, opted_out: bool
    ) -> None:
        self.result = result
        label, _, _, not_passed, replaced = result.rows
        red = {f"{label}::{name}" for name, (state, _) in not_passed.items() if state != "skipped"}
        self._hidden = len(red.difference(selected_ids))
        self._listing = listing
        excused = listing or (
            (opted_out or replaced is not None)
            and {f"{label}::{name}" for name in result.rows.names}.isdisjoint(selected_ids)
        )
        self.holds = bool(result.exit_code) and not excused

    def lines(self) -> Iterator[str]:
        """The suite's part of the summary."""
        result = self.result
        said = [result.headline, *(f"note: {note}" for note in result.notes), *self._consequence()]
        yield from (f"{result.rows.label}: {line}" for line in said)
        yield from (f"  {line}" for line in result.details)

    def _consequence(self) -> Iterator[str]:
        code = self.result.exit_code
        if self.holds:
            yield f"digline exits {code}, so this session does not end green."
            if self._hidden:
                rows = "1 red row was" if self._hidden == 1 else f"{self._hidden} red rows were"
                yield f"{rows} deselected, which does not change that."
        elif code:
            why = "no test was run" if self._listing else "none of its rows was selected"
            yield f"digline would exit {code}, but {why}."
