"""The gate in a pytest session, with or without xdist: its rows, summary and exit status."""

import gc
import json
import sys
import traceback
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import pytest

from digline.core.exit_codes import NOT_A_VERDICT, refusal_text
from digline.errors import Refusal
from digline.host.loader.user_code import UserCodeError
from digline.text import visible
from pytest_digline import nodes
from pytest_digline.fast_path import FastPath, is_broken
from pytest_digline.gate import Loader, check_options, gate_suites, listing_flag, stop_tracking
from pytest_digline.junit import JUnit
from pytest_digline.listeners import is_unobserved
from pytest_digline.nodes import DiglineRow, Failure, RowCollection
from pytest_digline.results import Rows, SuiteResult, SuiteSummary
from pytest_digline.selection import (
    Named,
    RowArguments,
    forget_vanished_rows,
    leaves_out_marker,
    named_suites,
    only_last_failed,
    warn_of_idle_deselections,
)

if TYPE_CHECKING:
    from pytest_digline.trials import Trials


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
    config.add_cleanup(gc.unfreeze)  # Or a file that a test left open would never be flushed.
    register = config.pluginmanager.register
    register(nodes)
    if sent := getattr(config, "workerinput", {}).get("digline"):
        stop_tracking(config)
        _join_as_worker(config, sent)
    else:
        gate = Gate(config, suites, arguments)
        register(gate)
        register(RowCollection(lambda session: [] if _is_wasted(session) else gate.rows()))
        register(FastPath())
        register(Controller(gate, config))


def _is_wasted(session: pytest.Session) -> bool:
    """Whether the session would pay for calls although collection has failed."""
    option = session.config.option
    return bool(option.digline_run or option.digline_try) and is_broken(session)


class Gate:
    def __init__(self, config: pytest.Config, suites: list[Named], arguments: RowArguments) -> None:
        self._config, self._suites, self._arguments = config, suites, arguments
        self._prefixes = tuple(f"{suite.label}::" for suite in suites)
        self._loader = Loader(config)
        self._trials: Trials | None = None
        self._results: list[SuiteResult] = []
        self._summaries: list[SuiteSummary] = []
        self._junit: JUnit | None = None
        self.selected_ids: Sequence[str] = ()

    def rows(self) -> list[Rows]:
        """Load the suites and gate them, unless that is done. Gives the rows to select from."""
        config = self._config
        stop_tracking(config)
        with stopping_the_session():
            if not (self._results or self._trials):
                warn_of_idle_deselections(config, self._suites)
                if config.option.digline_try:
                    from pytest_digline.trials import Trials

                    self._trials = Trials(config, self._suites, self._loader)
                else:
                    self._results = gate_suites(config, self._suites, self._loader, self._arguments)
            every = self._trials.rows() if self._trials else [one.rows for one in self._results]
            chosen = [self._arguments.chosen(rows) for rows in every]
        if self._trials and config.getoption("lf", False):
            return [only_last_failed(config, rows) for rows in chosen]
        return chosen

    def make_trials(self) -> list[SuiteResult]:
        """Of the selected rows' cases. Does nothing the second time, or if no trial is wanted."""
        if self._trials is None or self._results:
            return []
        with stopping_the_session():
            self._results = self._trials.make(self.selected_ids)
        return self._results

    def is_row(self, report: pytest.TestReport) -> bool:
        return report.nodeid.startswith(self._prefixes)

    def pytest_sessionstart(self) -> None:
        self._junit = JUnit.of(self._config, [suite.label for suite in self._suites])
        if self._junit:
            self._config.pluginmanager.register(self._junit)

    def pytest_report_header(self) -> str:
        option, suites = self._config.option, f"{len(self._suites)} suite(s)"
        if option.digline_try:
            return f"digline: trying the selected cases of {suites}, which is not the gate"
        doing = "running then comparing" if option.digline_run else "comparing"
        return f"digline: {doing} {suites} against the committed baseline"

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.selected_ids = [item.nodeid for item in session.items]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        """The selection is final here, except in xdist's controller, which collects nothing."""
        if not self._config.pluginmanager.has_plugin("dsession"):
            self.make_trials()
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus == pytest.ExitCode.USAGE_ERROR:
            return
        self._forget_idle_phases()
        listing, opted_out = listing_flag(self._config) is not None, leaves_out_marker(self._config)
        self._summaries = [
            SuiteSummary(result, self.selected_ids, listing=listing, opted_out=opted_out)
            for result in self._results
        ]
        if session.exitstatus not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            return
        for summary in self._summaries:
            if summary.holds:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
                if self._junit:
                    self._junit.show_red(summary)

    @pytest.hookimpl(trylast=True, specname="pytest_sessionfinish")
    def pytest_after_caching(self) -> None:
        """Only a gate on an up-to-date run knows all the rows that a suite has."""
        option = self._config.option
        if option.digline_key is None and not (option.digline_try or listing_flag(self._config)):
            for result in self._results:
                if result.rows.replaced is None:
                    forget_vanished_rows(self._config, result.rows)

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
    """Under xdist, it alone loads and pays. The workers only report the rows that it sends."""

    def __init__(self, gate: Gate, config: pytest.Config) -> None:
        self._gate, self._config = gate, config
        self._sent: dict[str, Any] = {}

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        """Before any worker starts, so that a refusal leaves none behind."""
        self._sent["rows"] = json.dumps(self._gate.rows())
        if self._config.option.digline_try:
            folder = TemporaryDirectory(prefix="digline-")  # private, as the answers are
            self._config.add_cleanup(folder.cleanup)
            self._sent["states"] = str(Path(folder.name, "states.json"))

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        unobserved = is_unobserved(self._config.hook, self._config)
        node.workerinput["digline"] = self._sent | {"unobserved": unobserved}

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        """No worker is given an item before this returns."""
        self._gate.selected_ids = ids
        if results := self._gate.make_trials():
            states = {result.rows.label: result.rows.not_passed for result in results}
            Path(self._sent["states"]).write_text(json.dumps(states), "utf-8")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """A `Failure` arrives as its text."""
        text = report.longrepr
        if isinstance(text, str) and text.startswith("digline: ") and self._gate.is_row(report):
            report.longrepr = Failure(text)  # type: ignore[assignment]


def _join_as_worker(config: pytest.Config, sent: dict[str, Any]) -> None:
    suites = [Rows(*fields) for fields in json.loads(sent["rows"])]
    register, is_trial = config.pluginmanager.register, "states" in sent
    register(RowCollection(lambda session: [] if is_trial and is_broken(session) else suites))
    if sent["unobserved"]:
        register(FastPath())
    if is_trial:
        register(TrialStates(suites, Path(sent["states"])))


class TrialStates:
    """In a worker, gives the rows their states from the file that the controller wrote."""

    def __init__(self, suites: list[Rows], path: Path) -> None:
        self._waiting, self._path = suites, path

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        if self._waiting and isinstance(item, DiglineRow):
            self._read()
        return (yield)

    def _read(self) -> None:
        try:
            states = json.loads(self._path.read_text("utf-8"))
        except OSError as error:
            lost = "error", f"digline: --digline-try needs its workers on this machine: {error}"
            states = {rows.label: dict.fromkeys(rows.names, lost) for rows in self._waiting}
        for rows in self._waiting:
            rows.not_passed.update(states[rows.label])
        self._waiting = []
