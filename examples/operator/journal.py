"""The decision journal: a line for each cycle, oldest first.

It is .digline/<tenant>/decisions/<suite file's stem>.jsonl, and `max_cycles` is counted from it. A
last line that was cut short is dropped, and any other bad line is an error. The workflow carries it
from job to job as an artifact, and passes --streak-unknown if that is lost.
"""

import json
import sys
from itertools import takewhile
from pathlib import Path

from cycle import Record

VERSION = 1


def journal_path(root: Path, tenant: str, suite_spec: str) -> Path:
    return root / ".digline" / tenant / "decisions" / f"{Path(suite_spec).stem}.jsonl"


def read_journal(path: Path) -> list[Record]:
    """Its entries. A last line that was cut short is left out; any other bad line is an error."""
    lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
    entries = []
    for number, line in enumerate(lines, 1):
        try:
            entry = json.loads(line)
        except ValueError:
            if not line.endswith(b"\n"):
                break
            entry = None
        if not isinstance(entry, dict) or entry.get("journal_version") != VERSION:
            sys.exit(f"{path}, line {number}: this is no decision. Fix the line, or remove it")
        entries.append(entry)
    return entries


def write_journal(path: Path, entries: list[Record]) -> None:
    """Replace the file in one step, so that a crash loses no entry."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    draft.write_text("".join(json.dumps(e, sort_keys=True) + "\n" for e in entries), "utf-8")
    draft.replace(path)


def streak(entries: list[Record], clause: str) -> int:
    """How many of the last cycles in a row the clause has held."""
    held = takewhile(lambda e: e["clause"] == clause and not e["escalate"], reversed(entries))
    return len(list(held))
