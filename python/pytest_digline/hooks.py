"""The entry point, which every pytest session loads. It imports the rest only for a named suite."""

import pytest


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
    parser.addini("digline_suites", "Suites to compare, relative to this file.", type="paths")


def pytest_configure(config: pytest.Config) -> None:
    option = config.option
    if specs := option.digline_suite or [str(path) for path in config.getini("digline_suites")]:
        from pytest_digline.imports import import_plainly

        import_plainly(config)
        from pytest_digline.session import join

        join(config, specs)
    elif option.digline_key is not None:
        raise pytest.UsageError(
            "digline: --digline-key needs a suite: name one with --digline-suite, "
            "or under digline_suites in the ini file"
        )
