"""Cases in a JSON, JSON Lines or YAML file."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from digline._tables import RepeatedKeyError, is_string, json_decoder, type_words, unique_keys
from digline.errors import RefusedError, missing_extra
from digline.run.casefile.columns import ColumnMap, Columns

_AS_THEY_ARE = {
    "id": (str, int),
    "vars": (dict,),
    "expected": (str, dict),
    "context": (list,),
    "metadata": (dict,),
    "label": (str,),
    "group": (str,),
    "canary": (bool,),
}
_LISTS = ("cases", "tests", "goldens", "test_cases", "samples", "examples", "data", "rows", "items")
_KEYS_OF_A_CASE = ("id", "vars", "question", "input")
_GAP = re.compile(r"[\s,]*")
_DEEPEST = 120
_MOST_ALIASED = 1_000_000


class Entries:
    """The fields of each case in a file. `position` counts, in `unit`s, where the reader is."""

    unit = "line"
    column = "key"

    def __init__(self, path: Path, mapping: ColumnMap) -> None:
        self.path, self.mapping = path, mapping
        self.position = 0
        self.assertions: dict[str, None] = {}
        """The variables and fields that hold promptfoo's assertions."""

    def __iter__(self) -> Iterator[dict[str, Any]]:
        raise NotImplementedError

    def with_assertions(self, fields: dict[str, Any]) -> dict[str, Any]:
        from digline.run.casefile.promptfoo import add_assertions

        self.assertions |= dict.fromkeys(add_assertions(fields))
        return fields


class Records(Entries):
    """One object for each case."""

    def __init__(self, path: Path, mapping: ColumnMap, text: str) -> None:
        super().__init__(path, mapping)
        self.text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
        self._decoder = json_decoder(self._float)
        self._spelt: dict[int, tuple[float, str]] = {}
        self._columns: dict[tuple[str, ...], Columns] = {}
        self._promptfoo: dict[str, Any] = {}

    def objects(self) -> Iterator[Any]:
        raise NotImplementedError

    def __iter__(self) -> Iterator[dict[str, Any]]:
        is_unmapped = not (self.mapping.targets or self.mapping.id_from)
        for entry in self.objects():
            if is_unmapped and type(entry) is dict and not self._promptfoo and _is_ready(entry):
                yield entry
            elif type(entry) is not dict:
                raise RefusedError(
                    f'a case must be an object, as in {{"id": "a"}}, not {type_words(entry)}'
                )
            elif self._promptfoo or ("id" not in entry and type(entry.get("assert")) is list):
                from digline.run.casefile.promptfoo import expanded

                yield from map(self._fields, expanded(entry, self._promptfoo, self.path.parent))
            else:
                yield self._fields(entry)

    def _fields(self, entry: dict[str, Any]) -> dict[str, Any]:
        if self.mapping.targets and ("vars" in entry or "metadata" in entry):
            self._lift_mapped(entry)
        if (columns := self._columns.get(keys := tuple(entry))) is None:
            columns = self._columns[keys] = Columns(keys, self.mapping, cells=False)
        row = list(entry.values())
        if self._spelt and (index := columns.indexes.get("expected")) is not None:
            row[index] = self._spelt.get(id(row[index]), row[index : index + 1])[-1]
        fields = columns.read(row)
        return self.with_assertions(fields) if columns.has_assertions else fields

    def _lift_mapped(self, entry: dict[str, Any]) -> None:
        """Make keys of what `columns` names inside `vars` or `metadata`."""
        for group in ("vars", "metadata"):
            inner = entry.get(group)
            for name in list(inner) if isinstance(inner, dict) else ():
                if f"{group}.{name}".lower() in self.mapping.targets:
                    entry[f"{group}.{name}"] = entry[group][name]
                elif group == "vars" and name.lower() in self.mapping.targets and name not in entry:
                    entry[name] = entry[group].pop(name)

    def _float(self, text: str) -> float:
        """Keep the spelling of `2.50` and `1e3`, which as `expected` are text."""
        value = float(text)
        if text[-1] == "0" or "e" in text or "E" in text or text.startswith("0.0000"):
            self._spelt[id(value)] = value, text
        return value

    def _list_in(self, root: Any) -> list[Any]:
        """The cases of a file that is the one value `root`."""
        if isinstance(root, list):
            return root
        if isinstance(root, dict) and any(key in root for key in _KEYS_OF_A_CASE):
            return _data_frame(root) or [root]
        if isinstance(root, dict):
            if "tests" in root:
                from digline.run.casefile.promptfoo import tests_in

                self._promptfoo = root
                return tests_in(root)
            if len(lists := [root[key] for key in _LISTS if type(root.get(key)) is list]) == 1:
                return _data_frame(root) or list(lists[0])
            is_a_line = "\n" not in self.text.strip() and any(map(is_string, root.values()))
            if found := _data_frame(root) or [root] * is_a_line:
                return found
        raise RefusedError(
            "the file must be one array of cases, or have it under `cases`: "
            '[{"question": "Why?"}, {"question": "How?"}]'
        )


