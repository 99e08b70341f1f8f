"""The connections under `HttpTarget` and the SDKs: TLS, proxies and keep-alive."""

import base64
import select
import socket
import ssl
import threading

import pytest
import trustme

from digline.run import Case
from digline.targets import HttpTarget, retries
from targets.mock_apis import Handler, Server

CASE = Case("a")


def target(server, body=None):
    return HttpTarget(url=server.url, body=body or {}, output_path="a")


@pytest.fixture(autouse=True)
def _one_attempt(monkeypatch):
    monkeypatch.setattr(retries, "ATTEMPTS", 1)


@pytest.fixture
def tls(monkeypatch, tmp_path):
    """A server's context, whose certificate is trusted."""
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    return tls


@pytest.fixture
def secure(tls):
    with Server(tls) as server:
        server.answers(lambda request: {"a": request.json.get("q", "secure")})
        yield server


def test_a_long_request_and_its_reply_arrive_whole_over_tls(secure):
    text = "long " * 200_000
    assert target(secure, {"q": text})(CASE).output == text


def test_a_certificate_that_is_not_trusted_gets_no_request(secure, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(Exception, match="CERTIFICATE_VERIFY_FAILED"):
        target(secure)(CASE)
    assert not secure.posts


@pytest.mark.parametrize("no_proxy", ["", "127.0.0.1"])
def test_the_proxy_settings_apply(server, monkeypatch, no_proxy):
    with Server() as proxy:
        proxy.answers({"a": "proxy"})
        server.answers({"a": "direct"})
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        monkeypatch.setenv("NO_PROXY", no_proxy)
        assert target(server)(CASE).output == ("direct" if no_proxy else "proxy")


class Tunnel(Handler):
    def do_CONNECT(self):
        self.server.heads.append(self.received())
        host, port = self.path.split(":")
        with socket.create_connection((host, int(port))) as far:
            self.send_response(200)
            self.end_headers()
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_https_is_tunnelled_and_only_the_proxy_gets_its_password(secure, tls, monkeypatch, scheme):
    with Server(tls if scheme == "https" else None, Tunnel) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://me:p%40ss@{proxy.host}")
        system = target(secure)
        assert [system(CASE).output for _ in range(3)] == ["secure"] * 3
    [connect] = proxy.heads
    assert (
        connect.headers["Proxy-Authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"
    )
    assert "Proxy-Authorization" not in secure.posts[0].headers


def test_a_connection_that_the_server_closed_while_idle_costs_no_attempt():
    closed = threading.Event()

    class HangsUp(Handler):
        def do_POST(self):
            super().do_POST()
            self.connection.shutdown(socket.SHUT_RDWR)
            closed.set()

    with Server(handler=HangsUp) as server:
        server.answers({"a": "first"}, {"a": "second"})
        system = target(server)
        assert system(CASE).output == "first"
        assert closed.wait(10)
        assert system(CASE).output == "second"


def test_a_refusal_before_the_end_of_the_request_is_read():
    class Refuses(Handler):
        def do_POST(self):
            self.send_error(413)

    with Server(handler=Refuses) as server, pytest.raises(Exception, match="413"):
        target(server, {"q": "x" * 20_000_000})(CASE)


@pytest.mark.parametrize("size", [10, 20_000_000], ids=["reply", "request"])
def test_a_server_that_stalls_over_tls_is_timed_out(tls, size):
    released = threading.Event()

    class Stalls(Handler):
        def do_POST(self):
            released.wait(30)

    with Server(tls, Stalls) as server:
        system = HttpTarget(url=server.url, body={"q": "x" * size}, output_path="a", timeout=0.5)
        with pytest.raises(Exception, match="timed out"):
            system(CASE)
        released.set()
