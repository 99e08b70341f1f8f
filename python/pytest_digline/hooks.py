"""The entry point, which every pytest session loads. It imports the rest only for a named suite.

pytest rewrites every package of a distribution that holds a plugin. Wherever it cannot cache the
result, as in a read-only environment, that takes longer than a thousand rows do.
"""

import sys
from argparse import Namespace
from collections.abc import Generator, Sequence
from importlib.machinery import ModuleSpec, PathFinder

import pytest

from pytest_digline import MARKER


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("digline", "digline, the regression gate for LLM applications")
    group.addoption(
        "--digline-suite",
        action="append",
        default=[],
        metavar="SPEC",
        help="Compare this suite's latest run with its baseline, a row for each check: "
        "file.py[:name], package.module[:name] or file.toml. Repeats; replaces digline_suites.",
    )
    group.addoption(
        "--digline-root", metavar="DIR", help="The folder that holds .digline/ (default: rootdir)."
    )
    group.addoption(
        "--digline-key", metavar="KEY", help="Compare this run of a single suite, not the latest."
    )
    group.addoption(
        "--digline-run",
        action="store_true",
        help="First run each suite, as `digline run` does. This calls its target and its judges.",
    )
    group.addoption(
        "--digline-try",
        action="store_true",
        help="Ask only the selected rows' cases, as `digline try` does. This calls the target and "
        "the judges, and is not the gate.",
    )
    group.addoption(
        "--digline-for-baseline",
        action="store_true",
        help="Make the run or the trial take 5 samples a case, for a baseline.",
    )
    group.addoption(
        "--digline-fail-fast",
        action="store_true",
        help="Make --digline-run stop asking once the gate is red.",
    )
    parser.addini("digline_suites", "Suites to compare, relative to this file.", type="paths")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    """A conftest.py may import the application, which may then read its prompt."""
    option = early_config.known_args_namespace
    if (option.digline_run or option.digline_try) and (specs := _specs(early_config, option)):
        import_plainly(early_config)
        from pytest_digline.gate import record_imports

        record_imports(early_config, option, specs)
    return (yield)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{MARKER}: a row of a digline suite.")
    option = config.option
    if specs := _specs(config, option):
        import_plainly(config)
        from pytest_digline.session import join

        join(config, specs)
    elif option.digline_key is not None or option.digline_try:
        flag = "--digline-try" if option.digline_try else "--digline-key"
        raise pytest.UsageError(
            f"digline: {flag} needs a suite: name one with --digline-suite, "
            "or under digline_suites in the ini file"
        )


def _specs(config: pytest.Config, option: Namespace) -> list[str]:
    return option.digline_suite or [str(path) for path in config.getini("digline_suites")]


class _PlainFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        ours = name.partition(".")[0] in ("digline", "pytest_digline")
        return PathFinder.find_spec(name, path) if ours else None


def import_plainly(config: pytest.Config) -> None:
    """Until the session ends."""
    finder = _PlainFinder()
    sys.meta_path.insert(0, finder)
    config.add_cleanup(lambda: sys.meta_path.remove(finder))
