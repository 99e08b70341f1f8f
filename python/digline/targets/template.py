"""Templates: prompts and strings with `{name}` placeholders for a case's variables."""

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

from digline.core.records import is_missing
from digline.errors import RefusedError
from digline.textfile import BYTE_ORDER_MARK, on_disk, read_exactly

_REQUIRED = re.compile(r"\{([A-Za-z_][A-Za-z0-9_]*)\}")
_DOUBLE = r"\{\{(?P<double>[^{}\n]+)\}\}"
_SINGLE = r"\{(?P<single>[^{}\n]+)\}"

PLACEHOLDER = f"{_DOUBLE}|{_SINGLE}"
"""A placeholder if what the braces enclose is the name of a variable, and otherwise text."""

DOUBLE_PLACEHOLDER = _DOUBLE

# A filter, an attribute or a statement of Jinja, Handlebars or Mustache; a reference amid text.
_EXPRESSION = (
    r"""\{\{[^{}"'\n:]*?(?<!\w)NAME(?!\w)(?!\s*:)[^{}\n]*\}\}"""
    r"|\{%[^{}\n]*?(?<!\w)NAME(?!\w)[^{}\n]*%\}|\bvars\.NAME(?!\w)"
)
# Python's other ways to format. In a text that also has `{name}`, they are taken as examples.
_OTHER_SYNTAX = r"\{NAME[!:.\[][^{}\s]+\}|\$NAME(?!\w)|%\(NAME\)s"


def placeholders(text: str, pattern: str = PLACEHOLDER) -> set[str]:
    """Whatever braces enclose in the text, which may be the names of variables."""
    return {_name_in(found) for found in re.finditer(pattern, text)}


def fill(text: str, vars: Mapping[str, object], where: str, pattern: str = PLACEHOLDER) -> str:
    """The text with its placeholders filled, in one pass: a value is never read as a template."""

    def value_of(found: re.Match[str]) -> str:
        name = _name_in(found)
        return _spell(values[name], f"{where}: {name}") if name in values else found[0]

    values = {_normal(name): value for name, value in vars.items()}
    return re.sub(pattern, value_of, text)


def missing_from(case_vars: Iterable[str], needed: Collection[str]) -> list[str]:
    """The names in `needed` that a case's variables lack."""
    return sorted(set(needed) - variable_names(case_vars)) if needed else []


def variable_names(vars: Iterable[str]) -> set[str]:
    """The names as placeholders are matched with them."""
    return set(map(_normal, vars))


def unfillable(text: str, names: Collection[str], where: str) -> list[str]:
    """A sentence for each of these variables that the text names in a syntax that is not filled."""
    text, problems = _normal(text), []
    rest = re.sub(PLACEHOLDER, lambda found: " " if _name_in(found) in names else found[0], text)
    for name in sorted(name for name in names if name and name in rest):
        syntax = _EXPRESSION if name in placeholders(text) else f"{_EXPRESSION}|{_OTHER_SYNTAX}"
        if not name.isdecimal() and (
            found := re.search(syntax.replace("NAME", re.escape(name)), rest)
        ):
            problems.append(f"{found[0]} in {where} would be sent as written: use {{{name}}}")
    return problems


def _name_in(found: re.Match[str]) -> str:
    return _normal(found[found.lastgroup or 0])


def _normal(name: object) -> str:
    text = str(name).strip()
    if text.isascii():
        return text
    from unicodedata import normalize

    return normalize("NFC", text)


# In a prompt `{{name}}` is `{name}` between two braces, which stay, as in digline 0.34.0.
_IN_A_PROMPT = rf"(?!\{{{_REQUIRED.pattern}\}}){_DOUBLE}|{_SINGLE}"


class PromptTemplate:
    """A prompt with placeholders for a case's variables, read at once from a UTF-8 file.

    - `{name}`, of ASCII letters, digits and `_`, is filled, and every case needs that variable.
      `{{name}}` keeps its outer braces.
    - `{{ name }}`, `{ name }` and `{Best Answer}` are filled if any case has that variable, which
      every case then needs.
    - A variable in `{{ name | upper }}` or `{% if name %}`, or only as `{name!r}`, `$name` or
      `%(name)s`, is refused before the first call.
    - Other braces are text. There is no escape, and a value is never expanded again.

    A number or a bool becomes its `str`, None and NaN nothing, and a mapping or a sequence compact
    JSON with sorted keys. A value of any other type but `str` errors its case.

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
        self.variables: frozenset[str] = frozenset(_REQUIRED.findall(text))
        self._data = data

    @property
    def sha(self) -> str:
        """The SHA-256 of the file's bytes."""
        import hashlib

        return hashlib.sha256(self._data).hexdigest()

    def missing_for(self, vars: Mapping[str, object]) -> frozenset[str]:
        """The names of the form `{name}`, which every case needs, that `vars` lacks."""
        return frozenset(name for name in self.variables if name not in vars)

    def render(self, vars: Mapping[str, object], *, case_id: str = "") -> str:
        """The text with its placeholders filled."""
        where = f"{self.name}, case {case_id!r}" if case_id else self.name
        if missing := self.missing_for(vars):
            raise ValueError(f"{where}: no value for {', '.join(sorted(missing))}")
        return fill(self.text, vars, where, _IN_A_PROMPT)


def _spell(value: object, where: str) -> str:
    if isinstance(value, str):
        return value  # `str` would give a string enum's name in place of its text.
    if is_missing(value):
        return ""  # As an empty cell is. The model would take "None" or "nan" for a word.
    if isinstance(value, int | float):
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
