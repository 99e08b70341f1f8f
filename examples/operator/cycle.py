"""What the runs of a cycle amount to. Each run holds its `digline explain --json`."""

import json
import sys
from pathlib import Path
from typing import Any

from config import StoppingRule, Verdict

Record = dict[str, Any]

ESCALATING = ("drift", "structural", "system-error")


def verdict_of(runs: list[Record], rule: StoppingRule) -> Verdict | None:
    """The verdict on the runs so far, or None if it takes another run."""
    first, last = runs[0], runs[-1]
    if first["exit_code"] == 0:
        return "clean"
    if last["exit_code"] == 2:
        return "system-error"
    cases = {fact["case_id"] for fact in regressed([first]) if fact["scope"] == "case"}
    if len(cases) >= rule.structural_flip_cases:
        return "structural"
    if len(runs) > 1 and not regressed(runs) and not all(map(canary_moved, runs)):
        # A check that could not be judged this time has not been seen to recover.
        return "system-error" if unjudged(last) else "draw"
    return "drift" if len(runs) > rule.max_reruns else None


def regressed(runs: list[Record]) -> list[Record]:
    """The first run's facts about the checks that regressed in every one of the runs."""
    first, *others = [
        {
            (fact["case_id"], fact["assertion_id"], fact["assertion"]): fact
            for fact in run["explain"]["facts"]
            if fact["kind"] == "regressed" and not fact["denominator_moved"]
        }
        for run in runs
    ]
    return [fact for check, fact in first.items() if all(check in other for other in others)]


def pairs(facts: list[Record]) -> list[list[str]]:
    return [[fact["case_id"], fact["assertion"]] for fact in facts]


def canary_moved(run: Record) -> bool:
    return any(fact["kind"] == "canary" and fact["state"] for fact in run["explain"]["facts"])


def unjudged(run: Record) -> bool:
    """Whether any part of the run is no answer. An exit code of 1 would hide that."""
    return bool(run["explain"]["unjudged_causes"])


def read_record(path: Path) -> Record:
    try:
        record: Record = json.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        sys.exit(f"{path}: {error}. Run loop.py, then decide.py, then dossier.py")
    return record


def write_record(path: Path, record: Record) -> None:
    path.write_text(json.dumps(record, indent=2, sort_keys=True) + "\n", "utf-8")
