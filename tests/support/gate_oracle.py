"""Whether a store may be green, worked out from docs/gate.md with no code of digline's."""

import json
import math
import re
import statistics
from itertools import product

from support.documents import BASELINE_FILE, key_of

RUN_NAME = re.compile(r"\d{4}-\d\d-\d\d[0-9TZ-]*-[0-9a-f]{16}\.json")


def assert_may_be_green(root):
    """Raises unless both documents are valid, share a scored check, and show nothing worse."""
    runs = (root / ".digline/acme/runs/support").iterdir()
    latest = max(path for path in runs if RUN_NAME.fullmatch(path.name))
    (run, now), (baseline, before) = read(latest), read(root / BASELINE_FILE)
    assert key_of(run) == latest.stem
    assert all(verdict["score"] is not None for verdict in now.values())
    assert all(case["verdicts"] or case["suspended"] for case in run["results"])
    suspended = {str(case["case_id"]) for case in run["results"] if case["suspended"]}
    gone = [key for key, was in before.items() if key not in now and was["score"] is not None]
    assert all(case_id in suspended for case_id, *_ in gone)
    assert set(baseline.get("pinned", [])) <= set(run.get("pinned", []))
    pairs = {key: (now[key], was) for key, was in before.items() if key in now}
    pairs = {key: pair for key, pair in pairs.items() if pair[1]["score"] is not None}
    canaries = {case["case_id"] for case in run["results"] if case.get("canary")}
    assert {case_id for case_id, *_ in pairs} - canaries - {None}

    gates = [{gate["assertion_id"]: gate for gate in d.get("gates", [])} for d in (run, baseline)]
    for gate in [*gates[0].values(), *gates[1].values()]:
        gated = [pair for key, pair in pairs.items() if key[1] == gate["assertion_id"]]
        assert not has_shifted(gate, [new["score"] - old["score"] for new, old in gated])
    for (case_id, check, _), (new, old) in pairs.items():
        if not all(check in side for side in gates):
            for limits in (new, old):
                assert movement(new, old, limits) >= 0, f"{case_id} is worse"
                assert case_id not in canaries or movement(new, old, limits) == 0

    for path in run.get("pinned", []):
        if path in baseline.get("artifacts", {}):
            assert run["artifacts"][path]["sha"] == baseline["artifacts"][path]["sha"]


def read(path):
    """A document, and its verdicts by case (None for an aggregate), check and occurrence."""
    document = json.loads(path.read_text("utf-8-sig"))
    assert (document["tenant"], document["suite"]) == ("acme", "support")
    assert type(document["schema_version"]) is int and 4 <= document["schema_version"] <= 21
    assert type(document["results"]) is list
    lists = {str(case["case_id"]): case["verdicts"] for case in document["results"]}
    assert len(lists) == len(document["results"])
    found = {}
    for case_id, verdicts in (lists | {None: document.get("aggregate", [])}).items():
        assert type(verdicts) is list
        ids = [verdict["assertion_id"] for verdict in verdicts]
        for at, verdict in enumerate(verdicts):
            score, threshold = verdict["score"], verdict["threshold"]
            assert score is None or (type(score) in (int, float) and 0 <= score <= 1)
            due = "error" if score is None else "pass" if score >= threshold else "fail"
            assert verdict["status"] == due and verdict["tolerance"] >= 0
            found[case_id, ids[at], ids[:at].count(ids[at])] = verdict
    return document, found


def movement(new, old, limits):
    """-1, 0 or 1, under the threshold, tolerance and floor of `limits`."""
    if flip := (new["score"] >= limits["threshold"]) - (old["status"] == "pass"):
        return flip
    allowed, samples = limits["tolerance"], old.get("samples", [])
    if len(samples) > 1:
        error = statistics.stdev(samples) * math.sqrt(2 / len(samples))
        allowed = max(allowed, limits.get("floor_standard_errors", 0) * error)
    change = round(new["score"] - old["score"], 6)
    return 0 if abs(change) <= allowed else math.copysign(1, change)


def has_shifted(gate, changes):
    """The permutation test for one sample a side, by trying every choice of signs."""
    steps = [max(-20, min(20, round(change * 100))) for change in changes]
    sums = [sum(choice) for choice in product(*((step, -step) for step in steps))]
    is_clear = sum(one <= sum(steps) for one in sums) / len(sums) <= gate["alpha"] / 2
    return is_clear and statistics.fmean(changes) <= -gate["min_drop"]
