"""The payload of `compare --json`. It never holds a verdict's reason or metadata."""

from digline.core.comparison import Comparison
from digline.core.run import Run
from digline.core.usage import usage_summary
from digline.report.headlines import Headline, exit_code
from digline.wire.encoding import Streamed, as_parsed, both_spellings, output_version

_LISTED = 20


def compare_json(
    comparison: Comparison,
    head: Headline,
    *,
    baseline: Run,
    full: bool,
    note: str = "",
    run: Run | None = None,
) -> dict[str, object]:
    """What `compare --json` prints, or with `full` what `--json full` does."""
    return as_parsed(compare_payload(comparison, head, baseline, run, full=full, note=note))


def compare_payload(
    comparison: Comparison, head: Headline, baseline: Run, run: Run | None, *, full: bool, note: str
) -> dict[str, object]:
    """The same for `write_json`, with the deltas still in Rust."""
    payload = vars(head) | {
        "output_version": output_version(baseline.schema_version, (run or baseline).schema_version),
        "exit_code": exit_code(head),
        "baseline_key": baseline.key,
        "note": note,
        **_overview(comparison),
    }
    if run is not None:
        payload |= {
            "run_key": run.key,
            "run_created_at": run.created_at,
            "run_git_commit": run.git_commit,
            "usage": {"baseline": usage_summary(baseline), "run": usage_summary(run)},
        }
    if full:
        added, removed = comparison.cases_changed()
        payload |= {
            "deltas": Streamed(comparison.write_deltas),
            "target_config_deltas": comparison.summary["target"]["deltas"],
            "judge_config_deltas": comparison.summary["judge"]["deltas"],
            "suite_deltas": [both_spellings("suite_delta", d) for d in comparison.summary["rules"]],
            "shape": [both_spellings("shape", shape) for shape in comparison.shape()],
            "cases_changed": {"added": added, "removed": removed},
            "excluded_at_promotion": [vars(each) for each in baseline.excluded_at_promotion],
            "paired": comparison.paired,
        }
    return payload


def _overview(comparison: Comparison) -> dict[str, object]:
    """The terminal's tables. Groups and cases may be many, so they have a count and the first."""
    overview = comparison.overview
    groups, worst = overview["groups"], overview["worst"]
    cases = [
        {
            "case_id": case["case_id"],
            "checks": [row.assertion for row in comparison.rows(case["rows"])],
        }
        for case in worst["first"][:_LISTED]
    ]
    return {
        "checks": overview["checks"],
        "groups": {"count": len(groups), "first": groups[:_LISTED]},
        "worst_cases": {"count": worst["count"], "first": cases},
    }
