"""JSON output is one object in UTF-8, which never holds a judge's reason or an answer.

Characters that could mislead a reader are spelt out in strings, as a backslash, `u` and their code:
U+007F to 009F, U+202A to 202E, U+FFF9 to FFFB and U+E0000 to E007F.

`output_version` is 3, as in digline 0.34.0, or 5 beside documents of schema 22 and above, as in
digline 1.x. A key that 1.x renamed is given under both names:

- `assertion` repeats the `name` of a verdict or a spread, the `check` of a shape, and the `rule` of
  a suite's delta.
- In `log`, `reported` repeats a sighting's `answered`, and `asked` a roll's `sent`.
- In `explain`, `reading` repeats `scope`. In MCP, `run_key` repeats its `key`.
- `sides` repeats the `runs` of `diff`, and `rows` those of `list`.
- `artifact_body` repeats the `artifacts` of a `disclosure`.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

from digline.core.records import SCHEMA, Sink, visible_json

OUTPUT_VERSION = 3
"""The `output_version` of the JSON output. Beside documents of digline 1.x it is 5 instead."""

RENAMED = {
    "verdict": ("name", "assertion"),
    "spread": ("name", "assertion"),
    "shape": ("check", "assertion"),
    "suite_delta": ("rule", "assertion"),
    "sighting": ("answered", "reported"),
    "roll": ("sent", "asked"),
    "mcp_explain": ("key", "run_key"),
    "explain": ("scope", "reading"),
    "diff": ("runs", "sides"),
    "list_runs": ("runs", "rows"),
    "disclosure": ("artifacts", "artifact_body"),
}
"""By kind of object, a key as digline 0.34.0 spells it and as 1.x does. The output has both."""


def both_spellings(kind: str, record: Mapping[str, Any]) -> dict[str, Any]:
    """An object of this `kind`, with its renamed key under the spelling that it lacked too."""
    old, new = RENAMED[kind]
    return {**record, **dict.fromkeys((old, new), record[old if old in record else new])}


def output_version(*schemas: int) -> int:
    """For output about documents of these schemas."""
    return 5 if max(schemas, default=SCHEMA) > SCHEMA else OUTPUT_VERSION


class Streamed:
    """A long array that the Rust core writes straight to the output, as a top-level value."""

    def __init__(self, write: Callable[[Sink], None]) -> None:
        self.write = write


def write_json(sink: Sink, payload: Mapping[str, object]) -> None:
    """One object with sorted keys and an indent of 2, then a newline."""
    for position, key in enumerate(sorted(payload)):
        sink(b",\n  " if position else b"{\n  ")
        sink(f'"{key}": '.encode())
        if isinstance(value := payload[key], Streamed):
            value.write(sink)
        else:
            text = json.dumps(value, sort_keys=True, indent=2, ensure_ascii=False)
            sink(visible_json(text).replace("\n", "\n  ").encode())
    sink(b"\n}\n")


def as_parsed(payload: Mapping[str, object]) -> dict[str, object]:
    """What a script that parses `write_json`'s output would get."""
    data = bytearray()
    write_json(data.extend, payload)
    parsed: dict[str, object] = json.loads(data)
    return parsed
