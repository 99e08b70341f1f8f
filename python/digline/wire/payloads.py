"""The JSON of `diff`, `explain`, `list`, `log` and `run`. It never holds a reason or an answer."""

from collections.abc import Sequence

from digline.core.browse import Header, header_record
from digline.core.comparison import Comparison
from digline.core.difference import Difference
from digline.core.records import SCHEMA, Record
from digline.core.run import Run
from digline.core.usage import CallTotals, RunUsage, usage_summary
from digline.report.explain import Explanation, Setting, Tally
from digline.report.listing import SuiteRuns, advice, left_out_lines
from digline.report.log import Log
from digline.run.engine.plan import CallPlan
from digline.store.layout import RunRef
from digline.wire.encoding import Streamed, as_parsed, both_spellings, output_version


def diff_payload(
    left: Run,
    right: Run,
    difference: Difference,
    labels: tuple[str, str],
    sentence: str,
    notes: tuple[str, str],
    *,
    full: bool,
) -> dict[str, object]:
    """For `write_json` or `as_parsed`. The positional arguments are a `digline.host.Diffed`."""
    from digline.report.difference import run_labels

    comparison = difference.comparison
    sides = zip(
        ("left", "right"), (left, right), labels, run_labels(left, right), notes, strict=True
    )
    payload: dict[str, object] = {
        "output_version": output_version(left.schema_version, right.schema_version),
        "tenant": left.tenant,
        "suite": left.suite,
        "sentence": sentence,
        "systems_differ": comparison.target_config_changed,
        "artifacts_differ": comparison.artifacts_changed,
        "judges": difference.judges,
        "counts": difference.counts,
        "means": difference.means,
        "runs": {
            side: {
                "key": run.key,
                "label": label,
                "name": name,
                "usage": usage_summary(run),
                "created_at": run.created_at,
                "environment": run.environment,
                "note": note,
            }
            for side, run, name, label, note in sides
        },
    }
    if full:
        payload["target_config_deltas"] = comparison.summary["target"]["deltas"]
        payload["checks"] = Streamed(difference.write_checks)
    return both_spellings("diff", payload)


def explain_payload(explanation: Explanation, most: int | None = None) -> dict[str, object]:
    """For `write_json` or `as_parsed`. A tally lists at most `most` of what it counts."""
    sides = filter(None, [explanation.run, explanation.baseline])
    facts = [*map(_tally, explanation.tallies), *map(_setting, explanation.settings)]
    payload: dict[str, object] = {
        "output_version": output_version(*(side.schema_version for side in sides)),
        "scope": "run",
        "exit_code": explanation.exit_code,
        "sentence": explanation.sentence,
        "unjudged_causes": explanation.verdict.unjudged_causes,
        "stale": explanation.staleness is not None,
        "note": explanation.note,
        "run_key": explanation.run.key,
        "facts": Streamed(lambda sink: explanation.findings.write_facts(sink, facts, most)),
    }
    if explanation.baseline and explanation.comparison:
        payload |= {
            "scope": "comparison",
            "baseline_key": explanation.baseline.key,
            "paired": explanation.comparison.paired,
        }
    return both_spellings("explain", payload)


def _tally(tally: Tally) -> Record:
    key = {bool: "state", int: "count", dict: "shape"}[type(tally.value)]
    value = both_spellings("shape", tally.value) if isinstance(tally.value, dict) else tally.value
    return {"about": "run", "kind": tally.kind, "count": 0, "state": None} | {key: value}


def _setting(setting: Setting) -> Record:
    fields = setting._asdict().items()
    optional = ("direction", "expansion")
    return {"about": "setting"} | {key: v for key, v in fields if v or key not in optional}


_OUTLINE = ("assertion", "assertion_id", "status", "score", "threshold", "tolerance")


