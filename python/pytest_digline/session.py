"""The gate in a pytest session, with or without xdist: its rows, summary and exit status."""

import json
import sys
import traceback
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pytest

from digline.core.exit_codes import NOT_A_VERDICT, refusal_text
from digline.errors import Refusal
from digline.host.loader.user_code import UserCodeError
from digline.text import visible
from pytest_digline import nodes
from pytest_digline.fast_path import FastPath, is_broken, is_unobserved
from pytest_digline.gate import check_options, gate_suites, listing_flag
from pytest_digline.junit import JUnit
from pytest_digline.nodes import Failure, collect_rows
from pytest_digline.results import Rows, SuiteResult, SuiteSummary
from pytest_digline.selection import Named, RowArguments, named_suites, warn_of_idle_deselections


@contextmanager
def stopping_the_session() -> Iterator[None]:
    """A refusal in the block ends the session with 4, and any other failure with 3."""
    try:
        yield
    except (KeyboardInterrupt, pytest.exit.Exception):
        raise
    except SystemExit as error:
        raise _usage_error(UserCodeError("the session was stopped", error)) from error
    except (Refusal, OSError) as error:
        raise _usage_error(error) from error
    except BaseException:  # a panic in Rust is no Exception
        traceback.print_exc()
        print(f"digline: {NOT_A_VERDICT}", file=sys.stderr)
        pytest.exit(f"digline: {NOT_A_VERDICT}", pytest.ExitCode.INTERNAL_ERROR)


def _usage_error(error: Refusal | OSError) -> pytest.UsageError:
    return pytest.UsageError(visible(f"digline: {refusal_text(error)}"))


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
        register(FastPath())
        register(Controller(gate, config))


class Gate:
    def __init__(self, config: pytest.Config, suites: list[Named], arguments: RowArguments) -> None:
        self._config, self._suites, self._arguments = config, suites, arguments
        self._prefixes = tuple(f"{suite.label}::" for suite in suites)
        self._results: list[SuiteResult] = []
        self._summaries: list[SuiteSummary] = []
        self._start_path = list(sys.path)
        self._junit: JUnit | None = None
        self.selected_ids: Sequence[str] = ()

    def rows(self) -> list[Rows]:
        """Gate the suites, unless that is done, and give the rows that the arguments leave."""
        with stopping_the_session():
            if not self._results:
                warn_of_idle_deselections(self._config, self._suites)
                self._results = gate_suites(self._config, self._suites, self._start_path)
            return [self._arguments.chosen(result.rows) for result in self._results]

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
        self._summaries = [
            SuiteSummary(s, self.selected_ids, listing=listing) for s in self._results
        ]
        if session.exitstatus not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            return
        for summary in self._summaries:
            if summary.holds:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
                if self._junit:
                    self._junit.show_red(summary)

    def _forget_idle_phases(self) -> None:
        """For each failure, pytest's summary searches every passed setup and teardown."""
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        if phases := terminal and terminal.stats.get(""):
            phases[:] = [report for report in phases if report.sections or not self.is_row(report)]

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._summaries:
            terminalreporter.write_sep("=", "digline")
        for summary in self._summaries:
            for line in summary.lines():
                terminalreporter.write_line(line)


class Controller:
    def __init__(self, gate: "Gate", config: pytest.Config) -> None:
        self._gate, self._config = gate, config
        self._rows = ""

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        """Before any worker starts, so that a refusal leaves none behind."""
        self._rows = json.dumps(self._gate.rows())

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        unobserved = is_unobserved(self._config.hook, self._config)
        node.workerinput["digline"] = {"rows": self._rows, "unobserved": unobserved}

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._gate.selected_ids = ids

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """A `Failure` arrives as its text."""
        text = report.longrepr
        if isinstance(text, str) and text.startswith("digline: ") and self._gate.is_row(report):
            report.longrepr = Failure(text)  # type: ignore[assignment]


class Worker:
    def __init__(self, config: pytest.Config, sent: dict[str, Any]) -> None:
        self._rows = [Rows(*fields) for fields in json.loads(sent["rows"])]
        if sent["unobserved"]:
            config.pluginmanager.register(FastPath())

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        for rows in self._rows:
            items += collect_rows(session, rows)
        return (yield)
