import pytest

from mcp_server.client import serving
from support.folder import Folder


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    """The shared server's root. Tests keep apart in it by their suites' files and tenants."""
    return Folder(tmp_path_factory.mktemp("root").resolve())


@pytest.fixture(scope="session")
def agent(root):
    with serving(root.path) as connected:
        yield connected
