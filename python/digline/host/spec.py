"""The grammar of `--suite` and `--target`: `file.py[:name]`, `module[:name]` or `file.toml`."""

from pathlib import Path

from digline.errors import UsageError
from digline.textfile import on_disk


class Spec:
    """Where a suite or a target is. Parsing reads and executes nothing.

    `source` is the file or module as it was written, and `path` that file, or None for a module.
    """

    def __init__(self, text: str, default_attribute: str = "suite") -> None:
        source, colon, attribute = text.rpartition(":")
        named = bool(colon) and attribute.isidentifier()
        self.source = source if named else text
        self.attribute = attribute if named else default_attribute
        self.is_toml = self.source.lower().endswith(".toml")
        if self.is_toml and named:
            raise UsageError(f"a TOML suite takes no attribute: write {source}, not {text}")
        is_file = self.is_toml or self.source.lower().endswith(".py") or "/" in text
        self.path = on_disk(Path(self.source)) if is_file or "\\" in text else None
