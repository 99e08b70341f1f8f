"""From a row's columns or an object's keys to a case's fields: the mapping, types and ids."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

from digline._tables import (
    BOOLEAN,
    NUMBER,
    STRING,
    Kind,
    RepeatedKeyError,
    check_keys,
    did_you_mean,
    is_string,
    json_decoder,
    quoted,
)
from digline.core.identity import digest
from digline.errors import RefusedError
from digline.run.case import GENERATED_PREFIX, Calibration, ReviewedAnswer, as_boolean

GENERATED_ID = GENERATED_PREFIX + "[0-9a-f]{16}"

_OBJECT = Kind("an object", dict)
_KINDS = {
    "id": Kind("a string", str, int, float),
    "vars": _OBJECT,
    "expected": Kind("a string, a number or an object", str, dict),
    "context": Kind("an array of strings", list, items=is_string),
    "metadata": _OBJECT,
    "suspended": Kind("the reason, as a string", str),
    "label": STRING,
    "group": STRING,
    "canary": BOOLEAN,
    "calibration": Kind("an object with `output`, `check`, `low` and `high`", dict),
    "reviewed_answer": Kind("an object with `output`, `check`, `good` and `input`", dict),
}
FIELDS = _KINDS.keys()
_CALIBRATION_KEYS = {
    "output": Kind("a string or an object", str, dict),
    "check": STRING,
    "low": NUMBER,
    "high": NUMBER,
    "input": Kind("a string", str, type(None)),
}
_REVIEWED_KEYS = {
    "output": _CALIBRATION_KEYS["output"],
    "check": STRING,
    "good": BOOLEAN,
    "input": STRING,
    "steps": Kind("an array of objects", list, type(None), items=lambda one: type(one) is dict),
}
# One edit away from a field's name, and yet no slip of the finger.
_WORDS = (
    r"conte[ns]t|context[eo]|kontext|groupe|[bcejmw]ars|van?s|vals|var[ay]?|lapel|libel"
    r"|[a-z_]id|id[ex]|ind|(?!di)..?"
)
_BOOLEANS = {"TRUE": "true", "True": "true", "FALSE": "false", "False": "false"}


class Variables(dict[str, object]):
    """A row's variables, which answer to their names in any letter case."""

    __slots__ = ("written_as_none",)
    written_as_none: list[str]
    """Set only if there are any: those whose cell said `None`, and was read as empty."""

    def __missing__(self, name: str) -> object:
        for key, value in self.items():
            if key.lower() == str(name).lower():
                return value
        raise KeyError(name)

    def __contains__(self, name: object) -> bool:
        return str(name).lower() in map(str.lower, self)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401


