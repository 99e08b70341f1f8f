"""Checks, their verdicts, runs, and the comparison of two runs."""

from digline._exports import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "..errors": """AssertionShapeError CrossingRefusedError DifferentRegimesError
            DifferentTenantsError DocumentRefusedError ProjectionRefusedError RefusedError""",
        ".aggregate": "Accuracy F1 Precision Recall RunAssertion RunAssertionBase expand_by_group",
        ".assertions": "Assertion AssertionBase CheckKind",
        ".changes": "ArtifactDelta ConfigDelta SuiteDelta",
        ".checks.affix": "Affix",
        ".checks.contains": "Contains",
        ".checks.cost_budget": "CostBudget",
        ".checks.equals": "Equals",
        ".checks.faithfulness": "Faithfulness",
        ".checks.from_autoevals": "FromAutoevals",
        ".checks.is_json": "IsJson",
        ".checks.json_schema": "JsonSchema",
        ".checks.latency_budget": "LatencyBudget",
        ".checks.length": "Length",
        ".checks.levenshtein": "Levenshtein",
        ".checks.llm_rubric": "LlmRubric",
        ".checks.not_contains": "NotContains",
        ".checks.pii_absent": "PiiAbsent",
        ".checks.pii_italian": """ITALIAN_PII ITALIAN_PII_PRECISE verify_codice_fiscale verify_iban
            verify_partita_iva""",
        ".checks.pii_pattern": "PiiPattern",
        ".checks.regex": "Regex",
        ".checks.repeated": "Repeated",
        ".checks.tool_called_with": "ToolCalledWith",
        ".checks.tools_called": "ToolsCalled",
        ".comparison": "Comparison compare",
        ".deltas": "AssertionDelta Denominator Outcome",
        ".difference": "CheckDifference Difference DifferentJudgesError DifferentSuitesError diff",
        ".disclosure": "Disclosure NOTHING_EXTRA",
        ".gates": "PairedGate",
        ".identity": "config_hash dataclass_identity",
        ".inputs": """ALL_KINDS CONVERSATION_ONLY EvaluatorInputs Finish Message Output OutputKind
            STRUCTURED_ONLY TEXT_ONLY TEXT_OR_CONVERSATION TEXT_OR_STRUCTURED output_kind""",
        ".judge": "ClaimJudge ClaimReply JUDGE_OUTPUT_LABEL Judge JudgeAbstained JudgeReply",
        ".matrix": "CaseOutcome Label Matrix build_matrix",
        ".numbers": "STORAGE_STEP at_precision meets within",
        ".ratio": "Ratio as_ratio",
        ".records": "REDACTED",
        ".result": "CalibrationBand CaseResult RecordedResponse RecordedToolCall",
        ".run": "Run run_from_json",
        ".sampling": "combine_samples",
        ".settings": "Artifact ConfigValue RecordedGate SystemConfig",
        ".sharing": """Lookup Minter NameRow UnresolvedError project project_served redact
            resolve_tokens run_to_json""",
        ".standing": "Declared",
        ".usage": "CallTotals NO_CALLS NO_USAGE RunUsage Usage",
        ".values": "canonical",
        ".verdict": "Score Status Verdict",
    },
)
