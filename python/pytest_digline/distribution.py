"""Under pytest-xdist: the controller gates once, and the workers only report its rows."""

import json
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from pytest_digline.loop import ShortWay, is_unobserved
from pytest_digline.nodes import Failure, collect_rows
from pytest_digline.sheet import Rows

if TYPE_CHECKING:
    from pytest_digline.session import Gate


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
            config.pluginmanager.register(ShortWay())

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        for rows in self._rows:
            items += collect_rows(session, rows)
        return (yield)
