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


@pytest.fixture
def folder(tmp_path):
    """An empty project, in which the installed commands run."""
    return Folder(tmp_path)
