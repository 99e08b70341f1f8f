"""Suites and rows as nodes of pytest's collection tree."""

from collections.abc import Callable, Generator, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from digline._startup import long_lived
from pytest_digline import MARKER
from pytest_digline.listeners import is_first_after_sorting
from pytest_digline.results import Rows
from pytest_digline.selection import relative

_PASSED = "passed", "passed"


class Failure:
    """What a red row shows in place of a traceback."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text

    def toterminal(self, writer: Any) -> None:
        # Given one character that the terminal lacks, pytest escapes line breaks as well.
        for line in self._text.split("\n"):
            writer.line(line)

    @property
    def reprcrash(self) -> "_Crash":
        """pytest puts its `message` in the short summary, after the node id."""
        heading, *lines = self._text.split("\n")
        return _Crash(heading, " ".join(line.strip() for line in lines))


class _Crash(NamedTuple):
    heading: str
    message: str

    def __str__(self) -> str:
        return f"{self.heading}: {self.message}"


class DiglineSuite(pytest.File):
    def __init__(self, *, rows: Rows, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rows = rows
        self.file = relative(self.path, self.config.rootpath)
        self.add_marker(MARKER)  # The rows inherit it.

    def collect(self) -> list["DiglineRow"]:
        return self.items(self.rows.names)

    def items(self, names: Iterable[str]) -> list["DiglineRow"]:
        # Given as text, an id is split as pytest 9 splits those in its cache, and `--lf` finds it.
        label, row = self.rows.label, DiglineRow.from_parent
        return [row(self, name=name, nodeid=f"{label}::{name}") for name in names]


class _OnDemand:
    """An attribute that pytest gives every item and seldom reads, made only when it is read."""

    def __init__(self, make: Callable[["DiglineRow"], object]) -> None:
        self._make = make

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, row: "DiglineRow | None", _: type) -> Any:
        if row is not None and self._name not in vars(row):
            vars(row)[self._name] = self._make(row)
        return self if row is None else vars(row)[self._name]

    def __set__(self, row: "DiglineRow", value: object) -> None:
        if hasattr(row, "stash"):  # Until then pytest is setting the defaults.
            vars(row)[self._name] = value


class DiglineRow(pytest.Item):
    """A verdict that is already known: running it only reports it."""

    parent: DiglineSuite
    # These two would be a third of a row's memory.
    keywords = _OnDemand(lambda row: type(row.parent.keywords)(row))  # type: ignore[call-arg]
    extra_keyword_matches = _OnDemand(lambda _: set())

    @property
    def state(self) -> str:
        return self.parent.rows.not_passed.get(self.name, _PASSED)[0]

    @property
    def text(self) -> str:
        return self.parent.rows.not_passed.get(self.name, _PASSED)[1]

    @property
    def title(self) -> str:
        # `-v` takes a title that ends the node id for `Class.method`, and shows its dots as `::`.
        return f"{self.name} " if "." in self.name else self.name

    def longrepr(self) -> Any:
        """For the report of a row that did not pass."""
        if self.state == "skipped":
            return str(self.path), 1, f"Skipped: {self.text}"
        return Failure(self.text)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.title

    def setup(self) -> None:
        if self.state == "skipped":
            pytest.skip(self.text)
        if self.state == "error":
            pytest.fail(self.text, pytrace=False)

    def runtest(self) -> None:
        if self.state == "failed":
            pytest.fail(self.text, pytrace=False)


def collect_rows(session: pytest.Session, rows: Rows) -> list[DiglineRow]:
    """The items, announced to other plugins as pytest announces what it collects."""
    suite = DiglineSuite.from_parent(
        session, path=Path(rows.path), name=rows.label, nodeid=rows.label, rows=rows
    )
    hooks = suite.ihook
    hooks.pytest_collectstart(collector=suite)
    items = suite.collect()
    if hooks.pytest_itemcollected.get_hookimpls():
        for item in items:
            hooks.pytest_itemcollected(item=item)
    hooks.pytest_collectreport(report=pytest.CollectReport(rows.label, "passed", None, [*items]))
    return items


class RowCollection:
    """The plugin that adds the rows to the session's items.

    A row that replaces others is selected if any of those would be. So that pytest decides this
    itself, they go through its selection as placeholders, which are neither counted nor run.
    """

    def __init__(self, rows: Callable[[pytest.Session], list[Rows]]) -> None:
        self._rows = rows
        self._replacements: dict[object, DiglineRow] = {}  # by their suite
        self._waiting: list[DiglineRow] = []

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        """After pytest-randomly has shuffled, and before anything selects."""
        suites = self._rows(session)
        with long_lived():
            for rows in suites:
                collected = collect_rows(session, rows)
                self._waiting += collected
                if collected and rows.replaced:
                    (row,) = collected
                    self._replacements[row.parent] = row
                    self._waiting += row.parent.items(rows.replaced)
        if not is_first_after_sorting(session.config, self.pytest_after_sorting):
            self.pytest_after_sorting(items)
        return (yield)

    @pytest.hookimpl(specname="pytest_collection_modifyitems")
    def pytest_after_sorting(self, items: list[pytest.Item]) -> None:
        """pytest first sorts items by their fixtures, which takes long and moves no row."""
        items += self._waiting
        self._waiting = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        if self._replacements and isinstance(items, list):
            items[:] = [item for item in items if item.parent not in self._replacements]

    @pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_collection_modifyitems")
    def pytest_after_selection(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        """After everything that selects, `--lf` included."""
        try:
            yield
        except BaseException:
            items.clear()  # or xdist would report them all as selected, and a trial pay for them
            raise
        replacements, self._replacements = self._replacements, {}
        if replacements:
            selected = dict.fromkeys(replacements.get(item.parent, item) for item in items)
            items[:] = selected
            if others := [row for row in replacements.values() if row not in selected]:
                config.hook.pytest_deselected(items=others)


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Make a row's own failure or skip read the same under the ordinary protocol."""
    report = yield
    if call.excinfo and isinstance(item, DiglineRow) and str(call.excinfo.value) == item.text:
        report.longrepr = item.longrepr()
    return report
