"""The two output streams. Stdout carries a command's answer and nothing else.

A refusal leaves stdout empty. A closed pipe keeps the exit code, and a full disk on stdout makes it
64. Text is escaped for the terminal's encoding, while JSON and HTML are always UTF-8.
"""

import errno
import os
import sys
from collections.abc import Iterable
from itertools import islice
from typing import TextIO

import click

from digline.core.exit_codes import EXIT_OK, EXIT_UNJUDGED, EXIT_WORSE
from digline.text import is_plain, visible

VERDICT_COLOURS = {EXIT_OK: "green", EXIT_WORSE: "red", EXIT_UNJUDGED: "yellow"}

_STDOUT, _STDERR = 1, 2
_BUFFER_BYTES = 1 << 16
_BATCH_LINES = 256


class Console:
    """Writes lines with users' text made harmless, and bytes as they are."""

    def __init__(self) -> None:
        if sys.stderr is None:  # started with `2>&-`: the next file opened would take its place
            sys.stderr = open(os.devnull, "w", errors="backslashreplace")  # noqa: SIM115
        self._stdout: TextIO | None = sys.stdout
        self._descriptor = _STDOUT
        self._pending = bytearray()
        self._encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        self._colour = os.isatty(_STDOUT) and not os.environ.get("NO_COLOR")

    def take_stdout(self) -> None:
        """From here on, whatever a suite or its child processes print lands on stderr."""
        if self._stdout:
            self._stdout.flush()
        self._descriptor = os.dup(_STDOUT)
        os.dup2(_STDERR, _STDOUT)
        sys.stdout = sys.stderr

    def give_back(self) -> None:
        if self._descriptor != _STDOUT:
            os.dup2(self._descriptor, _STDOUT)
            os.close(self._descriptor)
            sys.stdout = self._stdout

    def out(self, line: str = "", *, colour: str | None = None, bold: bool = False) -> None:
        """One line. What the terminal's encoding lacks is escaped."""
        line = visible(line)
        if self._colour and (colour or bold):
            line = click.style(line, fg=colour, bold=bold)
        self.write(f"{line}{os.linesep}".encode(self._encoding, "backslashreplace"))

    def lines(self, lines: Iterable[str]) -> None:
        """As `out` for each, but quick enough for a million."""
        remaining = iter(lines)
        while batch := list(islice(remaining, _BATCH_LINES)):
            shown = batch if is_plain(" ".join(batch)) else map(visible, batch)
            self.write(os.linesep.join([*shown, ""]).encode(self._encoding, "backslashreplace"))

    def block(self, lines: Iterable[str], indent: str = "") -> None:
        """The lines after a blank one, if there are any."""
        for position, line in enumerate(lines):
            if position == 0:
                self.out()
            self.out(indent + line)

    def write(self, data: bytes) -> None:
        if len(data) >= _BUFFER_BYTES:
            self.flush()
            self._send(data)
            return
        self._pending += data
        if len(self._pending) >= _BUFFER_BYTES:
            self.flush()

    def flush(self) -> None:
        pending, self._pending = self._pending, bytearray()
        self._send(pending)

    def _send(self, data: bytes | bytearray) -> None:
        try:
            with open(self._descriptor, "wb", closefd=False) as stream:
                stream.write(data)
        except OSError as error:
            # The reader has what it wanted, as `head` does, and the verdict stands.
            if error.errno not in (errno.EPIPE, errno.EINVAL):  # the second is Windows's word
                raise

    def err(self, line: str) -> None:
        """One line on stderr. If nobody reads that any more, the command goes on without it."""
        try:
            print(visible(line), file=sys.stderr, flush=True)
        except OSError:
            with open(os.devnull, "wb") as nowhere:  # or Python's last flush would fail too
                os.dup2(nowhere.fileno(), _STDERR)

    def notes(self, notes: Iterable[str]) -> None:
        for note in filter(None, notes):
            self.err(f"note: {note}")
