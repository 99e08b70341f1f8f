"""The process of one tool call, and what it tells the agent of an error."""

import gc
import json
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from digline.core.exit_codes import NOT_A_VERDICT, refusal_text
from digline.errors import Part, Private, Refusal, parts_of
from digline.host.loader.user_code import UserCodeError, place_of
from digline.host.project import completing_commands, open_project
from digline.text import visible
from digline_mcp import handlers
from digline_mcp.messages import ERROR, PROGRESS, RESULT, SPENDING, WITHHELD, Request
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
    if spends := "budget" in arguments:
        arguments["spending"] = handlers.Spending(
            arguments.pop("acknowledged"),
            arguments.pop("budget"),
            lambda calls: reply(SPENDING, b"%d" % calls),
            lambda *figures: reply(PROGRESS, b"[%d,%d,%d]" % figures),
        )
    try:
        project = open_project(
            request["suite"],
            root,
            tenant=request["tenant"],
            environment=request["environment"],
            to_run=spends,
        )
        with completing_commands(project):
            return as_text(getattr(handlers, tool)(project, **arguments))
    except SystemExit as error:
        raise UserCodeError(f"`{tool.removesuffix('_cases')}` was stopped", error) from error


def _failure(error: BaseException, root: Path) -> str:
    """The message for the agent. The whole one goes to the server's log."""
    if isinstance(error, Refusal | OSError):
        print(f"digline-mcp: {visible(refusal_text(error))}", file=sys.stderr)
        return refusal_for_agent(error, root)
    import traceback

    traceback.print_exception(error)
    return failure_for_agent(error, root)


def refusal_for_agent(error: Refusal | OSError, root: Path) -> str:
    """The refusal as the command line gives it, with a stand-in for each `Private` part."""
    kind, place = type(error).__name__, place_of(error)
    if isinstance(error, OSError) and not isinstance(error, Refusal):
        # Past a line of the user's, it may hold any text. Otherwise the system or the store spoke.
        return _public(f"{kind} at {place}. {WITHHELD}" if place else f"{kind}: {error}", root)
    public = error.edited(_stand_in)
    place, public.place = error.place or place, ""
    text = f"{kind} at {place}: {public}" if place else refusal_text(public)
    withheld = any(isinstance(part, Private) for part in parts_of(error))
    return _public(f"{text}. {WITHHELD}" if withheld else text, root)


def failure_for_agent(error: BaseException, root: Path) -> str:
    """An exception that nobody anticipated: its type and its place."""
    at = f" at {place}" if (place := place_of(error)) else ""
    return _public(f"{type(error).__name__}{at}: {NOT_A_VERDICT}", root)


def _stand_in(part: Part) -> Part:
    return part.instead if isinstance(part, Private) else part


def _public(text: str, root: Path) -> str:
    return visible(_from_root(text, root))


def _from_root(text: str, root: Path) -> str:
    """`text`, with each path inside the root made relative to it."""
    start = rf"(?<![\w./\\-]){re.escape(str(root))}"
    return re.sub(rf"{start}(?![\w./\\-])", ".", re.sub(start + re.escape(os.sep), "", text))
