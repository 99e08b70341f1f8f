"""Prompts with `{name}` slots for a case's variables."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from digline.errors import RefusedError
from digline.textfile import BYTE_ORDER_MARK, on_disk, read_exactly

_SLOT = re.compile(r"\{([A-Za-z_][A-Za-z0-9_]*)\}")


class PromptTemplate:
    """A UTF-8 prompt file, read now. Braces that do not enclose a name are ordinary text.

    A byte-order mark and CRLF line ends are dropped, so that every checkout sends the same prompt.
    """

    def __init__(self, path: str | Path) -> None:
        file = on_disk(Path(path)).resolve()
        saved = read_exactly(file, RefusedError)
        text = saved.removeprefix(BYTE_ORDER_MARK).replace("\r\n", "\n")
        self._hold(text, saved.encode(), str(path), file)

    @classmethod
    def from_text(cls, text: str, *, name: str = "<inline>") -> Self:
        """A template that is in no file."""
        template = cls.__new__(cls)
        template._hold(text, text.encode("utf-8", "backslashreplace"), name, None)
        return template

    def _hold(self, text: str, data: bytes, name: str, path: Path | None) -> None:
        self.text = text
        self.name = name
        self.path = path
        self.variables: frozenset[str] = frozenset(_SLOT.findall(text))
        self._data = data

    @property
    def sha(self) -> str:
        """The SHA-256 of the file's bytes."""
        import hashlib

        return hashlib.sha256(self._data).hexdigest()

    def missing_for(self, vars: Mapping[str, object]) -> frozenset[str]:
        """The slots that `vars` leaves empty."""
        return frozenset(name for name in self.variables if name not in vars)

    def render(self, vars: Mapping[str, object], *, case_id: str = "") -> str:
        """The text with every slot filled, in one pass: a value is never read as a template."""
        where = f"{self.name}, case {case_id!r}" if case_id else self.name
        if missing := self.missing_for(vars):
            raise ValueError(f"{where}: no value for {', '.join(sorted(missing))}")
        return _SLOT.sub(lambda slot: _spell(vars[slot[1]], f"{where}: {slot[1]}"), self.text)


def _spell(value: object, where: str) -> str:
    if isinstance(value, str):
        return value  # `str` would give a string enum's name in place of its text.
    if value is None or isinstance(value, int | float):
        return str(value)
    try:
        return json.dumps(
            value,
            sort_keys=True,
            ensure_ascii=False,
            separators=(",", ":"),
            default=plain_container,
        )
    except TypeError as error:
        raise ValueError(f"{where} cannot go in a prompt: {error}") from None


def plain_container(value: object) -> object:
    """For `json.dumps`: any mapping as a dict, any sequence as a list."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence) and not isinstance(value, bytes | bytearray):
        return list(value)
    raise TypeError(f"a {type(value).__name__} has no fixed spelling, so convert it to text")
