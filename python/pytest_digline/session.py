"""The gate in a pytest session: rows after the tests, a summary, and the exit status."""

from collections.abc import Generator, Sequence

import pytest

from pytest_digline import nodes
from pytest_digline.arguments import RowArguments, warn_of_idle_deselections
from pytest_digline.distribution import Controller, Worker
from pytest_digline.gating import check_options, gate_suites, listing_flag
from pytest_digline.junit import JUnit
from pytest_digline.loop import ShortWay, is_broken
from pytest_digline.naming import Named, named_suites
from pytest_digline.refusals import stopping_the_session
from pytest_digline.sheet import Rows, Sheet
from pytest_digline.standing import Standing


def join(config: pytest.Config, specs: list[str]) -> None:
    """Register the plugins that gate the suites at `specs`."""
    with stopping_the_session():
        suites = named_suites(config, specs)
        check_options(config, suites)
    arguments = RowArguments(config, suites)
    register = config.pluginmanager.register
    register(nodes)
    if sent := getattr(config, "workerinput", {}).get("digline"):
        register(Worker(config, sent))
    else:
        gate = Gate(config, suites, arguments)
        register(gate)
        register(ShortWay())
        register(Controller(gate, config))


class Gate:
    def __init__(self, config: pytest.Config, suites: list[Named], arguments: RowArguments) -> None:
        self._config, self._suites, self._arguments = config, suites, arguments
        self._prefixes = tuple(f"{suite.label}::" for suite in suites)
        self._sheets: list[Sheet] = []
        self._standings: list[Standing] = []
        self._junit: JUnit | None = None
        self.selected_ids: Sequence[str] = ()

    def rows(self) -> list[Rows]:
        """Gate the suites, unless that is done, and give the rows that the arguments leave."""
        with stopping_the_session():
            if not self._sheets:
                warn_of_idle_deselections(self._config, self._suites)
                self._sheets = gate_suites(self._config, self._suites)
            return [self._arguments.chosen(sheet.rows) for sheet in self._sheets]

    def is_row(self, report: pytest.TestReport) -> bool:
        return report.nodeid.startswith(self._prefixes)

    def pytest_sessionstart(self) -> None:
        self._junit = JUnit.of(self._config, [suite.label for suite in self._suites])
        if self._junit:
            self._config.pluginmanager.register(self._junit)

    def pytest_report_header(self) -> str:
        doing = "running then comparing" if self._config.option.digline_run else "comparing"
        return f"digline: {doing} {len(self._suites)} suite(s) against the committed baseline"

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        """After pytest-randomly has shuffled, and before anything selects."""
        if not (self._config.option.digline_run and is_broken(session)):
            for rows in self.rows():
                items += nodes.collect_rows(session, rows)
        return (yield)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.selected_ids = [item.nodeid for item in session.items]

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus == pytest.ExitCode.USAGE_ERROR:
            return
        self._forget_idle_phases()
        listing = listing_flag(self._config) is not None
        self._standings = [Standing(s, self.selected_ids, listing=listing) for s in self._sheets]
        if session.exitstatus not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            return
        for standing in self._standings:
            if standing.holds:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
                if self._junit:
                    self._junit.show_red(standing)

    def _forget_idle_phases(self) -> None:
        """For each failure, pytest's summary searches every passed setup and teardown."""
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        if phases := terminal and terminal.stats.get(""):
            phases[:] = [report for report in phases if report.sections or not self.is_row(report)]

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._standings:
            terminalreporter.write_sep("=", "digline")
        for standing in self._standings:
            for line in standing.lines():
                terminalreporter.write_line(line)