class ColumnMap:
    """A suite's `columns` and `id_from` for one file, and what was met of them while reading it."""

    def __init__(self, columns: object = None, id_from: object = None, toml: bool = False) -> None:
        self._toml = toml
        self.targets: dict[str, list[str]] = {}
        """For a column's name in lower case, the fields, `vars.x` or `metadata.x` that it fills."""
        for target, column in _pairs({} if columns is None else columns):
            self.targets.setdefault(column.strip().lower(), []).append(_target(target))
        names = [id_from] if isinstance(id_from, str) else id_from
        if names is not None and not (
            isinstance(names, Collection) and names and all(map(is_string, names))
        ):
            raise RefusedError('`id_from` must be a list of columns, as in ["question"]')
        self.id_from = {name.strip().lower() for name in names or ()}
        self._unseen = {*self.targets, *self.id_from}
        self._mapped = {target for targets in self.targets.values() for target in targets}
        if self.id_from:
            if "id" in self._mapped:
                raise RefusedError("`columns` maps `id`, and `id_from` generates it: keep one")
            self._mapped.add("id")
        self.id_from |= {
            target.removeprefix("vars.").lower()
            for name in self.id_from
            for target in self.targets.get(name, ())
        }
        self.written: dict[str, str] = {}
        """For a field or a variable in lower case, its column as the file spells it."""
        self._columns: dict[str, None] = {}

    def targets_of(self, column: str, name: str, names: Collection[str], cells: bool) -> list[str]:
        """What `column` fills. `name` is its name as a variable, and `names` are all the row's."""
        lower = column.lower()
        if lower in self.targets:
            targets = self.targets[lower]
        elif lower in FIELDS and lower not in self._mapped:
            targets = [lower]
        elif lower.startswith("__metadata:"):  # promptfoo's
            targets = [f"metadata.{column.partition(':')[2]}"]
        else:
            field = _misspelt_field(lower, cells)
            if field and field not in names and field not in self._mapped:
                raise RefusedError(
                    f"unknown {'column' if cells else 'key'} `{column}`. Did you mean `{field}`? "
                    f"Rename it, or map it: {self.example(field, column)}. To read it as a "
                    f"variable, {self.example(f'vars.{column}', column)}"
                )
            targets = [f"vars.{name}"]
        filled = [target.removeprefix("vars.").lower() for target in targets]
        self.written |= dict.fromkeys(filled, column)
        self._columns[column] = None
        self._unseen -= {lower, *self.id_from.intersection(filled)}
        return targets

    def example(self, target: str, column: str) -> str:
        """The mapping of `column` to `target`, as the suite would write it."""
        key, value = (json.dumps(text, ensure_ascii=False) for text in (target, column))
        if self._toml:
            return f"columns = {{ {target if target in FIELDS else key} = {value} }}"
        return f"columns={{{key}: {value}}}"

    def refuse_unseen(self) -> None:
        """Refuse a column that the suite names and no row so far has."""
        if self._unseen:
            name = min(self._unseen)
            argument = "columns" if name in self.targets else "id_from"
            hint = did_you_mean(name, self._columns) or f"It has {quoted(self._columns)}"
            raise RefusedError(f"`{argument}` names `{name}`, which the file lacks. {hint}")

    def generated_id(self, fields: dict[str, Any]) -> str:
        """A digest of the non-empty variables. It is in users' baselines, so it may never move."""
        values: Iterable[tuple[str, Any]] = fields["vars"].items()
        if self.id_from:
            values = [
                pair for pair in (*values, *fields.items()) if pair[0].lower() in self.id_from
            ]
            self._unseen.difference_update(name.lower() for name, _ in values)
        if fixed := fields.get("calibration") or fields.get("reviewed_answer"):
            values = [*values, ("", [fixed.check, fixed.input, fixed.output])]
        parts = []
        for name, value in values:
            if type(value) is not str:
                empty = value is None or value in ([], {}, ())
                value = "" if empty else json.dumps(value, ensure_ascii=False, sort_keys=True)
            # pandas writes a column of whole numbers so, once it has an empty cell.
            if value.endswith(".0") and value[:-2].removeprefix("-").isdecimal():
                value = value[:-2]
            if value and not value.isspace():
                parts.append(f"{name.lower()}\x1f{_BOOLEANS.get(value, value)}")
        parts.sort()
        return GENERATED_PREFIX + digest("\x1e".join(parts).replace("\r\n", "\n"))


def _pairs(columns: object) -> Iterator[tuple[str, str]]:
    shape = '`columns` must give each field the name of a column, as "expected" to "Best Answer"'
    if not isinstance(columns, Mapping):
        raise RefusedError(shape)
    for target, column in columns.items():
        if target in ("vars", "metadata") and isinstance(column, Mapping):  # TOML's dotted keys
            yield from _pairs({f"{target}.{name}": value for name, value in column.items()})
        elif isinstance(target, str) and isinstance(column, str) and target and column.strip():
            yield target, column
        else:
            raise RefusedError(shape)


def _target(name: str) -> str:
    if name in FIELDS or name.startswith(("vars.", "metadata.")):
        return name
    raise RefusedError(
        f"`columns` has the key `{name}`, which is no field. {did_you_mean(name, FIELDS)}".rstrip()
        + f" Its keys are {quoted(FIELDS)}, `vars.NAME` and `metadata.NAME`; its values are columns"
    )


