"""Checks, their verdicts, runs, and the comparison of two runs."""

from digline._exports import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "..errors": """AssertionShapeError CrossingRefusedError DifferentRegimesError
            DifferentTenantsError DocumentRefusedError ProjectionRefusedError RefusedError""",
        ".comparison": "Comparison Declared compare",
        ".deltas": "ArtifactDelta AssertionDelta ConfigDelta Denominator Outcome SuiteDelta",
        ".disclosure": "Disclosure NOTHING_EXTRA",
        ".numbers": "STORAGE_STEP at_precision meets within",
        ".records": "REDACTED",
        ".result": "CalibrationBand CaseResult RecordedResponse RecordedToolCall",
        ".run": "Run run_from_json",
        ".settings": "Artifact ConfigValue RecordedGate SystemConfig",
        ".sharing": """Lookup Minter NameRow UnresolvedError project project_served redact
            resolve_tokens run_to_json""",
        ".usage": "CallTotals NO_CALLS NO_USAGE RunUsage Usage",
        ".values": "canonical",
        ".verdict": "Score Status Verdict",
    },
)
