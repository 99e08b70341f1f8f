"""What pytest's JUnit report would get wrong or miss."""

import pytest
from _pytest.junitxml import LogXML, xml_key

from pytest_digline.standing import Standing


class JUnit:
    """pytest has no public way to reach its JUnit report outside a test."""

    def __init__(self, xml: LogXML, labels: list[str]) -> None:
        self._xml = xml
        self._prefixes = tuple(f"{label}::" for label in labels)

    @classmethod
    def of(cls, config: pytest.Config, labels: list[str]) -> "JUnit | None":
        xml = config.stash.get(xml_key, None)
        return None if xml is None else cls(xml, labels)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """pytest takes the first `[` of an id for parameters, even that of a case id."""
        nodeid = report.nodeid
        if "[" in nodeid and nodeid.startswith(self._prefixes):
            label, *cases, check = nodeid.split("::")
            if any("[" in part for part in (label, *cases)):
                module = label.replace("/", ".").removesuffix(".py")
                classname = ".".join(filter(None, [self._xml.prefix, module, *cases]))
                testcase = self._xml.node_reporter(report)
                testcase.add_attribute("classname", classname)
                testcase.add_attribute("name", check)

    def add_error(self, standing: Standing) -> None:
        """For a suite that is red though no row is. Only the report hears of it."""
        label = standing.sheet.rows.label
        text = "\n".join(standing.lines())
        report = pytest.TestReport(f"{label}::<gate>", (label, 0, ""), {}, "failed", text, "setup")
        self._xml.pytest_runtest_logreport(report)
