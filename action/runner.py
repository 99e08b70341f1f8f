"""How a step talks to the Actions runner. This is used before anything is installed."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Literal
from uuid import uuid4

EXIT_OWN_FAILURE = 255
"""No code of digline's, so that a failure of the Action is not read as a verdict."""

COMMAND_FILES = frozenset(
    {"GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY"}
)


def set_outputs(outputs: Mapping[str, str]) -> None:
    """No value can end early and set another output, since none can hold the delimiter."""
    end = uuid4().hex
    _append("GITHUB_OUTPUT", "".join(f"{n}<<{end}\n{v}\n{end}\n" for n, v in outputs.items()))


def add_summary(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", markdown)


def annotate(level: Literal["warning", "error"], message: str) -> None:
    escaped = message.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    log(f"::{level} title=digline::{escaped}\n")


def log(text: str) -> None:
    sys.stdout.buffer.write(text.encode("utf-8", "backslashreplace"))
    sys.stdout.buffer.flush()


@contextmanager
def commands_stopped() -> Iterator[None]:
    """Within the block, the runner takes whatever reaches stdout for plain text."""
    token = uuid4().hex
    log(f"::stop-commands::{token}\n")
    try:
        yield
    finally:
        log(f"\n::{token}::\n")


def _append(variable: str, text: str) -> None:
    with open(os.environ[variable], "ab") as file:
        file.write(text.encode("utf-8", "backslashreplace"))