def _misspelt_field(name: str, cells: bool) -> str | None:
    """The field from which `name` is a letter or a swap away."""
    if re.fullmatch(_WORDS, name):
        return None
    for field in FIELDS:
        same = next(n for n in count() if name[n : n + 1] != field[n : n + 1] or n > len(name))
        a, b = name[same:], field[same:]
        if cells and not b and (a == "s" or a.isdecimal()):  # `labels`, `context2`
            return None
        if a[1:] in (b, b[1:]) or a == b[1:] or a == b[1::-1] + b[2:]:
            return field
    return None


class Columns:
    """How to read rows with these `names`. `cells` are all text; else they are JSON's values."""

    def __init__(self, names: Sequence[str], mapping: ColumnMap, *, cells: bool) -> None:
        self._mapping, self._cells = mapping, cells
        self._fields: list[tuple[str, int, Callable[[Any], object], str]] = []
        self._variables: list[tuple[str, int]] = []
        self._metadata: list[tuple[str, int]] = []
        self.indexes: dict[str, int] = {}
        """Where in a row each field is."""
        lower = {name.strip().lower() for name in names}
        filled_by: dict[str, str] = {}
        for index, column in enumerate(map(str.strip, names)):
            if not column or is_pandas_index(column):
                continue
            name = column.lower() if cells and not re.search("[a-z][A-Z]", column) else column
            for target in mapping.targets_of(column, name, lower, cells):
                if filled_by.setdefault(target, column) is not column:
                    raise RefusedError(
                        f"`{filled_by[target]}` and `{column}` both give `{target}`: rename or "
                        "remove one"
                    )
                group, _, name = target.partition(".")
                if name:
                    (self._variables if group == "vars" else self._metadata).append((name, index))
                else:
                    self.indexes[target] = index
                    self._fields.append((target, index, _converter(target, cells, lower), column))
        # A plain dict is quicker to digest, and JSON's keys are most often in lower case.
        plain = not cells and all(name == name.lower() for name, _ in self._variables)
        self._new_variables: Callable[[], dict[str, object]] = dict if plain else Variables
        self._needs_id = cells and "id" in self.indexes
        self.has_assertions = any(re.fullmatch(r"assert|__expected\d*", name) for name in lower)

    def read(self, row: Sequence[Any]) -> dict[str, Any]:
        """The fields of the case in `row`. An empty value leaves its field unset."""
        variables, cells = self._new_variables(), self._cells
        for name, index in self._variables:
            variables[name] = row[index]
        fields: dict[str, Any] = {}
        for name, index, convert, column in self._fields:
            value = row[index]
            if (
                (value and not value.isspace())
                if cells or type(value) is str
                else value is not None
            ):
                try:
                    fields[name] = convert(value)
                except ValueError as error:
                    raise self._refusal(name, column, error) from error
        fields["vars"] = _merged(variables, fields["vars"]) if "vars" in fields else variables
        if self._metadata:
            named = {name: row[index] for name, index in self._metadata}
            fields["metadata"] = fields.get("metadata", {}) | named
        if "id" not in fields:
            fields["id"] = "" if self._needs_id else self._mapping.generated_id(fields)
        return fields

    def variables_at(self, indexes: Collection[int]) -> list[str]:
        """The names, in lower case, of the variables in these places of a row."""
        return [name.lower() for name, index in self._variables if index in indexes]

    def _refusal(self, field: str, column: str, error: ValueError) -> RefusedError:
        fault = f"{'column' if self._cells else 'key'} `{column}`: {error}"
        if str(error).startswith(f"`{field}` must"):
            fault = str(error).replace(field, column, 1)
        if column.lower() != field or isinstance(error, RepeatedKeyError):
            return RefusedError(fault)
        ways = f"{self._mapping.example(f'vars.{column}', column)} reads it as a variable"
        if field == "label":
            ways = f"{self._mapping.example('expected', column)} reads it as the answer, and {ways}"
        return RefusedError(f"{fault}. If it is not a case's `{field}`, map it: {ways}")