def runs_payload(listed: SuiteRuns) -> dict[str, object]:
    """For `write_json` or `as_parsed`. The runs are newest first."""
    payload = {
        "output_version": output_version(listed.schema_version),
        "tenant": listed.tenant,
        "suite": listed.suite,
        "baseline_key": listed.baseline_key,
        "latest_key": listed.latest_key,
        "baseline_unreadable": bool(listed.baseline_refused),
        "runs": [_run(header) for header in reversed(listed.headers)],
        "note": "; ".join(left_out_lines(listed, causes=False)),
        "advice": list(advice(listed)),
        "skipped": {str(schema): count for schema, count in listed.skipped.items()},
        "unreadable": len(listed.unreadable),
        "refused": len(listed.refused),
        "misfiled": len(listed.misfiled),
    }
    return both_spellings("list_runs", payload)


def _run(header: Header) -> Record:
    aggregates = header_record(header)["aggregate"]
    return {
        "key": header.key,
        "created_at": header.created_at,
        "environment": header.environment,
        "git_commit": header.git_commit,
        "cases": header.case_count,
        "digline_version": header.digline_version,
        "rejudged_from": header.rejudged_from or "",
        "aggregate": list(map(verdict_outline, aggregates)),
        "usage": usage_summary(header),
    }


def verdict_outline(verdict: Record) -> Record:
    """A stored verdict's name, score, threshold and tolerance."""
    return both_spellings("verdict", {key: verdict[key] for key in _OUTLINE})


def log_json(log: Log) -> dict[str, object]:
    """What `log --json` prints."""
    return as_parsed(log_payload(log))


def log_payload(log: Log) -> dict[str, object]:
    """The same for `write_json`, with what grows with the register still in Rust."""
    facts = log.facts
    reference: Record = dict(facts["reference"] or {})
    for side in reference.keys() & {"target", "judge"}:
        reference[side] = both_spellings("sighting", reference[side])
    return {
        **facts,
        "spans": [both_spellings("sighting", span) for span in facts["spans"]],
        "rolls": [both_spellings("roll", roll) for roll in facts["rolls"]],
        "spread": [both_spellings("spread", spread) for spread in facts["spread"]],
        "reference": reference or None,
        "output_version": output_version(log.schema_version),
        "note": log.note,
        "on_record_not_read": Streamed(log.history.write_unread),
        "register": Streamed(log.history.write_entries),
    }


def run_json(
    ref: RunRef,
    plan: CallPlan,
    *,
    resumed: bool = False,
    judge_reading: str | None = None,
    usage: RunUsage | None = None,
    replayed: bool = False,
    notes: Sequence[str] = (),
    unpriced: Sequence[str] = (),
    errored_checks: int,
    schema_version: int = SCHEMA,
) -> dict[str, object]:
    """The facts of a stored run, in the order in which they are printed."""
    payload: dict[str, object] = {
        "output_version": output_version(schema_version),
        "key": ref.key,
        "tenant": ref.tenant,
        "suite": ref.suite,
        "sentence": plan.sentence(replayed=replayed),
        "resumed": resumed,
        "reused": plan.reused,
        "notes": list(notes),
        "errored_checks": errored_checks,
        "unpriced": list(unpriced),
    }
    if plan.carried:
        payload["carried_over"] = plan.carried
    if judge_reading is not None:
        payload["judge_reading"] = judge_reading
    if usage is not None:
        payload["usage"] = usage_payload(usage)
    return payload


def trial_payload(trial: Run, comparison: Comparison | None, exit_code: int) -> dict[str, object]:
    """What `try --json` has besides `run_json`: a row for each verdict."""
    from digline.report.cases import trial_rows

    checks = [
        {
            "case_id": case.case_id,
            "assertion": verdict.name,
            "status": verdict.status,
            "score": verdict.score.score,
            "before": row.before if row else None,
            "outcome": row.outcome if row else None,
        }
        for case, rows in trial_rows(trial, comparison)
        for verdict, row in rows
    ]
    return {"exit_code": exit_code, "trial": True, "cases": len(trial.results), "checks": checks}


def usage_payload(usage: RunUsage) -> dict[str, object]:
    return {"target": _totals(usage.target), "judge": _totals(usage.judge)}


def _totals(totals: CallTotals) -> dict[str, object]:
    return {
        "calls": totals.calls,
        "counted": totals.counted,
        "partial": totals.partial,
        **vars(totals.tokens),
        "spent_usd": totals.spent_usd,
        "every_call_seen": totals.every_call_seen,
        "every_cost_known": totals.every_cost_known,
    }
