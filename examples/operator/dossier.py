"""Write the alert: the facts, then what the loop did, then a model's judgment if there is one."""

import argparse
import re
from pathlib import Path

from cycle import Record, read_record, regressed

from digline.text import visible

MOST_CHECKS = 50


def fenced(lines: list[str]) -> str:
    """Text that is not ours, as a block in which no link, mention or markup takes effect."""
    text = "\n".join(map(visible, lines))
    fence = "`" * (3 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text}\n{fence}"


def facts(cycle: Record) -> list[str]:
    first = cycle["runs"][0]
    checks = regressed([first])
    lines = [first["explain"]["sentence"], f"baseline: {first['explain']['baseline_key']}"]
    for fact in checks[:MOST_CHECKS]:
        where = fact["case_id"] or "(the whole run)"
        lines.append(f"{where} · {fact['assertion']} · {fact['before']} → {fact['after']}")
    if len(checks) > MOST_CHECKS:
        lines.append(f"and {len(checks) - MOST_CHECKS} more: digline explain --run {first['key']}")
    return lines


def actions(cycle: Record, decision: Record) -> list[str]:
    lines = [f"{run['key']} · exit {run['exit_code']} · {run['spend']}" for run in cycle["runs"]]
    if cycle["verdict"] == "drift":
        lines.append(f"checks that regressed in every run: {len(cycle['reproduced'])}")
    held = f"held by {decision['clause']}" if decision["clause"] else "not escalated"
    return [
        *lines,
        f"{'escalated' if decision['escalate'] else held}: {decision['reason']}",
        f"the wall between the loop and a person's verbs: {cycle['probe']['wall']}",
        f"the loop could write its own policy: {cycle['probe']['policy_writable']}",
        f"canaries declared: {cycle['canaries_declared']}",
    ]


def alert(cycle: Record, decision: Record, judgment: str = "") -> str:
    parts = [
        f"# {cycle['tenant']} / {cycle['suite']}: {cycle['verdict']}",
        *("## Facts", fenced(facts(cycle))),
        *("## What the loop did", fenced(actions(cycle, decision))),
        "## A model's judgment, which decided nothing",
        fenced(judgment.splitlines()) if judgment else "None was given.",
    ]
    return "\n\n".join(parts) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cycle", type=Path, default="cycle.json")
    parser.add_argument("--decision", type=Path, default="decision.json")
    parser.add_argument("--judgment", type=Path, help="what judgment.py wrote, if it did")
    parser.add_argument("--out", type=Path, default="alert.md")
    args = parser.parse_args()
    judgment = args.judgment.read_text("utf-8") if args.judgment and args.judgment.exists() else ""
    text = alert(read_record(args.cycle), read_record(args.decision), judgment)
    args.out.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
