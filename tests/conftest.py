import os

import pytest
from hypothesis import HealthCheck, settings

from support.folder import Folder

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# These would change what the commands under test do.
for name in ("DIGLINE_SUITE", "NO_COLOR", "PYTEST_ADDOPTS", "CI"):
    os.environ.pop(name, None)


# Folders and files whose tests start many processes, or wait.
SLOW = {
    *("recorder", "action", "docs", "encodings", "examples", "faults", "mcp_server", "provenance"),
    *("pytest_plugin", "viewer", "test_billing.py", "test_damaged_stores.py", "test_dask.py"),
    *("test_in_a_browser.py", "test_init.py", "test_never_falsely_green.py", "test_options.py"),
    *("test_promote_cases.py", "test_resume.py", "test_retries.py", "test_size_limits.py"),
    *("test_stopped_runs.py", "test_try.py", "test_concurrency.py", "test_adaptive.py"),
    *(
        "test_against.py",
        "test_declared_suite.py",
        "test_schema_choice.py",
        "test_schema_stores.py",
    ),
}


def pytest_itemcollected(item):
    if not SLOW.isdisjoint(item.path.parts[-2:]):
        item.add_marker("slow")


@pytest.fixture
def folder(tmp_path):
    """An empty project, in which the installed commands run."""
    return Folder(tmp_path)