def _is_ready(entry: dict[str, Any]) -> bool:
    """Whether `entry` is the arguments of `Case` as it stands, which is the quick way."""
    for key, value in entry.items():
        if key not in _AS_THEY_ARE or type(value) not in _AS_THEY_ARE[key]:
            return False
    if "id" not in entry or ("label" in entry and entry["label"] not in ("positive", "negative")):
        return False
    if "context" in entry:
        if not all(map(is_string, entry["context"])):
            return False
        entry["context"] = tuple(entry["context"])
    return True


def _data_frame(root: dict[str, Any]) -> list[dict[str, Any]]:
    """The rows of what pandas' `to_json` writes by default, or with `orient="split"`."""
    if root.keys() - {"index"} == {"columns", "data"}:
        with suppress(TypeError):
            names = list(map(str, root["columns"]))
            return [unique_keys(list(zip(names, row, strict=True))) for row in root["data"]]
    if not all(type(cells) is dict and all(map(str.isdecimal, cells)) for cells in root.values()):
        return []
    rows = dict.fromkeys(row for cells in root.values() for row in cells)
    return [{name: cells.get(row) for name, cells in root.items()} for row in rows]


class Json(Records):
    """One array of objects, or else objects one after another: JSON Lines under this name."""

    def objects(self) -> Iterator[Any]:
        text = self.text
        start = len(text) - len(text.lstrip())
        if start == len(text):
            return
        try:
            try:
                root, end = self._decoder.raw_decode(text, start)
            except RepeatedKeyError:
                for _ in self._values(start + (text[start] == "[")):  # to find its line
                    pass
                raise
            if text[end:].strip():
                yield from self._values(start)
                return
        except json.JSONDecodeError as error:
            self.position = 0
            raise RefusedError(
                f"not JSON at line {error.lineno}, column {error.colno}: {error.msg}"
            ) from error
        self.unit = "entry"
        entries = self._list_in(root)
        for self.position, entry in enumerate(entries, 1):
            yield entry

    def _values(self, end: int) -> Iterator[Any]:
        text, counted, self.position = self.text, 0, 1
        while (gap := _GAP.match(text, end)) and (start := gap.end()) < len(text):
            self.position += text.count("\n", counted, start)
            value, end = self._decoder.raw_decode(text, counted := start)
            yield value


class JsonLines(Records):
    """One object a line, between any blank lines."""

    def objects(self) -> Iterator[Any]:
        decode = self._decoder.decode
        # Not `splitlines`, which also breaks at characters that a JSON string may hold.
        lines = self.text.split("\n")
        try:
            for self.position, line in enumerate(lines, 1):
                if line and not line.isspace():
                    yield decode(line)
        except json.JSONDecodeError as error:
            raise RefusedError(
                f"not JSON at column {error.colno}: {error.msg}. Each line must be one whole case"
            ) from error


