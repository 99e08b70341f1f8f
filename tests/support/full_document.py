"""A document that uses every key of the schema."""

from support.documents import CHECK_ID, case, document, suspended, verdict

TOKENS = {
    "cache_read_tokens": 3,
    "cache_write_tokens": 4,
    "input_tokens": 120,
    "output_tokens": 30,
    "thinking_tokens": 0,
}
ANSWER = {
    "cost_usd": 1.2e-05,
    "input": "SECRET question",
    "kind": "text",
    "latency_ms": 812.5,
    "output": "SECRET answer \u2028 \x7f \x01 😀",
    "tool_calls": [
        {"arguments": '{"q":"SECRET"}', "result": "SECRET", "tool": "search"},
        {"result_absence": "not_recorded", "status": "error", "tool_absence": "not_reported"},
    ],
    "usage": TOKENS,
}
SAMPLED = verdict(
    0.75,
    samples=[0.7, 0.8],
    sample_means=True,
    judged=True,
    floor_standard_errors=2.0,
    reason="SECRET reason",
    metadata={"quote": "SECRET", "model": "small", "length": 12, "ok": True, "big": 2**80},
)
FULL = document(
    case("plain", SAMPLED, responses=[ANSWER, {"oversize": True, "cost_usd": 0.5}]),
    case("watch", 1.0, canary=True),
    case(
        "scale",
        0.5,
        calibration={"assertion_id": CHECK_ID, "check": "quality", "high": 0.6, "low": 0.4},
    ),
    case("down", None, error_kind="raised"),
    suspended("paused") | {"suspended_reason": "SECRET outage"},
    aggregate=[verdict(0.9, name="recall[group=billing]", check_id="00000000000000bb")],
    artifacts={"prompts/a.txt": {"sha": "ab" * 32, "text": "SECRET prompt\r\n"}},
    pinned=["prompts/a.txt"],
    digline_version="0.34.0",
    gates=[{"alpha": 0.01, "assertion_id": CHECK_ID, "max_case_drop": None, "min_drop": 0.01}],
    git_commit="c0ffee" * 6 + "-dirty",
    judge_config={"identities": ["acme/judge"], "values": {"model": "judge", "provider": "acme"}},
    judge_samples=2,
    metadata={"ticket": "SECRET", "branch": "main"},
    modules_unchecked=["app"],
    promoted_at="2026-03-10T08:00:00+00:00",
    rejudged_from="2026-03-01T08-00-00-000001-00-00-0123456789abcdef",
    resumed_at=["2026-03-09T12:00:00+00:00"],
    strict=[CHECK_ID],
    target_config={
        "values": {
            "base_url": "SECRET.internal",
            "input_per_mtok": 0.1234567891,
            "model": "small",
            "provider": "acme",
            "resolved_model": "SECRET-v2",
            "seed": None,
        },
        "withheld": ["fingerprint"],
    },
    per_answer={
        "judge": {"cost_partial": True, "cost_usd": 2.5e-07},
        "latency_ms": {"median": 420, "p95": 900},
        "target": {"cost_usd": 0.001, "input_tokens": 12.5, "output_tokens": 3.0},
    },
    usage={
        "judge": {"calls": 0, "counted": 0, "spent_usd": 0.0},
        "target": {
            "calls": 4,
            "counted": 1,
            "every_call_seen": False,
            "every_cost_known": True,
            "spent_usd": 0.500012,
            "tokens": TOKENS,
        },
    },
)
