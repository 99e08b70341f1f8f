"""Listening on a socket until Ctrl-C."""

import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from digline.errors import UsageError
from digline.host.project import Project
from digline.viewer.app import Viewer
from digline.viewer.guards import Address, Session
from digline.viewer.visit import compile_templates


def serve(
    project: Project,
    host: str,
    port: int,
    *,
    target: str | None,
    allow_promote: bool,
    announce: Callable[[str], None],
) -> None:
    """`announce` is given the address to open, once connections are accepted."""
    with _listening(host, port) as listener, suppress(KeyboardInterrupt):
        address = Address(host, listener.getsockname()[1])
        session = Session(address) if allow_promote else None
        config = uvicorn.Config(
            Viewer(project, target, session).app(address),
            log_level="error",
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        compile_templates()
        announce(session.launch_url if session else address.url)
        uvicorn.Server(config).run(sockets=[listener])


def _listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise UsageError(
            f"cannot listen on --host {host} --port {port}: {error.strerror}. "
            "Name another, or pass --port 0 for any free port"
        ) from error
