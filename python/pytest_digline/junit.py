"""Corrections to pytest's JUnit report: rows' names, and an error for a suite that is red."""

from typing import TYPE_CHECKING

import pytest

from pytest_digline.results import SuiteSummary

if TYPE_CHECKING:
    from _pytest.junitxml import LogXML

_USED = ("node_reporter", "prefix", "pytest_runtest_logreport")


class JUnit:
    """pytest has no public way to reach its JUnit report outside a test."""

    def __init__(self, xml: "LogXML", labels: list[str]) -> None:
        self._xml = xml
        self._labels = set(labels)
        self._red: set[str] = set()

    @classmethod
    def of(cls, config: pytest.Config, labels: list[str]) -> "JUnit | None":
        """None without `--junit-xml`, or with a warning if pytest's internals have changed."""
        if not config.getoption("xmlpath", None):
            return None
        try:
            from _pytest.junitxml import xml_key
        except ImportError:
            xml = None
        else:
            xml = config.stash.get(xml_key, None)
        if xml is not None and all(hasattr(xml, name) for name in _USED):
            return cls(xml, labels)
        warning = pytest.PytestWarning(
            "digline: with this pytest, the JUnit report lacks a failure that belongs to no row. "
            "Go by the exit status"
        )
        config.issue_config_time_warning(warning, stacklevel=2)
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        label, _, name = report.nodeid.partition("::")
        if label in self._labels:
            if report.failed:
                self._red.add(label)
            if "[" in name.rpartition("::")[0]:
                self._name_testcase(report, label, name)

    def _name_testcase(self, report: pytest.TestReport, label: str, name: str) -> None:
        """pytest takes the first `[` of an id for parameters, even that of a case id."""
        *case, check = name.split("::")
        module = label.replace("/", ".").removesuffix(".py")
        testcase = self._xml.node_reporter(report)
        testcase.add_attribute(
            "classname", ".".join(filter(None, [self._xml.prefix, module, *case]))
        )
        testcase.add_attribute("name", check)

    def show_red(self, summary: SuiteSummary) -> None:
        """Add an error for the suite, if none of its rows failed. Only the report hears of it."""
        label = summary.result.rows.label
        if label not in self._red:
            nodeid, text = f"{label}::<gate>", "\n".join(summary.lines())
            report = pytest.TestReport(nodeid, (label, 0, ""), {}, "failed", text, "setup")
            self._xml.pytest_runtest_logreport(report)
