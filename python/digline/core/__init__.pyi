from ..errors import AssertionShapeError as AssertionShapeError
from ..errors import CrossingRefusedError as CrossingRefusedError
from ..errors import DifferentRegimesError as DifferentRegimesError
from ..errors import DifferentTenantsError as DifferentTenantsError
from ..errors import DocumentRefusedError as DocumentRefusedError
from ..errors import ProjectionRefusedError as ProjectionRefusedError
from ..errors import RefusedError as RefusedError
from .aggregate import F1 as F1
from .aggregate import Accuracy as Accuracy
from .aggregate import Precision as Precision
from .aggregate import Recall as Recall
from .aggregate import RunAssertion as RunAssertion
from .aggregate import RunAssertionBase as RunAssertionBase
from .aggregate import expand_by_group as expand_by_group
from .assertions import Assertion as Assertion
from .assertions import AssertionBase as AssertionBase
from .assertions import CheckKind as CheckKind
from .changes import ArtifactDelta as ArtifactDelta
from .changes import ConfigDelta as ConfigDelta
from .changes import SuiteDelta as SuiteDelta
from .checks.affix import Affix as Affix
from .checks.contains import Contains as Contains
from .checks.cost_budget import CostBudget as CostBudget
from .checks.equals import Equals as Equals
from .checks.faithfulness import Faithfulness as Faithfulness
from .checks.from_autoevals import FromAutoevals as FromAutoevals
from .checks.is_json import IsJson as IsJson
from .checks.json_schema import JsonSchema as JsonSchema
from .checks.latency_budget import LatencyBudget as LatencyBudget
from .checks.length import Length as Length
from .checks.levenshtein import Levenshtein as Levenshtein
from .checks.llm_rubric import LlmRubric as LlmRubric
from .checks.not_contains import NotContains as NotContains
from .checks.pii_absent import PiiAbsent as PiiAbsent
from .checks.pii_italian import ITALIAN_PII as ITALIAN_PII
from .checks.pii_italian import ITALIAN_PII_PRECISE as ITALIAN_PII_PRECISE
from .checks.pii_italian import verify_codice_fiscale as verify_codice_fiscale
from .checks.pii_italian import verify_iban as verify_iban
from .checks.pii_italian import verify_partita_iva as verify_partita_iva
from .checks.pii_pattern import PiiPattern as PiiPattern
from .checks.regex import Regex as Regex
from .checks.repeated import Repeated as Repeated
from .checks.tool_called_with import ToolCalledWith as ToolCalledWith
from .checks.tools_called import ToolsCalled as ToolsCalled
from .comparison import Comparison as Comparison
from .comparison import compare as compare
from .deltas import AssertionDelta as AssertionDelta
from .deltas import Denominator as Denominator
from .deltas import Outcome as Outcome
from .difference import CheckDifference as CheckDifference
from .difference import Difference as Difference
from .difference import DifferentJudgesError as DifferentJudgesError
from .difference import DifferentSuitesError as DifferentSuitesError
from .difference import diff as diff
from .disclosure import NOTHING_EXTRA as NOTHING_EXTRA
from .disclosure import Disclosure as Disclosure
from .gates import PairedGate as PairedGate
from .identity import config_hash as config_hash
from .identity import dataclass_identity as dataclass_identity
from .inputs import ALL_KINDS as ALL_KINDS
from .inputs import CONVERSATION_ONLY as CONVERSATION_ONLY
from .inputs import STRUCTURED_ONLY as STRUCTURED_ONLY
from .inputs import TEXT_ONLY as TEXT_ONLY
from .inputs import TEXT_OR_CONVERSATION as TEXT_OR_CONVERSATION
from .inputs import TEXT_OR_STRUCTURED as TEXT_OR_STRUCTURED
from .inputs import EvaluatorInputs as EvaluatorInputs
from .inputs import Finish as Finish
from .inputs import Message as Message
from .inputs import Output as Output
from .inputs import OutputKind as OutputKind
from .inputs import output_kind as output_kind
from .judge import JUDGE_OUTPUT_LABEL as JUDGE_OUTPUT_LABEL
from .judge import ClaimJudge as ClaimJudge
from .judge import ClaimReply as ClaimReply
from .judge import Judge as Judge
from .judge import JudgeAbstained as JudgeAbstained
from .judge import JudgeReply as JudgeReply
from .matrix import CaseOutcome as CaseOutcome
from .matrix import Label as Label
from .matrix import Matrix as Matrix
from .matrix import build_matrix as build_matrix
from .numbers import STORAGE_STEP as STORAGE_STEP
from .numbers import at_precision as at_precision
from .numbers import meets as meets
from .numbers import within as within
from .ratio import Ratio as Ratio
from .ratio import as_ratio as as_ratio
from .records import REDACTED as REDACTED
from .result import CalibrationBand as CalibrationBand
from .result import CaseResult as CaseResult
from .result import RecordedResponse as RecordedResponse
from .result import RecordedToolCall as RecordedToolCall
from .run import Run as Run
from .run import run_from_json as run_from_json
from .sampling import combine_samples as combine_samples
from .settings import Artifact as Artifact
from .settings import ConfigValue as ConfigValue
from .settings import RecordedGate as RecordedGate
from .settings import SystemConfig as SystemConfig
from .sharing import Lookup as Lookup
from .sharing import Minter as Minter
from .sharing import NameRow as NameRow
from .sharing import UnresolvedError as UnresolvedError
from .sharing import project as project
from .sharing import project_served as project_served
from .sharing import redact as redact
from .sharing import resolve_tokens as resolve_tokens
from .sharing import run_to_json as run_to_json
from .standing import Declared as Declared
from .usage import NO_CALLS as NO_CALLS
from .usage import NO_USAGE as NO_USAGE
from .usage import CallTotals as CallTotals
from .usage import RunUsage as RunUsage
from .usage import Usage as Usage
from .values import canonical as canonical
from .verdict import Score as Score
from .verdict import Status as Status
from .verdict import Verdict as Verdict

