import pytest

from support.repository import Repository


@pytest.fixture
def new(tmp_path):
    """A repository that has never been run."""
    return Repository.create(tmp_path / "project")


@pytest.fixture
def repo(new):
    """A repository with a committed baseline, whose run is the latest."""
    return new.approved()
