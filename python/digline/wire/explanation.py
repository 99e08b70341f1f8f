"""The payload of `explain --json`. It never holds a reason, an answer or a file's text."""

import json

from digline.core.records import Record, utf8_json
from digline.report.explain.explanation import Explanation
from digline.report.explain.settings import Setting
from digline.report.explain.tallies import Tally
from digline.wire.encoding import OUTPUT_VERSION, Streamed


def explain_payload(explanation: Explanation) -> dict[str, object]:
    """For `write_json` or `as_parsed`."""
    facts = [*map(_tally, explanation.tallies), *map(_setting, explanation.settings)]
    first = utf8_json(json.dumps(facts, ensure_ascii=False))
    payload: dict[str, object] = {
        "output_version": OUTPUT_VERSION,
        "scope": "run",
        "exit_code": explanation.exit_code,
        "sentence": explanation.sentence,
        "unjudged_causes": explanation.unjudged_causes,
        "stale": explanation.stale,
        "note": explanation.note,
        "run_key": explanation.run.key,
        "facts": Streamed(lambda sink: explanation.findings.write_facts(sink, first)),
    }
    if explanation.baseline and explanation.comparison:
        payload |= {
            "scope": "comparison",
            "baseline_key": explanation.baseline.key,
            "paired": explanation.comparison.paired,
        }
    return payload


def _tally(tally: Tally) -> Record:
    key = {bool: "state", int: "count", dict: "shape"}[type(tally.value)]
    return {"about": "run", "kind": tally.kind, "count": 0, "state": None} | {key: tally.value}


def _setting(setting: Setting) -> Record:
    fields = setting._asdict().items()
    optional = ("direction", "expansion")
    return {"about": "setting"} | {key: v for key, v in fields if v or key not in optional}
