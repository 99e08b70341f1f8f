"""The fast path for a row: one ready report, where no plugin would see the difference.

pytest's ordinary protocol sets up, calls and tears down each item under capture, logging and
warning filters, which costs many times more than reporting it. A row has no code to run.
"""

from contextlib import nullcontext
from itertools import groupby
from typing import Literal

import pytest

from digline._startup import long_lived
from pytest_digline import MARKER
from pytest_digline.listeners import (
    OURS_AND_PYTESTS,
    has_only_pytests_listeners,
    is_unobserved,
    packages_of,
)
from pytest_digline.nodes import DiglineRow, DiglineSuite


class _Reporter:
    """Reports the rows of one suite."""

    def __init__(self, suite: DiglineSuite) -> None:
        self._hooks = suite.ihook
        self._file, self._not_passed = suite.file, suite.rows.not_passed
        self._keywords: dict[str, Literal[1]] = dict.fromkeys(suite.keywords, 1)
        # Unless it is verbose, pytest's terminal needs to hear only that a file starts.
        bounds = self._hooks.pytest_runtest_logstart, self._hooks.pytest_runtest_logfinish
        of_tests = getattr(pytest.Config, "VERBOSITY_TEST_CASES", None)  # new in pytest 8.1
        config = suite.config
        is_verbose = (
            config.pluginmanager.has_plugin("terminal") and config.get_verbosity(of_tests) > 0
        )
        self._announces_each = is_verbose or not has_only_pytests_listeners(*bounds)

    def report(self, row: pytest.Item, *, follows_a_row: bool = False) -> None:
        assert isinstance(row, DiglineRow)
        hooks, nodeid, location = self._hooks, row.nodeid, (self._file, 0, row.title)
        parsed_id = getattr(row, "id", nodeid)  # pytest 9.2 would parse the text into another
        report = pytest.TestReport(parsed_id, location, self._keywords, "passed", None, "call")
        if row.name in self._not_passed:
            report.outcome = "skipped" if row.state == "skipped" else "failed"
            report.when = "call" if row.state == "failed" else "setup"
            report.longrepr = row.longrepr()
        if follows_a_row and not self._announces_each:
            hooks.pytest_runtest_logreport(report=report)
            return
        hooks.pytest_runtest_logstart(nodeid=nodeid, location=location)
        hooks.pytest_runtest_logreport(report=report)
        hooks.pytest_runtest_logfinish(nodeid=nodeid, location=location)


class FastPath:
    """The plugin that takes rows the short way, and all else through the ordinary protocol."""

    def __init__(self) -> None:
        self._reporters: dict[int, _Reporter | None] = {}

    def _reporter(self, item: pytest.Item) -> _Reporter | None:
        """None if `item` has to take the ordinary protocol."""
        if type(item) is not DiglineRow or item.own_markers or item.user_properties:
            return None
        suite = item.parent
        if id(suite) not in self._reporters:
            markers = {marker.name for marker in suite.iter_markers()}
            plain = is_unobserved(suite.ihook, suite.config) and markers == {MARKER}
            self._reporters[id(suite)] = _Reporter(suite) if plain else None
        return self._reporters[id(suite)]

    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        """Leaves the session to pytest if no test is to run, and to another plugin's own loop."""
        config = session.config
        loops = config.hook.pytest_runtestloop.get_hookimpls()
        owners = packages_of(each for each in loops if not (each.wrapper or each.hookwrapper))
        if config.option.collectonly or is_broken(session) or owners - OURS_AND_PYTESTS:
            return None
        position, items = 0, session.items
        for reporter, stretch in groupby(items, self._reporter):
            is_last = reporter is not None and items[-1].parent is items[position].parent
            with long_lived() if is_last else nullcontext():
                for index, item in enumerate(stretch):
                    if reporter:
                        reporter.report(item, follows_a_row=index > 0)
                    else:
                        nextitem = self._next_item(items, position)
                        config.hook.pytest_runtest_protocol(item=item, nextitem=nextitem)
                    position += 1
                    if session.shouldfail:
                        raise session.Failed(session.shouldfail)
                    if session.shouldstop:
                        raise session.Interrupted(session.shouldstop)
        return True

    def _next_item(self, items: list[pytest.Item], position: int) -> pytest.Item | None:
        """The next item to set up. The user's last test has none, and tears its fixtures down."""
        later = range(position + 1, len(items))
        is_test = not isinstance(items[position], DiglineRow)
        if is_test and all(isinstance(items[at], DiglineRow) for at in later):
            return None
        return next((items[at] for at in later if not self._reporter(items[at])), None)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> bool | None:
        """Under another loop. The last row of a stretch tears down what earlier items left up."""
        if nextitem and nextitem.parent is item.parent and (reporter := self._reporter(item)):
            reporter.report(item)
            return True
        return None


def is_broken(session: pytest.Session) -> bool:
    """Whether errors in collection will keep pytest from running anything."""
    return bool(session.testsfailed) and not session.config.option.continue_on_collection_errors
