"""Say whether a cycle wakes a person, and keep the decision in the journal."""

import argparse
from datetime import UTC, datetime
from pathlib import Path

from config import Hold, Policy, read_config
from cycle import Record, canary_moved, pairs, read_record, regressed, unjudged, write_record
from journal import VERSION, journal_path, read_journal, streak, write_journal

FLOORS = {
    "canary": "a canary moved, so the model may be another",
    "policy-moved": "the policy was edited after the cycle began",
    "unjudged": "a run could not be judged in full",
}
JOURNALLED = (
    *("verdict", "verdict_escalates", "escalate", "clause", "floor", "reason"),
    *("in_quiet_hours", "facts"),
)


def floor_of(cycle: Record, digest: str | None) -> str | None:
    """What escalates whatever any clause says."""
    if cycle["policy"]["digest"] != digest:
        return "policy-moved"
    if any(map(canary_moved, cycle["runs"])):
        return "canary"
    return "unjudged" if any(map(unjudged, cycle["runs"])) else None


def covers(clause: Hold, fact: Record) -> bool:
    """`aggregate` speaks for the run's own rows, so a clause can name a case and its aggregate."""
    if clause.aggregate and fact["scope"] == "run":
        return bool(fact["assertion"] == clause.aggregate)
    wanted = {
        "case_id": clause.case,
        "assertion": clause.assertion,
        "assertion_id": clause.assertion_id,
    }
    matches = [fact[key] == value for key, value in wanted.items() if value]
    return all(matches) if matches else not clause.aggregate


def weigh(cycle: Record, clauses: list[Hold], earlier: list[Record] | None) -> Record:
    """What the clauses in force make of a cycle. `earlier` is None if the journal was lost."""
    facts = regressed(cycle["runs"])
    for clause in clauses:
        if clause.verdict in (None, cycle["verdict"]) and all(covers(clause, f) for f in facts):
            if clause.max_cycles and earlier is None:
                return {"reason": f"it is not known how long {clause.name} has held"}
            if clause.max_cycles and streak(earlier or [], clause.name) >= clause.max_cycles:
                return {"reason": f"{clause.name} has held {clause.max_cycles} in a row, its limit"}
            return {"escalate": False, "clause": clause.name, "reason": clause.because}
    return {"reason": "no clause covers every regressed check"}


def decide(
    cycle: Record, policy: Policy | None, stamp: Record, now: datetime, earlier: list[Record] | None
) -> Record:
    """`stamp` has the name and the digest of the policy as it is now."""
    quiet = bool(policy and policy.quiet_hours and policy.quiet_hours.include(now))
    outcome: Record
    if not cycle["escalate"]:
        outcome = {"escalate": False, "reason": f"a verdict of {cycle['verdict']} wakes nobody"}
    elif floor := floor_of(cycle, stamp["digest"]):
        outcome = {"floor": floor, "reason": FLOORS[floor]}
    else:
        in_force = (
            [clause for clause in policy.hold if quiet or not clause.during] if policy else []
        )
        outcome = weigh(cycle, in_force, earlier)
    return {
        "decision_format": 1,
        "verdict": cycle["verdict"],
        "verdict_escalates": cycle["escalate"],
        "escalate": True,
        "clause": None,
        "floor": None,
        "evaluated_at": now.isoformat(),
        "in_quiet_hours": quiet,
        "facts": pairs(regressed(cycle["runs"])),
        "policy": stamp,
    } | outcome


def entry_of(decision: Record, cycle_key: str) -> Record:
    return {key: decision[key] for key in JOURNALLED} | {
        "journal_version": VERSION,
        "cycle_key": cycle_key,
        "decided_at": decision["evaluated_at"],
        "policy": decision["policy"]["name"],
        "policy_digest": decision["policy"]["digest"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cycle", type=Path, default="cycle.json")
    parser.add_argument("--config", type=Path, default="operator.toml")
    parser.add_argument("--out", type=Path, default="decision.json")
    parser.add_argument("--now", type=datetime.fromisoformat, default=datetime.now(UTC))
    parser.add_argument("--streak-unknown", action="store_true", help="the journal was lost")
    args = parser.parse_args()
    if args.now.tzinfo is None:
        parser.error("--now needs a time zone, as in 2026-03-02T09:00:00+01:00")
    cycle, (config, stamp) = read_record(args.cycle), read_config(args.config)
    path = journal_path(args.config.parent, cycle["tenant"], config.operator.suite)
    # A cycle that is decided twice counts once, and keeps any label that it has.
    key, entries = cycle["runs"][0]["key"], read_journal(path)
    at = next((n for n, entry in enumerate(entries) if entry["cycle_key"] == key), len(entries))
    before = entries[at] if at < len(entries) else {"wanted": None, "answered_at": None}
    earlier = None if args.streak_unknown else entries[:at]
    decision = decide(cycle, config.policy, stamp, args.now, earlier)
    entries[at : at + 1] = [before | entry_of(decision, key)]
    write_journal(path, entries)
    write_record(args.out, decision)
    print(f"{'escalate' if decision['escalate'] else 'do not escalate'}: {decision['reason']}")


if __name__ == "__main__":
    main()
