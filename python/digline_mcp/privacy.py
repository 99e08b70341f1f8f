"""Error messages for an agent: without the text that may quote answers, reasons or variables."""

import os
import re
from pathlib import Path

from digline.core.exit_codes import NOT_A_VERDICT, refusal_text
from digline.errors import Part, Private, Refusal, parts_of
from digline.host.loader.user_code import place_of
from digline.text import visible

WITHHELD = "The details may quote private text, so a person must read them on the command line"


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