__all__ = [
    "ALL_KINDS",
    "CONVERSATION_ONLY",
    "F1",
    "ITALIAN_PII",
    "ITALIAN_PII_PRECISE",
    "JUDGE_OUTPUT_LABEL",
    "NOTHING_EXTRA",
    "NO_CALLS",
    "NO_USAGE",
    "REDACTED",
    "STORAGE_STEP",
    "STRUCTURED_ONLY",
    "TEXT_ONLY",
    "TEXT_OR_CONVERSATION",
    "TEXT_OR_STRUCTURED",
    "Accuracy",
    "Affix",
    "Artifact",
    "ArtifactDelta",
    "Assertion",
    "AssertionBase",
    "AssertionDelta",
    "AssertionShapeError",
    "CalibrationBand",
    "CallTotals",
    "CaseOutcome",
    "CaseResult",
    "CheckDifference",
    "CheckKind",
    "ClaimJudge",
    "ClaimReply",
    "Comparison",
    "ConfigDelta",
    "ConfigValue",
    "Contains",
    "CostBudget",
    "CrossingRefusedError",
    "Declared",
    "Denominator",
    "Difference",
    "DifferentJudgesError",
    "DifferentRegimesError",
    "DifferentSuitesError",
    "DifferentTenantsError",
    "Disclosure",
    "DocumentRefusedError",
    "Equals",
    "EvaluatorInputs",
    "Faithfulness",
    "Finish",
    "FromAutoevals",
    "IsJson",
    "JsonSchema",
    "Judge",
    "JudgeAbstained",
    "JudgeReply",
    "Label",
    "LatencyBudget",
    "Length",
    "Levenshtein",
    "LlmRubric",
    "Lookup",
    "Matrix",
    "Message",
    "Minter",
    "NameRow",
    "NotContains",
    "Outcome",
    "Output",
    "OutputKind",
    "PairedGate",
    "PiiAbsent",
    "PiiPattern",
    "Precision",
    "ProjectionRefusedError",
    "Ratio",
    "Recall",
    "RecordedGate",
    "RecordedResponse",
    "RecordedToolCall",
    "RefusedError",
    "Regex",
    "Repeated",
    "Run",
    "RunAssertion",
    "RunAssertionBase",
    "RunUsage",
    "Score",
    "Status",
    "SuiteDelta",
    "SystemConfig",
    "ToolCalledWith",
    "ToolsCalled",
    "UnresolvedError",
    "Usage",
    "Verdict",
    "as_ratio",
    "at_precision",
    "build_matrix",
    "canonical",
    "combine_samples",
    "compare",
    "config_hash",
    "dataclass_identity",
    "diff",
    "expand_by_group",
    "meets",
    "output_kind",
    "project",
    "project_served",
    "redact",
    "resolve_tokens",
    "run_from_json",
    "run_to_json",
    "verify_codice_fiscale",
    "verify_iban",
    "verify_partita_iva",
    "within",
]
