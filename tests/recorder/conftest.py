import pytest

from recorder.mock_agent import answer, stop_tracing
from targets.conftest import _only_the_mock, server  # noqa: F401
from targets.mock_apis import Handler


@pytest.fixture(autouse=True)
def _an_agent_behind_every_api(server, monkeypatch):  # noqa: F811
    server.answers(answer)
    stop_tracing(monkeypatch)
    # So that a client which a test does not close holds no connection.
    monkeypatch.setattr(Handler, "protocol_version", "HTTP/1.0")
