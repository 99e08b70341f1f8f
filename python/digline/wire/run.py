"""What `run --json` and `rejudge --json` print, and the MCP tool `run` returns."""

from collections.abc import Sequence

from digline.core.usage import CallTotals, RunUsage
from digline.run.plan import CallPlan
from digline.store.layout import RunRef
from digline.wire.encoding import OUTPUT_VERSION


def run_json(
    ref: RunRef,
    plan: CallPlan,
    *,
    resumed: bool = False,
    judge_reading: str | None = None,
    usage: RunUsage | None = None,
    replayed: bool = False,
    notes: Sequence[str] = (),
    errored_checks: int,
) -> dict[str, object]:
    """The facts of a stored run, in the order in which they are printed."""
    payload: dict[str, object] = {
        "output_version": OUTPUT_VERSION,
        "key": ref.key,
        "tenant": ref.tenant,
        "suite": ref.suite,
        "sentence": plan.sentence(replayed=replayed),
        "resumed": resumed,
        "reused": plan.reused,
        "notes": list(notes),
        "errored_checks": errored_checks,
    }
    if judge_reading is not None:
        payload["judge_reading"] = judge_reading
    if usage is not None:
        payload["usage"] = usage_payload(usage)
    return payload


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
