"""The payload of `diff --json`. It never holds a verdict's reason or metadata."""

from digline.core.difference import Difference
from digline.core.run import Run
from digline.wire.encoding import OUTPUT_VERSION, Streamed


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
    comparison = difference.comparison
    sides = zip(("left", "right"), (left, right), labels, notes, strict=True)
    payload: dict[str, object] = {
        "output_version": OUTPUT_VERSION,
        "tenant": left.tenant,
        "suite": left.suite,
        "sentence": sentence,
        "systems_differ": comparison.target_config_changed,
        "artifacts_differ": comparison.artifacts_changed,
        "judges": difference.judges,
        "counts": difference.counts,
        "runs": {
            side: {
                "key": run.key,
                "label": label,
                "created_at": run.created_at,
                "environment": run.environment,
                "note": note,
            }
            for side, run, label, note in sides
        },
    }
    if full:
        payload["target_config_deltas"] = comparison.summary["target"]["deltas"]
        payload["checks"] = Streamed(difference.native.write_checks)
    return payload
