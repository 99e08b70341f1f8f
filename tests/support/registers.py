"""Register entries as plain data, and the file that holds them."""

import json

REGISTER_FILE = ".digline/acme/register/support.jsonl"

_COUNTS = "regressed improved unchanged new missing errored unjudged suspended within_noise"
_FLAGS = "worse canary_moved config_changed artifacts_changed target_config_changed rejudged"
OUTCOME = dict.fromkeys([*_COUNTS.split(), "on_the_line"], 0) | dict.fromkeys(
    [*_FLAGS.split(), "judge_config_changed", "nothing_judged"], False
)


def day(n, hour=10):
    return f"2026-03-{n:02}T{hour:02}:00:00.000001+00:00"


def entry(at, disposition="unsure", run="run-1", reference="ref-1", made=None, **outcome):
    return {
        "baseline": {"config_hash": "c", "key": reference, "promoted_at": None},
        "digline_version": "0.34.0",
        "disposition": disposition,
        "exit_code": outcome.pop("exit_code", 0),
        "outcome": OUTCOME | outcome,
        "recorded_at": at,
        "register_version": 1,
        "run": {
            "config_hash": "c",
            "created_at": made or at,
            "digline_version": "",
            "environment": "città",
            "key": run,
            "rejudged": False,
        },
    }


def lines(*entries):
    compact = {"sort_keys": True, "separators": (",", ":"), "ensure_ascii": False}
    return "".join(json.dumps(one, **compact) + "\n" for one in entries).encode()


def as_shown(stored):
    return {key: value for key, value in stored.items() if key != "register_version"}
