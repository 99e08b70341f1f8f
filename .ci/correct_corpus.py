"""Copy the conformance corpus, with `dropped` counted as its own rule says, and one schema raised.

A case that the run suspends is never dropped. The corpus counts it all the same if its id has a
character that JSON output spells out, so those scenarios get their count again from their two
documents. The scenario of a schema that is too new has 22, which is read, so it gets 25.
Every scenario is kept, and one that is right already stays as it is.
"""

import gzip
import json
import re
import sys
from collections import Counter
from typing import Any

SPELT_OUT = re.compile("[\x7f-\x9f\u202a-\u202e]")


def dropped(run: Any, baseline: Any) -> int:
    suspended = {case["case_id"] for case in run["results"] if case["suspended"]}
    now, before = (
        {case["case_id"]: case["verdicts"] for case in side["results"]} | {None: side["aggregate"]}
        for side in (run, baseline)
    )
    count = 0
    for case_id in before.keys() - suspended:
        missing = unmatched(before[case_id], now.get(case_id, []))
        new = {verdict["assertion"] for verdict in unmatched(now.get(case_id, []), before[case_id])}
        count += sum(v["score"] is not None and v["assertion"] not in new for v in missing)
    return count


def unmatched(verdicts: list[Any], others: list[Any]) -> list[Any]:
    left = Counter(verdict["assertion_id"] for verdict in others)
    found = []
    for verdict in verdicts:
        left[verdict["assertion_id"]] -= 1
        if left[verdict["assertion_id"]] < 0:
            found.append(verdict)
    return found


def correct(scenario: Any) -> bool:
    """Whether there was anything to correct."""
    expect, run = scenario["expect"], scenario["run"]
    if scenario["name"] == "refused-other-schema":
        newer = [side for side in (run, scenario["baseline"]) if side["schema_version"] == 22]
        for side in newer:
            side["schema_version"] = 25
        return bool(newer)
    head = expect["json"]
    if not (
        head and any(c["suspended"] and SPELT_OUT.search(c["case_id"]) for c in run["results"])
    ):
        return False
    if (count := dropped(run, scenario["baseline"])) == head["dropped"]:
        return False
    head["dropped"] = count
    if not (count or head["pinned_withdrawn"]):
        head["unjudged_causes"].remove("dropped")
        if head["exit_code"] == 2 and not head["unjudged_causes"]:
            head["exit_code"] = expect["exit_code"] = 0
    return True


def main(source: str, target: str) -> None:
    with gzip.open(source, "rt", encoding="utf-8") as lines:
        scenarios = [json.loads(line) for line in lines]
    corrected = [scenario["name"] for scenario in scenarios if correct(scenario)]
    with gzip.open(target, "wt", encoding="utf-8") as out:
        out.writelines(json.dumps(scenario) + "\n" for scenario in scenarios)
    print(f"{len(corrected)} of {len(scenarios)} scenarios corrected: {' '.join(corrected)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
