"""What every table of a TOML suite needs: its place in messages, its type, its paths."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from digline._tables import Kind, did_you_mean, quoted, type_words
from digline.errors import Refusal, RefusedError, UsageError
from digline.textfile import on_disk

Table = dict[str, Any]

RATIO = Kind('a number or a string such as "2/3"', int, float, str)


@contextmanager
def at(place: str) -> Iterator[None]:
    """Name `place` in whatever the block, or a constructor that it calls, rejects."""
    try:
        yield
    except (MemoryError, RecursionError) as error:
        raise UsageError(f"{place}: a value or a key is nested too deeply") from error
    except (Refusal, OSError, TypeError, ValueError) as error:
        raise UsageError(f"{place}: {error}") from error


def split_type(table: Table, types: Collection[str]) -> tuple[str, Table]:
    """The `type` of `table`, which is one of `types`, and its other keys."""
    keys = dict(table)
    name = keys.pop("type", None)
    if name in tuple(types):
        return name, keys
    if name is None:
        problem = "missing `type`."
    elif isinstance(name, str):
        problem = f"unknown type `{name}`. {did_you_mean(name, types)}".rstrip()
    else:
        problem = f"`type` must be a string, not {type_words(name)}."
    raise RefusedError(f"{problem} The types are {quoted(types)}")


def refuse_keys(table: Table, reasons: Mapping[str, str]) -> None:
    """Refuse a key that Python takes and TOML does not, with the reason."""
    for key, reason in reasons.items():
        if key in table:
            raise RefusedError(f"`{key}` cannot be set here: {reason}")


def is_json(value: object) -> bool:
    """Whether JSON can hold `value`: it has no dates or times, which TOML has."""
    if isinstance(value, dict):
        return all(map(is_json, value.values()))
    if isinstance(value, list):
        return all(map(is_json, value))
    return isinstance(value, str | int | float)


JSON_TABLE = Kind("a table, with any date or time in quotes", dict, items=is_json)


class Folder:
    """The folder of a TOML suite, whose paths start from it and stay inside `root`."""

    def __init__(self, suite_file: Path, root: Path | None) -> None:
        self._folder = suite_file.resolve().parent
        self._root = self._folder if root is None else Path(root).resolve()

    def path(self, key: str, written: str) -> Path:
        """The file that `key` names, with links resolved."""
        path = on_disk(self._folder / written).resolve()
        if not path.is_relative_to(self._root):
            raise RefusedError(
                f"`{key}` names {path}, which is outside {self._root}: move the file, or pass a "
                "--root that holds it"
            )
        return path
