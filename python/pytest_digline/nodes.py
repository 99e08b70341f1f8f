"""Suites and rows as nodes of pytest's collection tree."""

from collections.abc import Generator
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from digline._startup import collector_paused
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

    def collect(self) -> list["DiglineRow"]:
        # Given as text, an id is split as pytest 9 splits those in its cache, and `--lf` finds it.
        label, row = self.rows.label, DiglineRow.from_parent
        return [row(self, name=name, nodeid=f"{label}::{name}") for name in self.rows.names]


class DiglineRow(pytest.Item):
    """A verdict that is already known: running it only reports it."""

    parent: DiglineSuite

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
    with collector_paused():
        items = suite.collect()
    if hooks.pytest_itemcollected.get_hookimpls():
        for item in items:
            hooks.pytest_itemcollected(item=item)
    hooks.pytest_collectreport(report=pytest.CollectReport(rows.label, "passed", None, [*items]))
    return items


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Make a row's own failure or skip read the same under the ordinary protocol."""
    report = yield
    if call.excinfo and isinstance(item, DiglineRow) and str(call.excinfo.value) == item.text:
        report.longrepr = item.longrepr()
    return report