def is_pandas_index(column: str) -> bool:
    """Whether pandas gave `column` its name, for an index that had none."""
    return bool(re.fullmatch(r"Unnamed: 0(\.\d+)*|__index_level_0__", column, re.IGNORECASE))


def _merged(from_columns: dict[str, object], nested: dict[str, object]) -> dict[str, object]:
    for name in nested:
        if name in from_columns:
            raise RefusedError(f"the variable `{name}` is both a column and in `vars`: keep one")
    return type(from_columns)(from_columns | nested)


def _converter(field: str, cells: bool, names: Collection[str]) -> Callable[[Any], object]:
    is_golden = {"input", "actual_output"} <= {*names} or {"scenario", "turns"} <= {*names}
    if field == "context" and is_golden and "id" not in names:
        # DeepEval joins a golden's passages with `|`, in CSV and JSON Lines.
        return lambda value: _value(field, value.split("|") if is_string(value) else value)
    return _FROM_CELL[field] if cells else lambda value: _value(field, value)


def _value(field: str, value: Any) -> object:
    """A field from JSON's `value`."""
    if field == "expected" and type(value) is list and len(value) == 1 and is_string(value[0]):
        value = value[0]
    elif field in ("expected", "group", "label") and type(value) in (int, float, bool):
        value = json.dumps(value)
    elif field == "context" and type(value) is str:
        value = [value]
    elif field == "suspended" and value in (False, 0):
        return None
    check_keys({field: value}, _KINDS)
    return _FROM_JSON[field](value) if field in _FROM_JSON else value


def _label(text: str) -> str:
    if (label := text.strip().lower()) not in ("positive", "negative"):
        raise RefusedError(f"write positive or negative, not {text!r}")
    return label


def _boolean(cell: str) -> bool:
    if (value := as_boolean(cell)) is None:
        raise RefusedError(f"write true or false, not {cell!r}")
    return value


def _object(cell: str) -> dict[str, Any]:
    value = _json(cell)
    if not isinstance(value, dict):
        raise RefusedError('the cell must be a JSON object, as in {"key": "value"}')
    return value


def _passages(cell: str) -> tuple[str, ...]:
    value = _json(cell) if cell.lstrip().startswith("[") else None
    if not isinstance(value, list) or not all(is_string(item) or item is None for item in value):
        return (cell,)
    return tuple(item for item in value if item is not None)


def _json(cell: str) -> object:
    try:
        return _DECODER.decode(cell)
    except json.JSONDecodeError:
        return None


def _calibration(table: dict[str, Any]) -> Calibration:
    # YAML's `0.10` is kept as text, lest a version lose its zero.
    band = [key for key in ("low", "high") if re.fullmatch(r"0?\.\d+", str(table.get(key)))]
    table = table | {key: float(table[key]) for key in band}
    check_keys(table, _CALIBRATION_KEYS, ("output", "check", "low", "high"))
    return Calibration(**table)


def _reviewed_answer(table: dict[str, Any]) -> ReviewedAnswer:
    check_keys(table, _REVIEWED_KEYS, ("output", "check", "good", "input"))
    if table.get("steps") is not None:
        from digline.core.result import RecordedStep

        table = table | {"steps": [RecordedStep.from_record(step) for step in table["steps"]]}
    return ReviewedAnswer(**table)


_DECODER = json_decoder()
_FROM_JSON: dict[str, Callable[[Any], object]] = {
    "context": tuple,
    "label": _label,
    "calibration": _calibration,
    "reviewed_answer": _reviewed_answer,
}
_FROM_CELL: dict[str, Callable[[str], object]] = {
    "id": str.strip,
    "vars": _object,
    "expected": str,
    "context": _passages,
    "metadata": _object,
    "suspended": str.strip,
    "label": _label,
    "group": str.strip,
    "canary": _boolean,
    "calibration": lambda cell: _calibration(_object(cell)),
    "reviewed_answer": lambda cell: _reviewed_answer(_object(cell)),
}
