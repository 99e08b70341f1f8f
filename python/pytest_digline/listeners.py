"""Which plugins listen to a hook, and so whether rows may take a short cut past it."""

from collections.abc import Iterable
from typing import Any

import pytest

_STEPS = "protocol", "logstart", "setup", "call", "teardown", "makereport", "logreport", "logfinish"
OURS_AND_PYTESTS = {"pytest_digline", "_pytest"}
# The packages whose per-item hooks have nothing to do for a row, and that need no more than one
# report of it. Any other listener, a conftest.py included, gets the ordinary protocol.
_INDIFFERENT = OURS_AND_PYTESTS | {
    "__channelexec__",  # pytest-xdist, in a worker
    "_hypothesis_pytestplugin",
    "anyio",
    "langsmith",  # installed with LangChain; it acts only on tests with its marker
    "pytest_asyncio",
    "pytest_cov",
    "pytest_randomly",
    "pytest_rerunfailures",
    "pytest_timeout",
    "xdist",
}


def is_unobserved(hooks: Any, config: pytest.Config) -> bool:
    """Whether nothing among `hooks`, and no option, looks at the phases of an item."""
    style = config.pluginmanager.has_plugin("terminal") and config.getini("console_output_style")
    if config.getoption("setupshow", False) or style == "times":
        return False
    return all(_has_indifferent_listeners(getattr(hooks, f"pytest_runtest_{s}")) for s in _STEPS)


def is_first_after_sorting(config: pytest.Config, listener: object) -> bool:
    """Whether nothing but pytest's sorting by fixtures changes the items before `listener` does."""
    hook, sorter = (
        config.hook.pytest_collection_modifyitems,
        config.pluginmanager.get_plugin("funcmanage"),
    )
    plain = [
        each for each in reversed(hook.get_hookimpls()) if not (each.wrapper or each.hookwrapper)
    ]
    first = next(each for each in plain if each.plugin is not sorter)
    return first.function == listener and _has_indifferent_listeners(hook)


def _has_indifferent_listeners(hook: Any) -> bool:
    return packages_of(hook.get_hookimpls()) <= _INDIFFERENT


def has_only_pytests_listeners(*hooks: Any) -> bool:
    return all(packages_of(hook.get_hookimpls()) <= OURS_AND_PYTESTS for hook in hooks)


def packages_of(listeners: Iterable[Any]) -> set[str]:
    return {str(listener.function.__module__).partition(".")[0] for listener in listeners}
