"""JSON output: UTF-8, with the characters that could mislead a reader spelt out."""

import json
from collections.abc import Callable, Mapping

from digline.core.records import Sink, visible_json

OUTPUT_VERSION = 3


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
