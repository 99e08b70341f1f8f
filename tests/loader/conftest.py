import pytest

from digline.host.loader.imports import forget_files


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file into an empty working directory; what is loaded from there is undone after."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    yield write
    forget_files()