class Yaml(Records):
    """A list of mappings, or one mapping a document.

    The values are built from the parser's events. PyYAML's loaders would turn `no` into false and
    `1.10` into 1.1, take the last of two equal keys, and crash the process on deep nesting.
    """

    def objects(self) -> Iterator[Any]:
        try:
            import yaml
        except ImportError:
            raise missing_extra(f"reading {self.path}", "yaml") from None
        self._lines: dict[int, int] = {}
        self._anchors: dict[str, Any] = {}
        self._aliased = 0
        events = yaml.parse(self.text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        starts = (event for event in events if isinstance(event, yaml.NodeEvent))
        try:
            documents = [self._value(start, events, 0) for start in starts]
        except yaml.MarkedYAMLError as error:
            self.position = error.problem_mark.line + 1 if error.problem_mark else 0
            raise RefusedError(f"not YAML: {error.problem}. Put such text in quotes") from error
        except yaml.YAMLError as error:
            raise RefusedError(f"not YAML: {str(error).splitlines()[0]}") from error
        self.position = 0
        documents = [document for document in documents if document is not None]
        for entry in self._list_in(documents[0]) if len(documents) == 1 else documents:
            self.position = self._lines.get(id(entry), 0)
            yield entry

    def _value(self, event: Any, events: Iterator[Any], depth: int) -> Any:
        kind = type(event).__name__
        line = self.position = event.start_mark.line + 1
        if depth > _DEEPEST:
            raise RecursionError
        value: Any
        if kind == "AliasEvent":
            if event.anchor not in self._anchors:
                raise RefusedError(f"the alias *{event.anchor} has no complete anchor above it")
            value = self._copy(self._anchors[event.anchor])
        elif event.tag and not re.fullmatch(r".*2002:(str|int|float|bool|null|map|seq)", event.tag):
            raise RefusedError(f"the tag {event.tag} is not read: put the value in quotes")
        elif kind == "ScalarEvent":
            is_text = event.style or (event.tag or "").endswith(":str")
            value = event.value if is_text else _plain_scalar(event.value)
        else:
            value = []
            while not type(inner := next(events)).__name__.endswith("EndEvent"):
                value.append(self._value(inner, events, depth + 1))
            if kind == "MappingStartEvent":
                self.position = line
                value = _mapping(value[::2], value[1::2])
        if event.anchor and kind != "AliasEvent":
            self._anchors[event.anchor] = value
        if depth < 3 and type(value) is dict:
            self._lines[id(value)] = line
        return value

    def _copy(self, value: Any) -> Any:
        self._aliased += 1 + (len(value) // 1000 if type(value) is str else 0)
        if self._aliased > _MOST_ALIASED + len(self.text):
            raise RefusedError(
                f"the aliases are over the limit of {_MOST_ALIASED:,} values: split the file"
            )
        if type(value) is dict:
            return {key: self._copy(item) for key, item in value.items()}
        return list(map(self._copy, value)) if type(value) is list else value


_SCALARS = {
    spelling: value
    for word, value in {"": None, "~": None, "null": None, "true": True, "false": False}.items()
    for spelling in (word, word.title(), word.upper())
} | dict.fromkeys((".nan", ".NaN", ".NAN"))


def _plain_scalar(text: str) -> object:
    """A number only if it would be written the same again, so `007` and `1.10` stay text."""
    if text in _SCALARS:
        return _SCALARS[text]
    if text[-1].isdigit():
        with suppress(ValueError):
            if str(number := float(text) if "." in text else int(text)) == text:
                return number
    return text


def _mapping(keys: list[Any], values: list[Any]) -> dict[str, Any]:
    if any(isinstance(key, dict | list) for key in keys):
        raise RefusedError("a key is a list or a mapping: put text that starts with { in quotes")
    names = [key if type(key) is str else json.dumps(key) for key in keys]
    mapping = unique_keys(list(zip(names, values, strict=True)))
    merged = mapping.pop("<<", [])
    for other in merged if type(merged) is list else [merged]:
        if type(other) is not dict:
            raise RefusedError("`<<` must name a mapping, or a list of them")
        mapping = other | mapping
    return mapping
