"""An error's message, less whatever might quote an answer, a reason or a case's variables."""

import os
import re
import traceback
from collections.abc import Iterator
from pathlib import Path

from digline.core.exit_codes import NOT_A_VERDICT, refusal_text
from digline.errors import DocumentRefusedError, Refusal, SchemaRefusedError
from digline.host.loader.user_code import OUR_PACKAGES, UserCodeError, place_of
from digline.store.errors import MisfiledRunError
from digline.text import visible

WITHHELD = "The details may quote private text, so a person must read them on the command line"

# The modules that refuse a case by quoting its fields.
_QUOTING = ("digline.run.case", "digline.run.casefile.csv")


def refusal_for_agent(error: Refusal | OSError, root: Path) -> str:
    """The refusal as the command line tells it, but only in words that digline wrote."""
    text = refusal_text(error)
    for link in _chain(error):
        stand_in = _stand_in(link)
        if stand_in is not None and (said := str(link)) and said in text:
            before, _, after = text.rpartition(said)
            # The later links went with it, and a short text of theirs might match anything.
            return _public(before + stand_in + after, root)
    return _public(text, root)


def failure_for_agent(error: BaseException, root: Path) -> str:
    """An exception that nobody anticipated: its type and its place."""
    return _public(f"{_type_and_place(error)}: {NOT_A_VERDICT}", root)


def _chain(error: BaseException) -> Iterator[BaseException]:
    """`error`, then each exception that led to it, whose text it may have taken over."""
    seen: set[int] = set()
    link: BaseException | None = error
    while link is not None and id(link) not in seen:
        seen.add(id(link))
        yield link
        link = link.__cause__ or link.__context__


def _stand_in(error: BaseException) -> str | None:
    """What is said in place of the exception's own text; None if that text may cross."""
    if isinstance(error, UserCodeError):
        return error.summary
    if not isinstance(error, Refusal):
        return _type_and_place(error) if place_of(error) else None
    if _may_hold_any_text(error):
        return f"{_type_and_place(error)}. {WITHHELD}"
    if isinstance(error, SchemaRefusedError | MisfiledRunError):
        return None
    if isinstance(error, DocumentRefusedError):  # the parser quotes the value that it rejects
        file = re.search(r"\.digline[\\/][\w.\\/-]+", str(error))
        return f"{file[0] if file else 'the run'} is not a valid document. {WITHHELD}"
    return None


def _may_hold_any_text(refusal: Refusal) -> bool:
    """It goes by where it was raised, since a suite can raise digline's exceptions too."""
    for frame, _ in list(traceback.walk_tb(refusal.__traceback__))[-1:]:
        module = str(frame.f_globals.get("__name__"))
        return module in _QUOTING or module.partition(".")[0] not in OUR_PACKAGES
    return False


def _type_and_place(error: BaseException) -> str:
    place = place_of(error)
    return type(error).__name__ + (f" at {place}" if place else "")


def _public(text: str, root: Path) -> str:
    return visible(_without_addresses(_from_root(text, root)))


def _without_addresses(text: str) -> str:
    """Configurations withhold an endpoint's address. An `HttpTarget` is named by its host."""
    text = re.sub(r"\b\w+://[^\s'\"]+", "<address>", text)
    if named := re.search(r"\((\S+?)(:\d+)?\) cannot run: ", text):
        text = re.sub(rf"(?<![\w.-]){re.escape(named[1])}(:\d+)?(?![\w-])", "<address>", text)
    return text


def _from_root(text: str, root: Path) -> str:
    """`text`, with each path inside the root made relative to it."""
    start = rf"(?<![\w./\\-]){re.escape(str(root))}"
    return re.sub(rf"{start}(?![\w./\\-])", ".", re.sub(start + re.escape(os.sep), "", text))
