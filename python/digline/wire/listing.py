"""The payload of `list --json`."""

import json

from digline import _native
from digline.core.records import Record
from digline.report.listing import SuiteRuns, advice, left_out
from digline.wire.encoding import OUTPUT_VERSION

_OUTLINE = ("assertion_id", "status", "score", "threshold", "tolerance")


def runs_payload(listed: SuiteRuns) -> dict[str, object]:
    """For `write_json` or `as_parsed`. The runs are newest first."""
    return {
        "output_version": OUTPUT_VERSION,
        "tenant": listed.tenant,
        "suite": listed.suite,
        "baseline_key": listed.baseline_key,
        "baseline_unreadable": bool(listed.baseline_refused),
        "runs": [_run(header) for header in reversed(listed.headers)],
        "note": "; ".join(left_out(listed, causes=False)),
        "advice": list(advice(listed)),
        "skipped": {str(schema): count for schema, count in listed.skipped.items()},
        "unreadable": len(listed.unreadable),
        "refused": len(listed.refused),
        "misfiled": len(listed.misfiled),
    }


def _run(header: _native.Header) -> Record:
    aggregates = json.loads(header.document.header())["aggregate"]
    return {
        "key": header.key,
        "created_at": header.created_at,
        "environment": header.environment,
        "git_commit": header.git_commit,
        "cases": header.case_count,
        "digline_version": header.digline_version,
        "rejudged_from": header.rejudged_from or "",
        "aggregate": list(map(verdict_outline, aggregates)),
    }


def verdict_outline(verdict: Record) -> Record:
    """A stored verdict's name, score and bars."""
    return {"name": verdict["assertion"]} | {key: verdict[key] for key in _OUTLINE}
