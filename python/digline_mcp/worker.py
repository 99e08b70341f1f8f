"""The worker process of one tool call. It starts in the root, and reads its request from stdin."""

import gc
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from digline.core.exit_codes import refusal_text
from digline.errors import Refusal
from digline.host.loader.user_code import UserCodeError
from digline.host.project import completing_commands, open_project
from digline.text import visible
from digline_mcp import handlers
from digline_mcp.messages import ERROR, PROGRESS, RESULT, SPENDING, Request
from digline_mcp.paging import as_text

_Reply: TypeAlias = Callable[[bytes, bytes], None]


def main() -> None:
    request: Request = json.load(sys.stdin.buffer)
    root = Path.cwd()
    with open(os.dup(sys.stdout.fileno()), "wb") as server:
        # Whatever a suite or its child processes print lands on stderr.
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        sys.stdout = sys.stderr

        def reply(kind: bytes, text: bytes) -> None:
            server.writelines((kind, text, b"\n"))
            server.flush()

        try:
            reply(RESULT, _result(request, root, reply))
        except BaseException as error:  # a panic in Rust is no Exception
            reply(ERROR, json.dumps(_failure(error, root)).encode())
    gc.freeze()  # or the interpreter's last collection walks every case of the suite


def _result(request: Request, root: Path, reply: _Reply) -> bytes:
    tool, arguments = request["tool"], request["arguments"]
    if tool == "run":
        arguments["spending"] = lambda calls: reply(SPENDING, b"%d" % calls)
        arguments["progress"] = lambda done, total: reply(PROGRESS, b"[%d,%d]" % (done, total))
    try:
        project = open_project(
            request["suite"],
            root,
            tenant=request["tenant"],
            environment=request["environment"],
            to_run=tool == "run",
        )
        with completing_commands(project):
            return as_text(getattr(handlers, tool)(project, **arguments))
    except SystemExit as error:
        raise UserCodeError(f"`{tool}` was stopped", error) from error


def _failure(error: BaseException, root: Path) -> str:
    """The message for the agent. The whole one goes to the server's log."""
    from digline_mcp.privacy import failure_for_agent, refusal_for_agent

    if isinstance(error, Refusal | OSError):
        print(f"digline-mcp: {visible(refusal_text(error))}", file=sys.stderr)
        return refusal_for_agent(error, root)
    import traceback

    traceback.print_exception(error)
    return failure_for_agent(error, root)
