"""Documents as plain data, and stores laid out from them without running anything."""

import copy
import hashlib
import json
import re
from types import SimpleNamespace

from digline.core import Contains, config_hash, run_from_json

HASH = config_hash([Contains("x")])
BEFORE = "2026-03-02T09:14:22.104553+00:00"
NOW = "2026-03-09T11:20:31.250000+00:00"
CHECK_ID = "00000000000000aa"
DROP = object()


def verdict(score, name="quality", check_id=CHECK_ID, threshold=0.5, samples=None, **more):
    status = "error" if score is None else "pass" if score >= threshold else "fail"
    if samples:
        more |= {"samples": samples, "sample_min": min(samples), "sample_max": max(samples)}
    return {
        "assertion": name,
        "assertion_id": check_id,
        "metadata": {},
        "reason": "the judge said so",
        "score": score,
        "status": status,
        "threshold": threshold,
        "tolerance": 0.0,
    } | more


def case(case_id, *verdicts, **more):
    """A number, or None, stands for a verdict with that score."""
    verdicts = [v if isinstance(v, dict) else verdict(v) for v in verdicts]
    return {"case_id": case_id, "suspended": False, "verdicts": verdicts} | more


def suspended(case_id):
    return case(case_id, suspended=True, suspended_reason="the endpoint is down")


def document(*cases, **more):
    return {
        "aggregate": [],
        "artifacts": {},
        "config_hash": HASH,
        "created_at": NOW,
        "environment": "staging",
        "git_commit": None,
        "judge_config": {},
        "metadata": {},
        "modules_unchecked": [],
        "projected": False,
        "redacted": False,
        "results": list(cases),
        "schema_version": 21,
        "suite": "support",
        "target_config": {},
        "tenant": "acme",
    } | more


def baseline(*cases, **more):
    return document(*cases, **{"created_at": BEFORE, "promoted_at": BEFORE} | more)


def dumps(data):
    return json.dumps(data, sort_keys=True, indent=2, ensure_ascii=False) + "\n"


def parsed(data):
    return run_from_json(json.dumps(data))


def changed(data, path, value):
    """A copy with `value` at the dotted `path`, or without that key for `DROP`."""
    data = parent = copy.deepcopy(data)
    *steps, last = [int(step) if step.isdigit() else step for step in path.split(".")]
    for step in steps:
        parent = parent[step]
    if value is DROP:
        del parent[last]
    else:
        parent[last] = value
    return data


class Names:
    """A table of names, as a team would keep it."""

    def __init__(self):
        self.rows = {}

    def mint(self, kind, text):
        token = hashlib.sha256(f"{kind}/{text}".encode()).hexdigest()[:22]
        self.rows[token] = SimpleNamespace(token=token, kind=kind, text=text)
        return token


def key_of(data):
    return f"{re.sub('[^0-9A-Za-z]+', '-', data['created_at'])}-{data['config_hash']}"


NO_RECORD = (
    "note: the run does not record what it depended on, so edits to the application or to a case "
    "are not seen\n"
)
"""What the gate says of the documents made here."""
BASELINE_FILE = ".digline/acme/baselines/support.json"


def run_file(data):
    return f".digline/acme/runs/support/{key_of(data)}.json"


def lay_out(folder, run, before=None):
    """Store the documents, under a suite.py that declares the run's cases; gives the run's key."""
    folder.write(run_file(run), dumps(run).encode())
    if before is not None:
        folder.write(BASELINE_FILE, dumps(before).encode())
    cases = [(c["case_id"], c.get("suspended_reason")) for c in run["results"]] or [("a", None)]
    folder.write(
        "suite.py",
        f"""
        from digline.core import Contains
        from digline.run import Case, Suite

        cases = [Case(case_id, suspended=reason) for case_id, reason in {cases!a}]
        suite = Suite("acme", "staging", "support", [Contains("x")], cases)
        """,
    )
    return key_of(run)
